"""What formats share when any tool can appear in them: tools known by name, their results, and chat messages."""
