"""The `runcard` command."""
