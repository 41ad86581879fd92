"""Moments, as people write them."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta

from .errors import BadInput

When = str | date | datetime | timedelta
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def to_us(when: When, now_us: int, *, future: bool = False) -> int:
    """ISO 8601, in local time unless it has a zone; or a span such as `3d`, counted back or, for `future`, ahead."""
    try:
        if isinstance(when, str):
            span = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", when.strip())
            when = (
                timedelta(seconds=float(span[1]) * _UNITS_S[span[2]]) if span else datetime.fromisoformat(when.strip())
            )
        if isinstance(when, timedelta):
            when = datetime.fromtimestamp(now_us / 1e6, UTC) + (when if future else -when)
        if not isinstance(when, datetime):
            when = datetime(when.year, when.month, when.day)
        return round(when.timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        raise BadInput(f"'{when}' is not a time. Write it as 2026-03-01, 2026-03-01T14:30Z, 90m, 12h or 3d.") from None
