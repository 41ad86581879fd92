"""Readers of other programs' records of a run, one module a format."""
