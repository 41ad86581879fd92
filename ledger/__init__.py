"""The ledger: events, the store, the rules, and the edges that feed them."""
