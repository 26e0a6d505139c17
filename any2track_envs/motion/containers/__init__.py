"""Reading the kinds of file that motions come in, without running anything that they hold."""
