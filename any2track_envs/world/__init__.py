"""Batched physics, and everything that disturbs it."""
