"""Moments, as people write them."""

import re
from datetime import UTC, date, datetime, timedelta

from .errors import BadInput

When = str | date | datetime | timedelta
_DAYS_AGO = {"today": 0, "yesterday": 1}
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def span_us(text: str) -> int | None:
    span = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?([smhdw])", text.strip())
    return round(float(span[1]) * _UNITS_S[span[2]] * 1e6) if span else None


def span_text(length_us: int) -> str:
    unit = max((each for each in "smhd" if _UNITS_S[each] * 1e6 <= length_us), key=_UNITS_S.__getitem__, default="s")
    return f"{max(length_us, 0) // (_UNITS_S[unit] * 1_000_000)}{unit}"


def to_us(when: When, now_us: int, *, future: bool = False) -> int:
    """ISO 8601, in local time unless it has a zone; or a span such as `3d`, counted back or, for `future`, ahead.

    "today" and "yesterday" are the start of that day, in local time.
    """
    try:
        if isinstance(when, str) and when.strip().lower() in _DAYS_AGO:
            when = date.fromtimestamp(now_us / 1e6) - timedelta(days=_DAYS_AGO[when.strip().lower()])
        if isinstance(when, str):
            span = span_us(when)
            when = datetime.fromisoformat(when.strip()) if span is None else timedelta(microseconds=span)
        if isinstance(when, timedelta):
            when = datetime.fromtimestamp(now_us / 1e6, UTC) + (when if future else -when)
        if not isinstance(when, datetime):
            when = datetime(when.year, when.month, when.day)
        return round(when.timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        raise BadInput(
            f"'{when}' is not a time. Write it as today, yesterday, 2026-03-01, 2026-03-01T14:30Z, 12h or 3d."
        ) from None
