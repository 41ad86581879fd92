"""The files that a verdict is about, and how changes to them are found."""
