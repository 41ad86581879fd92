"""A run's timeline: what happened along it, and how long each verdict lived."""

from collections import Counter
from collections.abc import Iterable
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
    log, name = outline.log, outline.run
    checks = rows(log, "seq, result, label, id", "FROM checks WHERE run = ?", name)
    claims = rows(log, "seq, standing, text", "FROM all_claims WHERE run = ?", name)
    turns = rows(log, "seq, turn, asked", "FROM turns WHERE run = ? AND seq NOT NULL", name)
    compared = log.find(run=name, kind="base.compared").rows("seq", "$.result")
    stride = len(outline.calls) // (4 * _SLOTS) + 1
    failed = [(seq, Toned("a call that failed", "bad")) for seq in outline.failed]
    calls = [(seq, Toned("a call")) for seq in outline.calls[::stride]]
    results = ((c["seq"], toned(c["result"], f"{c['label'] or c['id']}: {c['result']}")) for c in checks)
    problems = ((seq, Toned(f["message"])) for f in findings for seq in f["events"] if f["level"] == "problem")
    marks = {
        "Turns": _marks(outline, ((t["seq"], Toned(t["asked"] or f"Turn {t['turn']}")) for t in turns), "turn"),
        "Calls": _marks(outline, [*calls, *failed], "call", counted=False),
        "Changes": _marks(outline, ((seq, Toned("a change")) for seq in outline.changes()), "change"),
        "Checks": _marks(outline, results),
        "Against base": _marks(outline, ((seq, Toned(result, _COMPARED[result])) for seq, result in compared)),
        "Claims": _marks(outline, ((c["seq"], toned(c["standing"], f"{c['standing']}: {c['text']}")) for c in claims)),
        "Problems": _marks(outline, problems, "finding"),
    }
    return [Lane(title, found) for title, found in marks.items() if found]


def tests_lane(outline: Outline, audit: Audit) -> Lane:
    """The agent's own test runs, as the audit reads them."""
    runs = ((t.seq, toned(_TESTS[t.outcome], f"{t.command}: {t.outcome}")) for t in audit.test_runs)
    return Lane("Its test runs", _marks(outline, runs))


def findings_of(outline: Outline, own: list[Row]) -> list[Row]:
    found = rows(outline.log, "kind, level, message, events", "FROM findings WHERE run = ?", outline.run)
    return [finding | {"events": msgspec.json.decode(finding["events"])} for finding in (*found, *own)]


def _marks(
    outline: Outline, events: Iterable[tuple[int, Toned]], plain: str = "call", *, counted: bool = True
) -> list[LaneMark]:
    """In a crowd, the worst is drawn, and on top, so that a pass never hides a failure."""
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
        others = f", and {crowd[slot] - 1:,} more near it" if counted and crowd[slot] > 1 else ""
        shape = said.tone if _SEVERITY[said.tone] else plain
        marks.append(LaneMark(seq, x, shape, f"#{seq} {one_line(said.text, 120)}{others}"))
    return marks


def lifetimes_of(outline: Outline, doubt: str | None, most: int | None) -> tuple[list[Lifetime], int]:
    """The latest verdicts, and how many earlier ones there are."""
    found = rows(outline.log, "seq, invalidated_seq", "FROM verdicts WHERE run = ? ORDER BY seq", outline.run)
    hidden = max(len(found) - most, 0) if most else 0
    shown = zip_longest(found[hidden:], [verdict["seq"] for verdict in found[hidden + 1 :]])
    return [_lifetime(outline, verdict, following, doubt) for verdict, following in shown], hidden


def _lifetime(outline: Outline, verdict: Row, following: int | None, doubt: str | None) -> Lifetime:
    seq, invalidated = verdict["seq"], verdict["invalidated_seq"]
    record = outline.log.get(seq)
    if record is None or not isinstance(record.event, VerdictGiven):
        raise StorageError(f"The verdict at #{seq} cannot be read. Run `runcard verify`.")
    given = record.event
    word: str = "partial" if given.partial else given.value
    ended: int | None = None
    if following and not (invalidated and invalidated < following):
        ended, ending, fate = following, "call", f"Followed by another verdict at #{following}"
        fate += f", and invalidated at #{invalidated}" if invalidated else ""
    elif invalidated:
        cause = outline.log.get(invalidated)
        changes = cause.event.changes if cause and isinstance(cause.event, ArtifactChanged | InputsChanged) else ()
        ended, ending, fate = invalidated, "cut", f"Invalidated at #{invalidated}: {what_changed(changes)}"
    elif doubt:
        word, ending, fate = "unknown", "warn", f"Not known to be valid: {doubt}"
    else:
        ending, fate = "onward", "Still valid"
    rests_on = listed(f"{check} at #{at}" for check, at in given.evidence.items())
    return Lifetime(
        seq=seq,
        name=toned(word, verdict_name(given.value, given.partial)),
        story=f"Given at #{seq}" + (f", on {rests_on}" if rests_on else "") + f". {fate}.",
        x_earned=outline.percent(min(given.evidence.values(), default=seq)),
        x_given=outline.percent(seq),
        x_ended=outline.percent(ended) if ended else 100,
        ended_seq=ended,
        ending=ending,
    )
