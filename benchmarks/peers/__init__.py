"""MOA and River, run on the same events as streamgauge. MOA is GPL, so it is only downloaded and run."""
