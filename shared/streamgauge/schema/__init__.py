"""From Arrow columns to `X` and `y`. Files, live streams and tables share this inference."""
