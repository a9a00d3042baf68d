"""One validated file, plus STREAMGAUGE_* variables, for every service."""
