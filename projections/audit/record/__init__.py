"""What happened in a run, read from its events: turns, changes, commands, test runs and doubts. Start at `reading`."""
