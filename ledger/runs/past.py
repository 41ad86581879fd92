"""Evidence by its bytes, from any worktree and any time: `passed --for`, and earlier passes for `--reuse`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.phrases import SHORT_ID
from ..core.contract.model import Contract
from ..core.contract.parse import parse_contract
from ..core.contract.project import read_project
from ..core.events import RUNTIME, BaseCompared, CheckFinished, Event, Recorded, VerdictGiven
from ..core.paths import matches, outputs_of, report_of
from ..core.rules.evolve import fold
from ..core.rules.passed import Answer
from ..core.rules.state import CheckState, RunState
from ..store import verify
from ..store.log import Log
from ..workspace import commits, git, git_trees
from ..workspace.locate import PROJECT_FILE, Workspace
from ..workspace.repository import Member, members
from . import standing
from .actors import authenticated
from .journal import Decide, Journal


class Sighting(Struct, frozen=True):
    """An event about some files, and the worktree in whose ledger it is."""

    member: Member
    record: Recorded


def _left_out(project: Contract | None) -> tuple[str, ...]:
    """What may differ between the tested files and a commit of them."""
    return (*project.ignore, *(path for check in project.check for path in report_of(check))) if project else ()


def git_name(journal: Journal) -> tuple[str | None, str | None]:
    """Git's name for the files, if they have one, and the tree that it is the name of."""
    workspace = journal.workspace
    if workspace is None or git.top_of(os.fsencode(workspace.root)) is None:
        return None, None
    before, checks = journal.scan(), [entry.check for entry in journal.state().checks.values()]
    with suppress(BadInput):
        if before and not journal.blind_spots(before):
            left_out, files = _left_out(read_project(workspace.project_file)), before.snapshot.artifacts()
            outputs = tuple(pattern for check in checks for pattern in outputs_of(check))
            name = git_trees.tree_of_files(workspace, files, left_out, lambda path: matches(outputs, path))
            journal.scan()  # A file that changed meanwhile shows here, and the name is then not used.
            return name, before.tree
    return None, None


def naming_the_files(journal: Journal, decide: Decide) -> Decide:
    """Has the verdict carry git's name for its files. A PASS carries it only if it speaks for a commit of them."""
    take_on_holds(journal)
    name, tree = git_name(journal)
    is_whole = bool(name) and _speaks_for(journal, name or "")

    def named(state: RunState, now_us: int) -> list[Event]:
        def is_named(event: Event) -> bool:
            return isinstance(event, VerdictGiven) and state.tree == tree and (is_whole or event.value != "pass")

        return [replace(event, git_tree=name) if is_named(event) else event for event in decide(state, now_us)]

    return named


def _speaks_for(journal: Journal, name: str) -> bool:
    """It is on the project's checks, none has since failed elsewhere, and it leaves out nothing that failed."""
    log, workspace, state = journal.log, journal.workspace, journal.state()
    if workspace is None or standing.project_checks_lacking(log, workspace, state):
        return False
    if any(has_failed_since(journal, entry) for entry in state.checks.values()):
        return False
    is_sparse, is_ad_hoc = git.is_sparse(workspace.root), not state.contract.check
    if not (is_sparse or is_ad_hoc):
        return True
    with members(log, workspace) as repository:
        said = _latest(repository, {name}).get(name)
    event = said.record.event if said else None
    failed = event.check if isinstance(event, CheckFinished) else getattr(event, "discrepancy", None)
    if said is None or failed is None:
        return True
    is_answered = not is_ad_hoc or said.record.run == journal.run or failed in state.checks
    return is_answered and (not is_sparse or getattr(event, "tree", None) == state.tree)


def take_on_holds(journal: Journal) -> None:
    """A hold is about files. Neither a new run nor another worktree is a way round it."""
    state, workspace = journal.state(), journal.workspace
    if workspace is None or state.closed or state.barring or state.candidate in state.acceptances:
        return
    records, same = list[Recorded](), {"tree": state.candidate}
    with members(journal.log, workspace) as repository:
        for member in repository:
            found = member.log.by_kind("base.compared", "change.accepted", workspace=member.workspace.id, body=same)
            records += authenticated(member.log, found.records())
    if held := fold(RunState(run="", tree=state.candidate), sorted(records, key=attrgetter("recorded_us"))).barring:
        journal.record([held.event], RUNTIME)


def passed_for(log: Log, workspace: Workspace, revision: str) -> Answer:
    commit = commits.resolve(workspace, revision)
    with members(log, workspace) as repository:
        said = answers_for(repository, [commit], in_full=True)[commit]
    if said.holds == "unknown" and said.verdict_seq is None and (now := standing.passed(log, workspace, revision)):
        return now  # Its files have no name in git, or it was given before verdicts carried one.
    return replace(said, reason=f"{revision}: {said.reason}")


def answers_for(repository: Sequence[Member], asked: list[str], *, in_full: bool = False) -> dict[str, Answer]:
    """For each commit. With `in_full`, the events after a PASS are verified too, and not only those it rests on."""
    names = _names_of(repository[0].workspace, asked)
    latest = _latest(repository, set(names.values()))
    return {commit: _answer(latest.get(names.get(commit, "")), repository[0], in_full) for commit in asked}


def _latest(repository: Sequence[Member], names: set[str]) -> dict[str, Sighting]:
    latest: dict[str, Sighting] = {}
    for member in repository:
        for name, record in _last_words(member, names).items():
            if name not in latest or latest[name].record.recorded_us < record.recorded_us:
                latest[name] = Sighting(member, record)
    return latest


