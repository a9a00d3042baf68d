"""Assigns evaluated events to windows, and computes each window's metrics."""
