"""What every run in every worktree has recorded about some files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from ..core.events import BaseCompared, ChangeAccepted, CheckFinished, Recorded, VerdictGiven
from ..core.rules.evidence import label
from ..core.rules.holds import Acceptance, RecordedComparison
from ..core.rules.state import RunState
from ..core.rules.surroundings import Objection, Origin
from ..store import verify
from ..store.query import Not
from ..workspace.worktrees import Member
from .actors import authenticated
from .history import state_of

Trees = Collection[str | None]


class Sighting(Struct, frozen=True):
    """An event, and the worktree in whose ledger it is."""

    member: Member
    record: Recorded

    def is_after(self, other: "Sighting") -> bool:
        """Only a clock can order the events of two ledgers."""
        if self.member.log is other.member.log:
            return self.record.seq > other.record.seq
        return self.record.recorded_us > other.record.recorded_us

    @property
    def is_sound(self) -> bool:
        return verify.first_fault(self.member.log, [self.record.seq]) is None


class Repository:
    def __init__(self, members: Sequence[Member]) -> None:
        """The first is the worktree that asks."""
        self.members = members
        self.here = members[0]

    def find(self, *kinds: str, **body: object) -> list[Sighting]:
        """The oldest first."""
        found = []
        for member in self.members:
            query = member.log.by_kind(*kinds, workspace=member.workspace.id, body=body)
            found += [Sighting(member, record) for record in authenticated(member.log, query.records())]
        return found if len(self.members) == 1 else sorted(found, key=lambda each: each.record.recorded_us)

    def last(self, *kinds: str, **body: object) -> Sighting | None:
        latest = None
        for member in self.members:
            seq = member.log.by_kind(*kinds, workspace=member.workspace.id, body=body).last()
            record = member.log.get(seq)
            if record and (latest is None or Sighting(member, record).is_after(latest)):
                latest = Sighting(member, record)
        return latest

    def trees_like(self, tree: str | None, git_tree: str | None) -> set[str | None]:
        """The digests of all the files that would make the same commit."""
        trees = {tree}
        if git_tree:
            for member in self.members:
                naming = {"git_tree": git_tree}
                found = member.log.by_kind("verdict.given", "base.compared", workspace=member.workspace.id, body=naming)
                trees.update(found.distinct("$.tree"))
        return trees - {None}

    def last_execution(self, identity: str, trees: Trees) -> Sighting | None:
        """Of a check on these files, if it ended in a pass or a failure."""
        return self.last("check.finished", identity=identity, tree=trees, result=("pass", "fail"), reused=None)

    def comparisons(self, trees: Trees, branch: str | None, *, follow_branch: bool) -> list[RecordedComparison]:
        """Those that may bear on these files. Without a branch, a worktree follows only its own."""
        sightings = [*self._with_concerns, *self.find("base.compared", tree=trees, concerns=None)]
        found = []
        for each in sorted(sightings, key=lambda each: each.record.recorded_us):
            event = each.record.event
            if isinstance(event, BaseCompared):
                is_same_branch = event.branch == branch and (branch is not None or each.member is self.here)
                found.append(
                    RecordedComparison(each.record.seq, event, each.record.run, follow_branch and is_same_branch)
                )
        return found

    @cached_property
    def _with_concerns(self) -> list[Sighting]:
        return self.find("base.compared", **{"concerns[0]": Not(None)})

    def has_concerns(self, trees: Trees) -> bool:
        return bool(self._with_concerns) or self.last("base.compared", tree=trees, result="held") is not None

    def acceptances(self, state: RunState) -> list[Acceptance]:
        """Those that count for a run. Where its owner's acts must be signed, only its own were."""
        found = []
        for each in self._acceptances:
            record = each.record
            is_trusted = record.run == state.run or not (state.contract.owner_key or record.actor in state.workers)
            if is_trusted and isinstance(record.event, ChangeAccepted):
                found.append(Acceptance(record.actor, record.event, record.seq))
        return found

    @cached_property
    def _acceptances(self) -> list[Sighting]:
        return [each for each in self.find("change.accepted") if each.is_sound]

    def objections(self, state: RunState, verdict: Sighting, trees: Trees) -> tuple[Objection, ...]:
        """`state` is that of the verdict's run, which knows its own events."""
        found = [*self._failures(state, verdict, trees), *self._quarantines(trees)]
        return (*found, *self._later_verdict(verdict, trees))

    def _later_verdict(self, verdict: Sighting, trees: Trees) -> Iterator[Objection]:
        """Someone's own word against the files. Where a check failed, it is that result which speaks."""
        last = self.last("verdict.given", tree=trees, value=("pass", "revise", "fail"), git_tree=Not(None))
        if last is None or not last.is_after(verdict):
            return
        record, event = last.record, last.record.event
        if isinstance(event, VerdictGiven) and event.value != "pass" and event.discrepancy is None:
            yield Objection(kind="verdict", run=record.run or "", seq=record.seq, is_later=True, what=event.value)

    def _failures(self, state: RunState, verdict: Sighting, trees: Trees) -> Iterator[Objection]:
        for failure in self.unanswered_failures(trees):
            objection = _objection_for(failure, verdict)
            is_known = failure.record.run == state.run and failure.record.seq <= state.seq
            is_left_out = objection.origin == "project" and objection.check not in state.checks
            if is_left_out or not is_known:
                yield objection

    def unanswered_failures(self, trees: Trees) -> Iterator[Sighting]:
        """The last failure of each check on these files, unless it has since passed whole, or been dropped."""
        last_failures: dict[str, tuple[Sighting, CheckFinished]] = {}
        for failure in self.find("check.finished", tree=trees, result="fail", reused=None):
            if isinstance(event := failure.record.event, CheckFinished):
                last_failures[event.identity or event.check] = failure, event
        for failure, event in last_failures.values():
            same: dict[str, object] = {"check": event.check}
            if event.identity:  # Format 1 has plain ones.
                same = {"identity": (event.identity, self.here.log.key.in_place_of(event.identity))}
            passed = self.last("check.finished", tree=trees, result="pass", reused=None, narrowed_by=None, **same)
            dropped = self.last("check.dropped", check=event.check)
            if not any(answer and answer.is_after(failure) for answer in (passed, dropped)):
                yield failure

    def later_failures_under_covers(self, state: RunState, verdict: Sighting) -> Iterator[Objection]:
        """Other files may differ and the covered ones still be the same, so any failure in that worktree counts."""
        member = verdict.member
        for entry in state.checks.values():
            if not (entry.check.covers and entry.outcome and entry.execution and entry.execution.identity):
                continue
            wanted: Mapping[str, object] = {"identity": entry.execution.identity, "result": "fail"}
            later = member.log.by_kind("check.finished", workspace=member.workspace.id, body=wanted, run=Not(state.run))
            record = member.log.get(later.last())
            if record and record.seq > entry.outcome.seq:
                yield _objection_for(Sighting(member, record), verdict)

    def _quarantines(self, trees: Trees) -> Iterator[Objection]:
        standing: dict[str | None, Sighting] = {}
        for each in self.find("tree.quarantined", "tree.released", tree=trees):
            if each.record.kind == "tree.quarantined":
                standing[each.record.run] = each
            else:
                standing.pop(each.record.run, None)
        for run, each in standing.items():
            yield Objection(kind="quarantine", run=run or "", seq=each.record.seq, is_later=True)


def _objection_for(failure: Sighting, verdict: Sighting) -> Objection:
    record, event = failure.record, failure.record.event
    assert isinstance(event, CheckFinished) and record.run is not None
    then = state_of(failure.member.log, record.run, record.seq)
    entry = then.checks.get(event.check)
    origin: Origin = "other"
    is_a_job = then.is_task or bool(then.started and then.started.keyed)
    if entry and entry.ad_hoc and not is_a_job:
        origin = "command"
    elif entry and not is_a_job and then.contract_path == failure.member.workspace.project_file:
        origin = "project"
    return Objection(
        kind="failure",
        run=record.run,
        seq=record.seq,
        is_later=failure.is_after(verdict),
        what=label(entry) if entry else event.check,
        check=event.check,
        identity=event.identity,
        origin=origin,
    )
