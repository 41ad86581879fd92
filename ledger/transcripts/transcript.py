"""What every importer returns."""

import re

from msgspec import Struct

from ..core.events import ArtifactChanged, SessionDescribed, SessionOpened, Step

NO_RESULTS = "no results"  # Names the gap of a format that holds no tool results. Hooks can fill that gap.


class Entry(Struct, frozen=True, gc=False):
    """One event of a transcript.

    `key` is unique within the run, holds no free text, and is the same each time the source is read, however much
    the source has grown: that is what makes a second import add nothing.
    """

    key: str
    event: Step | ArtifactChanged
    occurred_us: int | None = None
    by_agent: bool = True  # False for a change that someone else made while the agent worked.


class Transcript(Struct, frozen=True, kw_only=True):
    """One run. Its identity is the `format` and `session` of `opened`."""

    opened: SessionOpened
    described: SessionDescribed
    entries: list[Entry]
    amendment: SessionDescribed = SessionDescribed()  # The user's grades and labels, which outrank `described`.
    problems: tuple[str, ...] = ()  # Damage that was read past, one sentence each.


def is_fingerprint(session: str) -> bool:
    """Whether that name may have been worked out from the session's own text."""
    return re.fullmatch(r"[0-9a-f]{32}(?:#\d+)?", session) is not None
