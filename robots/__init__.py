"""The G1 model, as MJCF."""
