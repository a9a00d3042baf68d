"""Converts snapshots of format 1 to the current format, 2."""
