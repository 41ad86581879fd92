"""Compares a change with its base, by trials. `compare.py` asks the questions, and each has a module of its own."""
