"""Arrays that are too large for memory, and their incremental snapshots."""
