"""Two versions of a file as lines that can be aligned, or the reason why they cannot."""

from __future__ import annotations

from msgspec import Struct

from runcard.ledger.base.phrases import count
from runcard.ledger.store import contents
from runcard.ledger.store.log import Log

MOST_LINES = 50_000  # Aligning takes a bit for each pair of lines.
_UNSHOWN = {"erased": "its content was erased", "missing": "its content was not kept"}


class Versions(Struct, frozen=True):
    """With an `obstacle`, there are no lines."""

    before: list[str] = []
    after: list[str] = []
    obstacle: str | None = None
    redacted: bool = False


def stored_versions(log_before: Log, before: str | None, log_after: Log, after: str | None) -> Versions:
    """Of two artifact states. A file that is not there is empty."""
    old, new = _content(log_before, before), _content(log_after, after)
    if old.data is None or new.data is None:
        return Versions(obstacle=_UNSHOWN[old.state if old.data is None else new.state])
    if b"\0" in old.data or b"\0" in new.data:
        return Versions(obstacle=f"binary, {len(old.data):,} -> {count(len(new.data), 'byte')}")
    old_text, new_text = (data.decode(errors="backslashreplace") for data in (old.data, new.data))
    return versions_of(old_text, new_text, redacted="redacted" in (old.state, new.state))


def versions_of(old: str, new: str, *, redacted: bool = False) -> Versions:
    before, after = _split(old), _split(new)
    if max(len(before), len(after)) > MOST_LINES:
        return Versions(obstacle=f"too long to align, {len(before):,} -> {count(len(after), 'line')}")
    return Versions(before, after, redacted=redacted)


def _content(log: Log, state: str | None) -> contents.Content:
    return contents.fetch(log, state) if state else contents.Content("whole", b"")


def _split(text: str) -> list[str]:
    """Only at newlines, as git does. Each line keeps its own."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])
