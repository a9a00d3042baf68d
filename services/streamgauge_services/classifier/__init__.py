"""The classifier service: events in, predictions out."""
