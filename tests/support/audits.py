"""Compares audits that were made in different ledgers."""

import re

_WHERE_IT_IS_STORED = ("run", "source", "format", "session", "seq", "as_of")


def _cites_events(key, item):
    return key == "events" or (key == "test_runs" and all(isinstance(each, int) for each in item))


def comparable(value):
    """Without the run's identity and the numbers of its events."""
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if key not in _WHERE_IT_IS_STORED and not key.endswith("_seq")}
        return {key: len(item) if _cites_events(key, item) else comparable(item) for key, item in kept.items()}
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    return re.sub(r"#\d+", "#", value) if isinstance(value, str) else value
