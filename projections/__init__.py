"""Read-only views, rebuilt from the log."""
