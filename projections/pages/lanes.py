"""A run's timeline: what happened along it, and how long each verdict lived."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import zip_longest

import msgspec
from msgspec import Struct

from runcard.ledger.base.errors import StorageError
from runcard.ledger.base.phrases import listed
from runcard.ledger.core.changes import what_changed
from runcard.ledger.core.events import ArtifactChanged, InputsChanged, VerdictGiven

from ..audit import Audit
from ..render.document import Tone, Toned, one_line, toned
from ..tables.schema import Row
from .listing import verdict_name
from .outline import Outline
from .source import rows

SHOWN_VERDICTS = 6
_SLOTS = 60  # Marks that would fall in the same one are drawn as one.
_SEVERITY: dict[Tone, int] = {"bad": 3, "warn": 2, "good": 1, "plain": 0, "quiet": 0}
_COMPARED: dict[str, Tone] = {"clear": "good", "held": "warn", "unknown": "warn"}
_TESTS = {"passed": "pass", "failed": "fail", "unknown": "unknown"}

_Events = Iterator[tuple[int, Toned]]  # The seq of each event in a lane, and what is said of it.


class LaneMark(Struct, frozen=True):
    seq: int
    x: float
    shape: str
    title: str


class Lane(Struct, frozen=True):
    name: str
    marks: list[LaneMark]


class Lifetime(Struct, frozen=True, kw_only=True):
    """Each `x` is a percentage of the timeline's width."""

    seq: int
    name: Toned
    story: str
    x_earned: float
    x_given: float
    x_ended: float
    ended_seq: int | None
    ending: str  # The shape at its end.


def lanes_of(outline: Outline, findings: list[Row]) -> list[Lane]:
    changes = [(seq, Toned("a change")) for seq in outline.changes()]
    lanes = [
        Lane("Turns", _marks(outline, _turns(outline), "turn")),
        Lane("Calls", _marks(outline, _calls(outline), "call", counted=False)),
        Lane("Changes", _marks(outline, changes, "change")),
        Lane("Checks", _marks(outline, _checks(outline))),
        Lane("Against base", _marks(outline, _comparisons(outline))),
        Lane("Claims", _marks(outline, _claims(outline))),
        Lane("Problems", _marks(outline, _problems(findings), "finding")),
    ]
    return [lane for lane in lanes if lane.marks]


def _turns(outline: Outline) -> _Events:
    for turn in rows(outline.log, "seq, turn, asked", "FROM turns WHERE run = ? AND seq NOT NULL", outline.run):
        yield turn["seq"], Toned(turn["asked"] or f"Turn {turn['turn']}")


def _calls(outline: Outline) -> _Events:
    """Every call that failed, and enough of the others to fill the lane."""
    stride = len(outline.calls) // (4 * _SLOTS) + 1
    for seq in outline.calls[::stride]:
        yield seq, Toned("a call")
    for seq in outline.failed:
        yield seq, Toned("a call that failed", "bad")


def _checks(outline: Outline) -> _Events:
    for check in rows(outline.log, "seq, result, label, id", "FROM checks WHERE run = ?", outline.run):
        yield check["seq"], toned(check["result"], f"{check['label'] or check['id']}: {check['result']}")


def _comparisons(outline: Outline) -> _Events:
    for seq, result in outline.log.find(run=outline.run, kind="base.compared").rows("seq", "$.result"):
        yield seq, Toned(result, _COMPARED[result])


def _claims(outline: Outline) -> _Events:
    for claim in rows(outline.log, "seq, standing, text", "FROM all_claims WHERE run = ?", outline.run):
        yield claim["seq"], toned(claim["standing"], f"{claim['standing']}: {claim['text']}")


def _problems(findings: list[Row]) -> _Events:
    for finding in findings:
        if finding["level"] == "problem":
            for seq in finding["events"]:
                yield seq, Toned(finding["message"])


def tests_lane(outline: Outline, audit: Audit) -> Lane:
    """The agent's own test runs, as the audit reads them."""
    runs = ((t.seq, toned(_TESTS[t.outcome], f"{t.command}: {t.outcome}")) for t in audit.test_runs)
    return Lane("Its test runs", _marks(outline, runs))


