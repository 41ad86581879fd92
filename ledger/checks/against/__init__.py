"""`check --against`: was the green earned? docs/against.md describes it. Start at `questions`."""
