"""Test-then-train evaluation: events in, predictions, window results and alerts out."""
