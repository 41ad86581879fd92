"""A session from start to end: what it was asked, what failed, what it changed then, and why it stopped."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from runcard.ledger.base.phrases import listed
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.runs.history import state_of

from ..render.document import Cell, Section, Tone, Toned, abridged, one_line
from ..run_view import RunView
from .session import CheckRun, ReadSession

Happening = Literal["asked", "changed", "revised", "ignored", "passed", "failed", "unknown", "blocked", "gave_way"]
_LABELS: dict[Happening, tuple[str, Tone]] = {
    "asked": ("Asked", "plain"),
    "changed": ("Changed", "plain"),
    "revised": ("Revised", "plain"),
    "ignored": ("Edited, unwatched", "warn"),
    "passed": ("Passed", "good"),
    "failed": ("Failed", "bad"),
    "unknown": ("No result", "warn"),
    "blocked": ("Sent back", "warn"),
    "gave_way": ("Let stop", "bad"),
}
_MOST_LINES = 60


class StoryLine(Struct, frozen=True):
    seq: int
    what: Happening
    text: str
    paths: tuple[str, ...] = ()
    is_check: bool = False  # runcard itself executed it.
    whole: str | None = None  # Where `text` is cut, all of it.


class Story(Struct, frozen=True):
    lines: tuple[StoryLine, ...]
    stopped: str

    @property
    def checks(self) -> list[StoryLine]:
        return [line for line in self.lines if line.is_check]


def story_of(view: RunView, session: ReadSession) -> Story:
    places = {record.seq: place for place, record in enumerate(view.timeline)}
    found = [(places.get(seq, len(places)), line) for seq, line in _lines(view, session)]
    found.sort(key=lambda pair: pair[0])
    return Story(tuple(_with_changes_joined([line for _, line in found])), _why_it_stopped(view, session))


def _lines(view: RunView, session: ReadSession) -> Iterator[tuple[int, StoryLine]]:
    """Each with the seq of the session's own event at which it happened."""
    own_steps = {record.seq for record in view.own}
    for change in session.history.changes:
        if change.by_agent and change.kind != "scratch" and change.seq in own_steps:
            yield change.seq, StoryLine(change.seq, "changed", change.shown, (change.shown,))
    checked_by = dict(_checks_run_by_the_agent(view))
    commands = {call.seq: call.action.command for call in view.calls}
    for turn in session.turns:
        if turn.asked and turn.seq:
            yield turn.seq, _line(turn.seq, "asked", turn.asked, _request_at(view, turn.seq) or turn.asked)
        for edit in turn.ignored_edits:
            yield edit.seq, StoryLine(edit.seq, "ignored", f"{edit.path}, which scans ignore", (edit.path,))
        for run in turn.checked:
            if run.seq not in checked_by:
                whole = _described(run, commands.get(run.seq) or run.command)
                yield run.seq, _line(run.seq, run.outcome, _described(run, one_line(run.command, 100)), whole)
    for seq, lines in checked_by.items():
        yield from ((seq, line) for line in lines)
    for record in view.own:
        event = record.event
        if isinstance(event, ev.SessionNoted) and (event.what == "blocked" or event.what == "gave_way"):
            yield record.seq, StoryLine(record.seq, event.what, event.detail or "(erased)")


def _line(seq: int, what: Happening, text: str, whole: str) -> StoryLine:
    if "…" not in text:
        return StoryLine(seq, what, text)
    return StoryLine(seq, what, text, whole=whole)


def _request_at(view: RunView, seq: int) -> str | None:
    record = view.log.get(seq)
    if record and isinstance(record.event, ev.MessageSent):
        return record.event.text
    return None


def _described(run: CheckRun, command: str) -> str:
    return f"{command} ({run.detail})" if run.detail else command


def _checks_run_by_the_agent(view: RunView) -> Iterator[tuple[int, list[StoryLine]]]:
    """They are recorded in the workspace's own run, between a call of runcard and its result."""
    open_calls: dict[str, int] = {}
    for record in view.own:
        event = record.event
        if isinstance(event, ev.ActionTaken) and event.position is None and "runcard" in (event.command or ""):
            open_calls[event.call] = record.seq
        elif isinstance(event, ev.ObservationMade) and event.position is None and event.call in open_calls:
            began = open_calls.pop(event.call)
            results = view.log.of_kind("check.finished", view.state.workspace or "", after=began, until=record.seq)
            if lines := [_check_line(view, view.log.get(each.seq) or each) for each in results]:
                yield began, lines


def _check_line(view: RunView, record: Recorded) -> StoryLine:
    event = record.event
    assert isinstance(event, ev.CheckFinished)
    entry = state_of(view.log, record.run or "", record.seq).checks.get(event.check)
    text = f"runcard check: {label(entry) if entry else event.check}"
    if event.actual:
        text += f" ({event.actual})"
    outcomes: dict[str, Happening] = {"pass": "passed", "fail": "failed"}
    return StoryLine(record.seq, outcomes.get(event.result, "unknown"), text, is_check=True)


def _with_changes_joined(lines: list[StoryLine]) -> list[StoryLine]:
    """Changes in a row make one line. After a failure or an objection, they are a revision."""
    joined: list[StoryLine] = []
    has_setback = False
    for line in lines:
        if line.what != "changed":
            joined.append(line)
            if line.what in ("asked", "passed", "failed", "blocked"):
                has_setback = line.what in ("failed", "blocked")
            continue
        first = joined.pop() if joined and joined[-1].what in ("changed", "revised") else line
        paths = tuple(dict.fromkeys((*first.paths, *line.paths)))
        joined.append(StoryLine(first.seq, "revised" if has_setback else "changed", listed(paths, 6), paths))
    return joined


def _why_it_stopped(view: RunView, session: ReadSession) -> str:
    last_turn = session.audit.turns[-1]
    last_call = view.calls[-1] if view.calls else None
    notes = [
        each.event.what
        for each in view.own
        if isinstance(each.event, ev.SessionNoted) and each.seq > (last_turn.seq or 0)
    ]
    if view.state.closed:
        return f"runcard stopped it: {view.state.closed.reason or view.state.closed.cause}"
    if "gave_way" in notes:
        return "It stopped though the guard still objected."
    if last_turn.gave_up:
        return f"It said at #{last_turn.answer_seq} that it could not do the work."
    if view.described.stop_reason:
        return f"Its harness says: {view.described.stop_reason}."
    if last_turn.answer_seq:
        return f"It gave its answer at #{last_turn.answer_seq}."
    if last_call and last_call.status in ("interrupted", "denied"):
        return f"Its last call, at #{last_call.seq}, was {last_call.status}, and it gave no answer."
    if "ended" in notes:
        return "The session was ended before it answered."
    return "The record ends before any answer. It may still be running."


def story_section(story: Story | None) -> Section:
    if story is None:
        return Section(None, [])
    rows: list[list[Cell]] = []
    for line in story.lines:
        name, tone = _LABELS[line.what]
        whole = listed(line.paths, len(line.paths)) if line.what in ("changed", "revised") else line.whole or line.text
        rows.append([f"#{line.seq}", Toned(name, tone), Toned(one_line(line.text, 200), whole=whole)])
    return abridged("Story", rows, _MOST_LINES)
