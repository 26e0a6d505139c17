import argparse
from pathlib import Path

from any2track_envs.motion.builtin.clips import generate
from any2track_envs.motion.saving import save_motion

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the built-in clips into a folder.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for motion in generate():
        save_motion(folder / f"{motion.name}.npz", motion)
        print(motion)
