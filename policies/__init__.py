"""Trained policies, a run folder each. They are not under the code's licence: see each one's model card."""
