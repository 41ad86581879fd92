"""Inspect AI logs, as JSON or as an `.eval` archive."""
