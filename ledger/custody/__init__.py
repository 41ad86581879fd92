"""Keeping a ledger trustworthy over time and between machines: checkpoints, erasure, bundles and receipts."""
