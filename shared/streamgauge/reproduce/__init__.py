"""The source papers' experiments, with measured results next to the published ones."""
