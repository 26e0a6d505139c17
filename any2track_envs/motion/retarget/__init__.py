"""From a human's motion to the G1's."""
