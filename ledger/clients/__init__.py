"""The coding agents that runcard knows, each in a folder of its own."""
