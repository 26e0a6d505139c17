"""Driving a G1, real or simulated, over its low-level DDS link."""
