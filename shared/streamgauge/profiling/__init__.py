"""Samples and summaries of features, which explain alerts."""
