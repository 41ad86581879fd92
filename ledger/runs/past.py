"""Evidence by its bytes, from any worktree and any time: `passed --for`, and earlier passes for `--reuse`."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.phrases import SHORT_ID
from ..core.contract.model import Contract
from ..core.contract.parse import parse_contract
from ..core.contract.project import read_project
from ..core.events import BaseCompared, CheckFinished, Event, Recorded, VerdictGiven
from ..core.paths import matches, outputs_of, report_of
from ..core.rules.passed import Answer
from ..core.rules.state import RunState
from ..store import verify
from ..store.log import Log
from ..workspace import commits, git, git_trees
from ..workspace.locate import PROJECT_FILE, Workspace
from ..workspace.repository import Member, members
from . import standing
from .journal import Decide, Journal


class Sighting(Struct, frozen=True):
    """An event about some files, and the worktree in whose ledger it is."""

    member: Member
    record: Recorded


def _left_out(project: Contract | None) -> tuple[str, ...]:
    """What may differ between the tested files and a commit of them."""
    return (*project.ignore, *(path for check in project.check for path in report_of(check))) if project else ()


def naming_the_files(journal: Journal, decide: Decide) -> Decide:
    """Has the verdict carry git's name for its files. A PASS carries it only if it is on the project's checks."""
    workspace = journal.workspace
    if workspace is None or git.top_of(workspace.root.encode(errors="surrogateescape")) is None:
        return decide
    before, checks = journal.scan(), [entry.check for entry in journal.state().checks.values()]
    if before is None or journal.blind_spots(before):
        return decide
    try:
        left_out = _left_out(read_project(workspace.project_file))
        is_whole = not standing.project_checks_lacking(journal.log, workspace, journal.state())
    except BadInput:
        return decide
    outputs = tuple(pattern for check in checks for pattern in outputs_of(check))
    name = git_trees.tree_of_files(workspace, before.snapshot.artifacts(), left_out, lambda p: matches(outputs, p))
    journal.scan()  # A file that changed meanwhile shows here, and the name is then not used.

    def named(state: RunState, now_us: int) -> list[Event]:
        def is_named(event: Event) -> bool:
            return isinstance(event, VerdictGiven) and state.tree == before.tree and (is_whole or event.value != "pass")

        return [replace(event, git_tree=name) if is_named(event) else event for event in decide(state, now_us)]

    return named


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
    latest: dict[str, Sighting] = {}
    for member in repository:
        for name, record in _last_words(member, set(names.values())).items():
            if name not in latest or latest[name].record.recorded_us < record.recorded_us:
                latest[name] = Sighting(member, record)
    return {commit: _answer(latest.get(names.get(commit, "")), repository[0], in_full) for commit in asked}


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
    found = log.by_kind("verdict.given", workspace=place, body={"git_tree": names}).records()
    copied = set(log.by_kind("run.copied").distinct("run"))
    verdicts = [(r, r.event) for r in found if isinstance(r.event, VerdictGiven) and r.run not in copied]
    if not verdicts:
        return {}
    named, first = {event.tree: event.git_tree or "" for _, event in verdicts}, verdicts[0][0].seq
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


def earlier_pass(log: Log, workspace: Workspace, identity: str, tree: str) -> Sighting | None:
    """The last execution of a check on these bytes, in any run of any worktree, if it passed."""
    wanted = {"identity": identity, "tree": tree, "result": ("pass", "fail"), "reused": None}
    with members(log, workspace) as repository:
        found = []
        for member in repository:
            executions = member.log.by_kind("check.finished", workspace=member.workspace.id, body=wanted)
            if record := member.log.get(executions.last()):
                is_own = not member.log.by_kind("run.copied", run=record.run).first()
                found.append((Sighting(member, record), is_own and not verify.first_fault(member.log, [record.seq])))
    said, is_sound = max(found, key=lambda each: each[0].record.recorded_us, default=(None, False))
    return said if said and is_sound and getattr(said.record.event, "result", None) == "pass" else None
