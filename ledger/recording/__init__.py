"""Writes sessions into the log: live, from hooks, and afterwards, from transcripts."""
