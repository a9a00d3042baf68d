"""Late labels: events wait, with their stored predictions, until a label arrives or the wait is over."""
