"""How two runs, or two points of one run, differ. docs/postmortem.md walks through it."""
