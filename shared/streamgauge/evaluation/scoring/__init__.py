"""From encoded events to prediction records: the label join and the models."""
