"""A ready-made agent loop that records each of its stages."""
