"""The built-in clips, written by `python -m any2track_envs.motion.builtin`."""