def _names_of(workspace: Workspace, asked: list[str]) -> dict[str, str]:
    trees = commits.objects(workspace, [f"{commit}:./" for commit in asked])
    projects = commits.objects(workspace, [f"{commit}:./{PROJECT_FILE}" for commit in asked])
    left_out: dict[str | None, tuple[str, ...]] = {}
    for blob, data in commits.contents(workspace, filter(None, projects)).items():
        with suppress(BadInput):
            left_out[blob] = _left_out(parse_contract(data, PROJECT_FILE))
    names = (
        git_trees.tree_of_commit(workspace, commit, patterns) if (patterns := left_out.get(project)) else tree
        for commit, tree, project in zip(asked, trees, projects, strict=True)
    )
    return {commit: name for commit, name in zip(asked, names, strict=True) if name}


def _last_words(member: Member, names: set[str]) -> dict[str, Recorded]:
    """For each of these sets of files, its last full PASS or whatever came after to speak against it."""
    log, place = member.log, member.workspace.id
    found = log.by_kind("verdict.given", "base.compared", workspace=place, body={"git_tree": names}).records()
    copied = set(log.by_kind("run.copied").distinct("run"))
    naming = [(r, r.event) for r in found if isinstance(r.event, VerdictGiven | BaseCompared) and r.run not in copied]
    if not naming:
        return {}
    named, first = {event.tree: event.git_tree or "" for _, event in naming}, naming[0][0].seq - 1
    verdicts = [(record, event) for record, event in naming if isinstance(event, VerdictGiven)]
    words = [(r, e.tree) for r, e in verdicts if e.value in ("revise", "fail") or (e.value == "pass" and not e.partial)]
    for kind, result in (("check.finished", "fail"), ("base.compared", "held")):
        against = log.by_kind(kind, workspace=place, after=first, body={"tree": set(named), "result": result})
        words += [(record, getattr(record.event, "tree", None)) for record in against.records()]
    last = {named[tree]: record for record, tree in sorted(words, key=lambda word: word[0].seq)}
    marks = log.by_kind("tree.quarantined", "tree.released", workspace=place, body={"tree": set(named)}).records()
    marked = {named[getattr(record.event, "tree", None)]: record for record in marks}
    return last | {name: record for name, record in marked.items() if record.kind == "tree.quarantined"}


def _answer(said: Sighting | None, here: Member, in_full: bool) -> Answer:
    if said is None:
        reason = "no full PASS was given on exactly these files. Check them out alone, and run `runcard check`."
        return Answer(holds="unknown", reason=reason)
    record, log, event = said.record, said.member.log, said.record.event
    where = f"#{record.seq}" + ("" if said.member is here else f" of run {(record.run or '')[:SHORT_ID]}")
    facts = Answer(holds="no", reason="", run=record.run, verdict_seq=record.seq)
    if isinstance(event, BaseCompared):
        return replace(facts, holds="unknown", reason=f"these files were held at {where} for changing the tests.")
    if isinstance(event, CheckFinished):
        return replace(facts, verdict_seq=None, reason=f"{event.check} failed on these files at {where}.")
    if not isinstance(event, VerdictGiven):
        return replace(facts, verdict_seq=None, reason=f"these files were put in quarantine at {where}.")
    if event.value != "pass":
        return replace(facts, reason=f"these files were judged {event.value.upper()} at {where}.")
    fault = verify.first_fault(log, sorted({*event.evidence.values(), record.seq}))
    if fault := fault or (standing.fault_after(log, record.seq) if in_full else None):
        return replace(facts, reason=f"event #{fault.seq} cannot be trusted: {fault.problem}. Run `runcard verify`.")
    reason = f"exactly these files got a PASS at {where}."
    return replace(facts, holds="yes", checks=tuple(event.evidence), reason=reason)


def _last_execution(log: Log, workspace: Workspace, identity: str, tree: str | None) -> tuple[Recorded | None, bool]:
    """Of a check on these bytes, in any run of any worktree; and whether it can be relied on."""
    wanted, found = {"identity": identity, "tree": tree, "result": ("pass", "fail"), "reused": None}, []
    with members(log, workspace) as repository:
        for member in repository:
            executions = member.log.by_kind("check.finished", workspace=member.workspace.id, body=wanted)
            if record := member.log.get(executions.last()):
                is_own = not member.log.by_kind("run.copied", run=record.run).first()
                found.append((record, is_own and not verify.first_fault(member.log, [record.seq])))
    return max(found, key=lambda each: each[0].recorded_us, default=(None, False))


def earlier_pass(log: Log, workspace: Workspace, identity: str, tree: str) -> Recorded | None:
    record, is_sound = _last_execution(log, workspace, identity, tree)
    return record if record and is_sound and getattr(record.event, "result", None) == "pass" else None


def has_failed_since(journal: Journal, entry: CheckState) -> bool:
    """The check passed here, and then failed on the same bytes in some worktree."""
    own = entry.outcome.event if entry.outcome else None
    if not (journal.workspace and isinstance(own, CheckFinished) and own.result == "pass" and own.identity):
        return False
    record, _ = _last_execution(journal.log, journal.workspace, own.identity, own.tree)
    return record is not None and getattr(record.event, "result", None) == "fail"
