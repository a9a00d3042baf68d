"""Ingests scores and labels from the user's own topics into the events topic, with read-only access."""
