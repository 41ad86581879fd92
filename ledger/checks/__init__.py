"""Executing checks, and judging what they showed."""
