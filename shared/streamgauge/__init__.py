"""Learners, detectors and exact metrics for imbalanced, drifting data streams."""
