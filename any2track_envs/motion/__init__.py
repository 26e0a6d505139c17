"""Reference motions: clips, their files, and the library that environments look frames up in."""
