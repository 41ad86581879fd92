"""What every reader of a transcript shares."""
