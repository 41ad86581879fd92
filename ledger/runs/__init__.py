"""Runs in the log: finding, starting and judging them. This is where the pure rules meet the store."""
