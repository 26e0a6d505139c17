"""The generator of the built-in clips. `python -m any2track_envs.motion.builtin motion_data` writes them."""
