"""Readers of benchmark harnesses, message lists and traces, one module a format."""
