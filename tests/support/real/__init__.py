"""Runs a real coding agent against a scripted model, cut off from the network and from the developer's settings."""
