"""The benchmark's protocol: fixed trials, the metrics, and their uncertainty."""
