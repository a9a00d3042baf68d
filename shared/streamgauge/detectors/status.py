"""The status that a detector returns for each value."""

STABLE = 0
WARNING = 1
DRIFT = 2
