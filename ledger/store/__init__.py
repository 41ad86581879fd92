"""The append-only log in SQLite. docs/format.md is its specification."""
