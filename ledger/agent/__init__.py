"""A live agent: its tool calls, its loop, and the supervision of a command-line worker."""
