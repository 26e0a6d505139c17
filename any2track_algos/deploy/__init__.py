"""Running a trained policy outside the environments."""
