"""Splitting clips into groups of like motions, each of which a specialist can learn."""
