"""Exact metrics over all of a stream's evaluated events, in memory that does not depend on its length."""
