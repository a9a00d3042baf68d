"""Prometheus series, JSON logs and health endpoints."""
