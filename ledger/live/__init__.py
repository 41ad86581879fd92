"""Recording and gating a coding agent from its hooks. Each call starts a process, so imports here stay light."""
