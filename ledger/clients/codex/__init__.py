"""Codex's rollout files and its `exec --json` stream."""
