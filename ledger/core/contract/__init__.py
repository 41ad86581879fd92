"""What a run must show before it may pass."""
