"""What shell text did: which parts ran, where, what they wrote, and what cannot be known. Start at `flow`."""
