"""Compares a change with its base, by trials.

`comparisons.py` picks the bases and records the outcome, `compare.py` asks the questions about one base, and each
question has a module of its own.
"""