def findings_of(outline: Outline, own: list[Row]) -> list[Row]:
    found = rows(outline.log, "kind, level, message, events, turn, at", "FROM findings WHERE run = ?", outline.run)
    return [finding | {"events": msgspec.json.decode(finding["events"])} for finding in (*found, *own)]


def _marks(
    outline: Outline, events: Iterable[tuple[int, Toned]], plain: str = "call", *, counted: bool = True
) -> list[LaneMark]:
    """Of the events in one slot, the worst is drawn. Worse marks are drawn last, so a pass never hides a failure."""
    worst: dict[int, tuple[int, float, Toned]] = {}
    crowd: Counter[int] = Counter()
    for seq, said in events:
        x = outline.percent(seq)
        slot = int(x * _SLOTS / 100)
        crowd[slot] += 1
        if slot not in worst or _SEVERITY[said.tone] > _SEVERITY[worst[slot][2].tone]:
            worst[slot] = (seq, x, said)
    marks = []
    for slot, (seq, x, said) in sorted(worst.items(), key=lambda pair: _SEVERITY[pair[1][2].tone]):
        title = f"#{seq} {one_line(said.text, 120)}"
        if counted and crowd[slot] > 1:
            title += f", and {crowd[slot] - 1:,} more near it"
        shape = said.tone if _SEVERITY[said.tone] else plain
        marks.append(LaneMark(seq, x, shape, title))
    return marks


def lifetimes_of(outline: Outline, doubt: str | None, most: int | None) -> tuple[list[Lifetime], int]:
    """The latest verdicts, and how many earlier ones there are."""
    found = rows(outline.log, "seq, invalidated_seq", "FROM verdicts WHERE run = ? ORDER BY seq", outline.run)
    hidden = 0
    if most:
        hidden = max(len(found) - most, 0)
    shown = zip_longest(found[hidden:], [verdict["seq"] for verdict in found[hidden + 1 :]])
    return [_lifetime(outline, verdict, following, doubt) for verdict, following in shown], hidden


def _lifetime(outline: Outline, verdict: Row, following: int | None, doubt: str | None) -> Lifetime:
    """`following` is the seq of the run's next verdict."""
    seq = verdict["seq"]
    invalidated = verdict["invalidated_seq"]
    record = outline.log.get(seq)
    if record is None or not isinstance(record.event, VerdictGiven):
        raise StorageError(f"The verdict at #{seq} cannot be read. Run `runcard verify`.")
    given = record.event
    word: str = "partial" if given.partial else given.value
    ended: int | None = None
    if following and not (invalidated and invalidated < following):
        ended = following
        ending = "call"
        fate = f"Followed by another verdict at #{following}"
        if invalidated:
            fate += f", and invalidated at #{invalidated}"
    elif invalidated:
        ended = invalidated
        ending = "cut"
        fate = f"Invalidated at #{invalidated}: {_what_changed_at(outline, invalidated)}"
    elif doubt:
        word = "unknown"
        ending = "warn"
        fate = f"Not known to be valid: {doubt}"
    else:
        ending = "onward"
        fate = "Still valid"

    origin = f"Given at #{seq}"
    if given.evidence:
        origin += ", on " + listed(f"{check} at #{at}" for check, at in given.evidence.items())
    return Lifetime(
        seq=seq,
        name=toned(word, verdict_name(given.value, given.partial)),
        story=f"{origin}. {fate}.",
        x_earned=outline.percent(min(given.evidence.values(), default=seq)),
        x_given=outline.percent(seq),
        x_ended=outline.percent(ended) if ended else 100,
        ended_seq=ended,
        ending=ending,
    )


def _what_changed_at(outline: Outline, seq: int) -> str:
    record = outline.log.get(seq)
    if record and isinstance(record.event, ArtifactChanged | InputsChanged):
        return what_changed(record.event.changes)
    return what_changed(())
