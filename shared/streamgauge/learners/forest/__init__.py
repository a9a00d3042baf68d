"""The Hoeffding tree implementation: a forest of members that share one pool of nodes and leaves."""
