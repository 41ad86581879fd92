"""Which events a run's page lists, in what order, and a line for each of those on one page."""

from bisect import bisect_left
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.ids import private_workspace
from runcard.ledger.base.phrases import nearest
from runcard.ledger.core import events as ev
from runcard.ledger.core.events import Recorded
from runcard.ledger.runs.history import CHANGES
from runcard.ledger.runs.lookup import current_run
from runcard.ledger.store.log import END, Log
from runcard.ledger.store.query import EventFilters, Not, Prefix

from ..audit.language.requests import request_in
from ..entries import subject_of, summary
from ..render.document import Toned, joined, one_line, quiet, toned
from ..tables.schema import Row
from ..timeline import timeline
from .listing import verdict_name

STEPS_PER_PAGE = 50
_TIMED_OUT = 124
# A call's observations are shown with it. The rest of these say nothing about what happened next.
_UNLISTED = ("observation.made", "usage.reported", "session.described")
_KINDS_SHOWN: dict[str, list[EventFilters]] = {
    "messages": [{"kind": "message.sent"}],
    "changes": [{"kind": "artifact.changed"}],
    "checks": [
        {"kind": Prefix("check.")},
        {"kind": Prefix("call.")},
        {"kind": ("verdict.given", "base.compared", "change.accepted", "bisect.finished")},
    ],
    "failures": [
        {"kind": ("request.refused", "call.rejected")},
        {"kind": "base.compared", "body": {"result": "held"}},
        {"kind": "call.gated", "body": {"decision": "deny"}},
        {"kind": ("check.finished", "check.judged"), "body": {"result": Not("pass")}},
    ],
}
# A test run counts by its output, since a pipe can hide its exit code, and also if it was never seen to end.
_FAILED = """(status IN ('error', 'denied', 'interrupted') OR error_line NOT NULL
    OR tests = 'failed' OR tests = 'unknown' AND status = 'running')"""
FILTERS = ("all", *_KINDS_SHOWN)
_LABELS = {
    "artifact.changed": "change",
    "check.added": "check added",
    "check.started": "check began",
    "check.finished": "check",
    "check.judged": "check",
    "verdict.given": "verdict",
    "call.gated": "gate",
    "session.noted": "note",
    "session.opened": "session",
    "subagent.started": "subagent",
    "request.refused": "refused",
    "base.compared": "against base",
    "change.accepted": "changed tests",
    "trial.finished": "trial",
    "bisect.finished": "cause",
    "inputs.changed": "input changed",
}


class StepLine(Struct, frozen=True):
    seq: int
    kind: str
    label: str
    text: str
    outcome: Toned | None
    in_subagent: bool


class Outline:
    """The seqs of a run's own events, and of the changes that others made in its workspace.

    Once a later run has begun there, others' changes stop at the one that invalidated its last verdict.
    """

    def __init__(self, log: Log, run: Row) -> None:
        self.log = log
        self.run = run["run"]
        self._project = run["project"]
        others_changes = log.by_kind(
            *CHANGES, workspace=run["workspace"], run=Not(self.run), after=run["first_seq"], until=_last_seq(log, run)
        )
        self._others_changes = others_changes.seqs()
        own = log.find(run=self.run, kind=Not(_UNLISTED)).seqs()
        self.seqs = sorted([*own, *self._others_changes])
        self.calls = _seqs(log, "FROM steps WHERE run = ?", self.run)

        # One pass over the steps finds both the failures and the calls of subagents.
        sql = f"SELECT seq, {_FAILED}, subagent FROM steps WHERE run = ? AND ({_FAILED} OR subagent NOT NULL)"
        found = log.database.rows(sql, (self.run,))
        self.failed = [seq for seq, has_failed, _ in found if has_failed]
        has_subagents = any(subagent is not None for _, _, subagent in found)
        is_hooked = run["format"] != "runcard" and run["workspace"] != private_workspace(self.run)
        self._is_reordered = is_hooked or has_subagents or self.calls != sorted(self.calls)
        if self._is_reordered:
            listed = set(self.seqs)
            records = [*log.of_run(self.run), *others_changes.records()]
            self.seqs = [record.seq for record in timeline(records) if record.seq in listed]

    @cached_property
    def _indexes(self) -> dict[int, int]:
        return {seq: index for index, seq in enumerate(self.seqs)}

    def index_of(self, seq: int) -> int:
        """An event that is not listed stands with the last one that was recorded before it."""
        if not self._is_reordered:
            return max(bisect_left(self.seqs, seq + 1) - 1, 0)
        if seq in self._indexes:
            return self._indexes[seq]
        for earlier in range(min(seq, max(self.seqs)), 0, -1):
            if earlier in self._indexes:
                return self._indexes[earlier]
        return 0

    def percent(self, seq: int) -> float:
        """Where an event lies along the timeline, which counts events and not seconds."""
        return round(100 * (self.index_of(seq) + 0.5) / len(self.seqs), 2)

    def changes(self) -> list[int]:
        # The view also lists later changes under a run, which are not on its timeline.
        listed = _seqs(self.log, "FROM changes WHERE run = ? AND seq NOT NULL", self.run)
        return sorted({*listed, *self._others_changes}.intersection(self.seqs))

    def filtered(self, show: str) -> list[int]:
        if show not in FILTERS:
            raise BadInput(f"'{show}' is not a kind of step to show. {nearest(show, FILTERS)}")
        if show == "all":
            return self.seqs
        wanted = set(self.log.find(run=self.run, any_of=_KINDS_SHOWN[show]).seqs())
        if show == "checks":
            wanted.update(_seqs(self.log, "FROM steps WHERE run = ? AND tests NOT NULL", self.run))
        elif show == "changes":
            wanted.update(self._others_changes)
        elif show == "failures":
            wanted.update(self.failed)
        return [seq for seq in self.seqs if seq in wanted]

    def lines(self, seqs: list[int]) -> list[StepLine]:
        records = {record.seq: record for record in self.log.find(seq=seqs).records(text=True)}
        endings = outcomes_of(self.log, self.run, seqs)
        lines = [line_of(records[seq], endings.get(seq)) for seq in seqs]
        # A transcript names each file by its whole path, which would fill the line.
        folder = f"{self._project}/" if self._project else ""
        return [replace(line, text=line.text.replace(folder, "")) for line in lines]


