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
from ..render.document import Toned, one_line, quiet, toned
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
        {"kind": ("verdict.given", "base.compared", "change.accepted")},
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
    "artifact.changed": "change", "check.added": "check added", "check.started": "check began",
    "check.finished": "check", "check.judged": "check", "verdict.given": "verdict", "call.gated": "gate",
    "session.noted": "note", "session.opened": "session", "subagent.started": "subagent", "request.refused": "refused",
    "base.compared": "against base", "change.accepted": "changed tests", "trial.finished": "trial",
    "inputs.changed": "input changed",
}  # fmt: skip


class StepLine(Struct, frozen=True):
    seq: int
    kind: str
    label: str
    text: str
    outcome: Toned | None
    in_subagent: bool


class Outline:
    """A run's own events, and the changes by others. It keeps only seqs.

    Once a later run has begun in its workspace, those stop at the one that ended its last verdict.
    """

    def __init__(self, log: Log, run: Row) -> None:
        self.log, self.run, self._project = log, run["run"], run["project"]
        read = log.database.rows
        ((ended,),) = read("SELECT max(invalidated_seq) FROM verdicts WHERE run = ?", (self.run,))
        last = END if current_run(log, run["workspace"] or "") == self.run else max(run["last_seq"], ended or 0)
        place, first = run["workspace"], run["first_seq"]
        foreign = log.by_kind(*CHANGES, workspace=place, run=Not(self.run), after=first, until=last)
        self._foreign = foreign.seqs()
        self.calls = _numbers(log, "FROM steps WHERE run = ?", self.run)
        self.seqs = sorted([*log.find(run=self.run, kind=Not(_UNLISTED)).seqs(), *self._foreign])
        is_hooked = run["format"] != "runcard" and run["workspace"] != private_workspace(self.run)
        self._is_reordered = is_hooked or self.calls != sorted(self.calls)
        odd = f"SELECT seq, {_FAILED}, subagent FROM steps WHERE run = ? AND ({_FAILED} OR subagent NOT NULL)"
        found = read(odd, (self.run,))
        self.failed = [seq for seq, has_failed, _ in found if has_failed]
        self._is_reordered |= any(subagent is not None for _, _, subagent in found)
        if self._is_reordered:
            listed = set(self.seqs)
            records = [*log.of_run(self.run), *foreign.records()]
            self.seqs = [record.seq for record in timeline(records) if record.seq in listed]

    @cached_property
    def _indexes(self) -> dict[int, int]:
        return {seq: index for index, seq in enumerate(self.seqs)}

    def index_of(self, seq: int) -> int:
        """An event that is not listed stands with the last one that was recorded before it."""
        if not self._is_reordered:
            return max(bisect_left(self.seqs, seq + 1) - 1, 0)
        earlier = range(min(seq, max(self.seqs)) if seq not in self._indexes else seq, 0, -1)
        return next((self._indexes[each] for each in earlier if each in self._indexes), 0)

    def percent(self, seq: int) -> float:
        """Where an event lies along the timeline, which counts events and not seconds."""
        return round(100 * (self.index_of(seq) + 0.5) / len(self.seqs), 2)

    def changes(self) -> list[int]:
        own = _numbers(self.log, "FROM changes WHERE run = ? AND seq NOT NULL", self.run)
        return sorted({*own, *self._foreign})

    def filtered(self, show: str) -> list[int]:
        if show not in FILTERS:
            raise BadInput(f"'{show}' is not a kind of step to show. {nearest(show, FILTERS)}")
        if show == "all":
            return self.seqs
        own = self.log.find(run=self.run, any_of=_KINDS_SHOWN[show]).seqs()
        tests = _numbers(self.log, "FROM steps WHERE run = ? AND tests NOT NULL", self.run) if show == "checks" else []
        wanted = {*own, *tests, *{"changes": self._foreign, "failures": self.failed}.get(show, ())}
        return [seq for seq in self.seqs if seq in wanted]

    def lines(self, seqs: list[int]) -> list[StepLine]:
        records = {record.seq: record for record in self.log.find(seq=seqs).records(text=True)}
        endings = outcomes_of(self.log, self.run, seqs)
        lines = [line_of(records[seq], endings.get(seq)) for seq in seqs]
        # A transcript names each file by its whole path, which would fill the line.
        folder = f"{self._project}/" if self._project else ""
        return [replace(line, text=line.text.replace(folder, "")) for line in lines]


def outcomes_of(log: Log, run: str, seqs: list[int]) -> dict[int, Toned]:
    """Of the calls among these events."""
    among = ", ".join("?" * len(seqs))
    sql = f"SELECT seq, status, exit_code, tests, effect, error_line FROM steps WHERE run = ? AND seq IN ({among})"
    return {seq: call_outcome(*ending) for seq, *ending in log.database.rows(sql, (run, *seqs))}


def call_outcome(
    status: str | None, exit_code: int | None, tests: str | None = None, effect: str = "", error: str | None = None
) -> Toned:
    """A call that ended well has proved nothing, and one whose ending the client left out is no cause for alarm."""
    if tests == "failed" or (tests == "passed" and status != "error"):
        return toned(tests, f"tests {tests}")
    if status == "interrupted":
        return toned(status, "timed out" if exit_code == _TIMED_OUT else status)
    if tests and status in ("ok", "unknown", "running"):
        return toned("unknown", "tests unfinished" if status == "running" else "tests unclear")
    if error and status != "error":
        return toned("error", "crashed")
    if effect == "poll" and status == "ok":
        return quiet("polled")  # What it heard is shown with the command that it asked about.
    if status in ("ok", "unknown", None):
        return quiet(f"exit {exit_code}" if exit_code else status or "no result")
    return toned(status, f"exit {exit_code}" if exit_code else status)


def line_of(record: Recorded, outcome: Toned | None = None) -> StepLine:
    event, label, text = record.event, _LABELS.get(record.kind) or record.kind.replace(".", " "), summary(record)
    match event:
        case ev.ActionTaken():
            label, text = event.tool.rpartition("__")[2] or event.tool, one_line(subject_of(event), 200)
        case ev.MessageSent():
            said = "(erased)" if event.text is None else event.text
            label, text = event.speaker, one_line((event.speaker == "user" and request_in(said)) or said, 160)
        case ev.CheckFinished() | ev.CheckJudged():
            outcome, text = toned(event.result), one_line(": ".join(filter(None, (event.check, event.actual))), 160)
        case ev.VerdictGiven():
            outcome = toned("partial" if event.partial else event.value, verdict_name(event.value, event.partial))
            text = f"on {', '.join(event.evidence)}" if event.evidence else event.reason or event.discrepancy or ""
        case ev.BaseCompared():
            word = {"clear": "pass", "held": "hold"}.get(event.result, event.result)
            outcome, text = toned(word, event.result), event.name or event.base
        case ev.ChangeAccepted():
            outcome, text = toned("approved", "accepted"), f"by {record.actor}: {text}"
        case ev.CallGated():
            outcome, text = toned(event.decision), f"{event.tool}: {event.why}"
    return StepLine(record.seq, record.kind, label, text, outcome, getattr(event, "subagent", None) is not None)


def _numbers(log: Log, rest: str, *parameters: object) -> list[int]:
    """As one string, since a tuple for each of thousands of rows would be most of the cost."""
    ((joined,),) = log.database.rows(f"SELECT group_concat(seq) {rest}", parameters)
    return list(map(int, joined.split(","))) if joined else []
