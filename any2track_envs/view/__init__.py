"""Seeing the robot: in a browser, as images, and as video."""
