"""Runs in forms that leave the ledger: a trajectory, a checker's packet, the files as they were."""
