"""The Windows side of `system.py` and `process.py`. Nothing here is imported on another system."""