def _last_seq(log: Log, run: Row) -> int:
    if current_run(log, run["workspace"] or "") == run["run"]:
        return END
    ((invalidated,),) = log.database.rows("SELECT max(invalidated_seq) FROM verdicts WHERE run = ?", (run["run"],))
    return int(max(run["last_seq"], invalidated or 0))


def outcomes_of(log: Log, run: str, seqs: list[int]) -> dict[int, Toned]:
    """Of the calls among these events."""
    among = ", ".join("?" * len(seqs))
    sql = f"SELECT seq, status, exit_code, tests, effect, error_line FROM steps WHERE run = ? AND seq IN ({among})"
    return {seq: call_outcome(*ending) for seq, *ending in log.database.rows(sql, (run, *seqs))}


def call_outcome(
    status: str | None, exit_code: int | None, tests: str | None = None, effect: str = "", error: str | None = None
) -> Toned:
    """A call that merely ended well, or whose ending the client left out, gets no colour."""
    if tests == "failed" or (tests == "passed" and status != "error"):
        return toned(tests, f"tests {tests}")
    if status == "interrupted" and exit_code == _TIMED_OUT:
        return toned(status, "timed out")
    if status == "interrupted":
        return toned(status)
    if tests and status == "running":
        return toned("unknown", "tests unfinished")
    if tests and status in ("ok", "unknown"):
        return toned("unknown", "tests unclear")
    if error and status != "error":
        return toned("error", "crashed")
    if effect == "poll" and status == "ok":
        return quiet("polled")  # Its output is shown with the command that it polled.
    text = status or "no result"
    if exit_code:
        text = f"exit {exit_code}"
    if status in ("ok", "unknown", None):
        return quiet(text)
    return toned(status, text)


def line_of(record: Recorded, outcome: Toned | None = None) -> StepLine:
    event = record.event
    label = _LABELS.get(record.kind) or record.kind.replace(".", " ")
    text = summary(record)
    match event:
        case ev.ActionTaken():
            label = event.tool.rpartition("__")[2] or event.tool
            text = one_line(subject_of(event), 200)
        case ev.MessageSent():
            label = event.speaker
            text = one_line(_message_text(event), 160)
        case ev.CheckFinished() | ev.CheckJudged():
            outcome = toned(event.result)
            text = one_line(joined(": ", [event.check, event.actual]), 160)
        case ev.VerdictGiven():
            word = "partial" if event.partial else event.value
            outcome = toned(word, verdict_name(event.value, event.partial))
            text = _grounds_of(event)
        case ev.BaseCompared():
            tone = {"clear": "pass", "held": "hold"}.get(event.result, event.result)
            outcome = toned(tone, event.result)
            text = event.name or event.base
        case ev.ChangeAccepted():
            outcome = toned("approved", "accepted")
            text = f"by {record.actor}: {text}"
        case ev.CallGated():
            outcome = toned(event.decision)
            text = f"{event.tool}: {event.why}"
    in_subagent = getattr(event, "subagent", None) is not None
    return StepLine(record.seq, record.kind, label, text, outcome, in_subagent)


def _message_text(message: ev.MessageSent) -> str:
    text = "(erased)" if message.text is None else message.text
    if message.speaker == "user":
        return request_in(text) or text
    return text


def _grounds_of(verdict: ev.VerdictGiven) -> str:
    if verdict.evidence:
        return f"on {', '.join(verdict.evidence)}"
    return verdict.reason or verdict.discrepancy or ""


def _seqs(log: Log, from_clause: str, *parameters: object) -> list[int]:
    """They are read as one string, since a tuple for each of thousands of rows would be most of the cost."""
    ((text,),) = log.database.rows(f"SELECT group_concat(seq) {from_clause}", parameters)
    if not text:
        return []
    return list(map(int, text.split(",")))
