"""What someone brings when they judge or defer a check."""

import posixpath
import re
from datetime import date
from typing import get_args

from msgspec import Struct

from ..base.errors import BadInput
from ..base.phrases import nearest
from ..base.times import When, to_us
from ..core.events import CheckJudged, Result
from ..core.rules.evidence import check_named
from ..core.rules.state import RunState
from ..workspace.scan import Scan
from .journal import Journal

_TIME_ZONES_US = 26 * 3600 * 1_000_000  # It can already be tomorrow where the reader sits.


class Evidence(Struct, frozen=True, kw_only=True):
    """What a judged result rests on. A check with `evidence = "person"` needs only the judge's name."""

    source: str | None = None
    accessed: str | date | None = None  # The day on which the source was read.
    calculation: str | None = None
    measurement: str | None = None
    from_model: bool = False  # A model's opinion, which can find a fault but cannot support a pass.
    recheck_owner: str | None = None
    recheck_at: When | None = None
    tree: str | None = None  # From the checker's packet. The result is refused if the files are no longer those.


def one_of(what: str, value: str, choices: object) -> None:
    if value not in get_args(choices):
        raise BadInput(f"'{value}' is not a {what}. {nearest(str(value), get_args(choices))}")


def judgement(journal: Journal, check: str, result: Result, actual: str | None, given: Evidence) -> CheckJudged:
    one_of("result", result, Result)
    now_us = journal.log.clock()
    accessed = _day_of_access(given.accessed, now_us)
    recheck_us = None
    if given.recheck_at is not None:
        recheck_us = to_us(given.recheck_at, now_us, future=True)
    return CheckJudged(
        check=check,
        result=result,
        evidence="model" if given.from_model else check_named(journal.state(), check).check.evidence,
        accessed=accessed,
        recheck_owner=given.recheck_owner,
        recheck_us=recheck_us,
        actual=actual,
        source=given.source,
        calculation=given.calculation,
        measurement=given.measurement,
    )


def _day_of_access(accessed: str | date | None, now_us: int) -> str | None:
    if accessed is None:
        return None
    accessed_us = now_us if accessed == "today" else to_us(accessed, now_us)
    if accessed_us > now_us + _TIME_ZONES_US:
        raise BadInput(f"The source cannot have been read on {accessed}, which is yet to come.")
    return date.fromtimestamp(accessed_us / 1e6).isoformat()


def is_durable(place: str, seen: Scan | None, state: RunState) -> bool:
    """A URL, a file that is there, or a named artifact. A promise in a message is none of these."""
    if re.fullmatch(r"[a-zA-Z][a-zA-Z0-9+.-]*://\S+", place) or place in state.named:
        return True
    return seen is not None and posixpath.normpath(place.partition("#")[0]) in seen.snapshot.artifacts()
