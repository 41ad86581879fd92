"""A PASS as an in-toto statement that can be held to a commit. It has no prompts, arguments or output."""

import os
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ..base import ssh
from ..base.errors import BadInput, Refused
from ..base.phrases import moment
from ..checks.adhoc import shell_text
from ..checks.trials.files import read_version
from ..core.contract.parse import require_patterns
from ..core.events import BaseCompared, CheckFinished, Tally
from ..core.paths import matches, report_of
from ..core.rules.evidence import is_deferred, recheck_us
from ..core.rules.state import CheckState, RunState
from ..runs import present_standing
from ..runs.history import state_of
from ..store.contents import state_of as state_of_content
from ..store.key import is_keyed
from ..store.log import Log
from ..workspace import commits, git
from ..workspace.locate import Workspace
from ..workspace.scan import artifacts_at
from ..workspace.snapshot import tree_digest
from . import checkpoints
from .checkpoints import Checkpoint, signature_problem

_PURPOSE = "receipt"
_PAYLOAD_TYPE = "application/vnd.in-toto+json"


class Proof(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    id: str
    result: str
    command: str | None = None
    tally: Tally | None = None
    judged_by: str | None = None
    recheck_at: str | None = None


class AgainstBase(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """The files were also compared with this commit's tests."""

    base: str
    result: str
    accepted_by: str | None = None
    statements_run: int | None = None
    statements_never_run: int | None = None
    files_not_measured: int | None = None
    breaks_noticed: int | None = None
    breaks_unnoticed: int | None = None
    new_tests_proving_nothing: int | None = None


class Predicate(Struct, frozen=True, kw_only=True, rename="camel"):
    run: str
    verdict: Literal["pass"]
    verdict_seq: int
    checks: tuple[Proof, ...]
    folder: str  # The workspace, within its repository.
    excluded: tuple[str, ...]  # Patterns of paths that the verdict is not about.
    as_of: Checkpoint
    against: AgainstBase | None = None


class Subject(Struct, frozen=True):
    name: str
    digest: dict[str, str]


class Statement(Struct, frozen=True, kw_only=True):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: tuple[Subject]
    predicate_type: Literal["urn:runcard:receipt:v1"] = field(name="predicateType")
    predicate: Predicate


class EnvelopeSignature(Struct, frozen=True):
    sig: bytes


class Envelope(Struct, frozen=True, rename="camel"):
    """DSSE, with OpenSSH signatures. Other tools may add theirs, and one good one is enough."""

    payload_type: str
    payload: bytes
    signatures: tuple[EnvelopeSignature, ...]


def _signed_bytes(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(_PAYLOAD_TYPE), _PAYLOAD_TYPE.encode(), len(payload), payload)


def _digest(artifacts: dict[str, str], excluded: tuple[str, ...]) -> str:
    chosen = ((p, s) for p, s in artifacts.items() if commits.could_be_committed(p, s) and not matches(excluded, p))
    return tree_digest(dict(chosen)).removeprefix("sha256:")


def issue(log: Log, workspace: Workspace, revision: str | None, key_file: str | None) -> bytes:
    """For the PASS that holds now. It names a commit if `revision`, or else HEAD, holds exactly the tested files."""
    answer = present_standing.passed(log, workspace, revision)
    if not answer or answer.run is None or answer.verdict_seq is None:
        raise Refused("PASS needs evidence", "there is nothing to give a receipt for.", answer.reason)
    if revision is None and git.ask(workspace.root, "rev-parse", "--verify", "--quiet", "HEAD"):
        revision = "HEAD" if present_standing.passed(log, workspace, "HEAD") else None
    commit = commits.resolve(workspace, revision) if revision else None
    state = state_of(log, answer.run)
    # A commit's own form of an output was the tested one, or `passed` would have said no.
    written = [(*(() if commit else entry.check.outputs), *report_of(entry.check)) for entry in state.checks.values()]
    excluded = (*state.contract.ignore, *(pattern for patterns in written for pattern in patterns))
    root, seq = os.fsencode(workspace.root), answer.verdict_seq
    files = commits.artifacts_in(root, commit.encode()) if commit else _plain_states(log, workspace, seq)
    folder = (git.ask(workspace.root, "rev-parse", "--show-prefix") or b"").decode(errors="replace").strip("/\n") or "."
    statement = Statement(
        type="https://in-toto.io/Statement/v1",
        subject=(Subject(folder, {"sha256": _digest(files, excluded), **({"gitCommit": commit} if commit else {})}),),
        predicate_type="urn:runcard:receipt:v1",
        predicate=Predicate(
            run=answer.run,
            verdict="pass",
            verdict_seq=answer.verdict_seq,
            folder=folder,
            excluded=excluded,
            checks=tuple(_proof(state, entry) for entry in state.checks.values()),
            as_of=checkpoints.take(log),
            against=_against(state),
        ),
    )
    payload = msgspec.json.format(msgspec.json.encode(statement))
    if key_file:
        signature = EnvelopeSignature(ssh.sign(_signed_bytes(payload), key_file, _PURPOSE).encode())
        payload = msgspec.json.format(msgspec.json.encode(Envelope(_PAYLOAD_TYPE, payload, (signature,))))
    return payload + b"\n"


def _plain_states(log: Log, workspace: Workspace, seq: int) -> dict[str, str]:
    """A receipt is checked without the key. The PASS still holds, so each keyed file is on disk as it was."""
    states = artifacts_at(log, workspace.id, seq)
    for path, state in states.items():
        version = read_version(workspace.root, path) if is_keyed(state) else None
        if version and state_of_content(log, version.kind, version.data) == state:
            states[path] = version.state
    return states


def _against(state: RunState) -> AgainstBase | None:
    if last := state.comparison:
        against = AgainstBase(base=last.event.base, result=last.event.result, accepted_by=state.accepted_by)
        return _with_what_ran(against, state.measured)
    base = state.verdict.event.compared if state.verdict else None
    return AgainstBase(base=base, result="clear") if base else None


def _with_what_ran(against: AgainstBase, measured: BaseCompared | None) -> AgainstBase:
    """Only counts, since a receipt holds no code."""
    if measured is None or measured.lines is None:
        return against
    against = replace(
        against,
        statements_run=sum(len(each.ran) for each in measured.lines),
        statements_never_run=sum(len(each.never_ran) for each in measured.lines),
        files_not_measured=sum(1 for each in measured.lines if each.why),
        new_tests_proving_nothing=len(measured.new_tests.prove_nothing) if measured.new_tests else None,
    )
    if measured.mutants is None:
        return against
    noticed = sum(each.noticed for each in measured.mutants)
    return replace(against, breaks_noticed=noticed, breaks_unnoticed=len(measured.mutants) - noticed)


def _proof(state: RunState, entry: CheckState) -> Proof:
    if entry.outcome is None or (is_deferred(state, entry) and entry.current != "pass"):
        accepted_by = entry.deferral.accepted_by if entry.deferral else None
        return Proof(id=entry.check.id, result="deferred", judged_by=accepted_by)
    if isinstance(event := entry.outcome.event, CheckFinished):
        return Proof(id=entry.check.id, result=entry.result, command=shell_text(entry.command or ""), tally=event.tally)
    due = moment(due_us) if (due_us := recheck_us(entry)) else None
    return Proof(id=entry.check.id, result=entry.result, judged_by=entry.outcome.actor.name, recheck_at=due)


class Held(Struct, frozen=True, kw_only=True):
    problem: str | None
    signer: str | None
    commit: str
    predicate: Predicate


def hold_to_commit(
    text: str, name: str, workspace: Workspace, revision: str, keys: tuple[str, ...] | None, now_us: int
) -> Held:
    """By content, so a rebase or a squash that keeps the files keeps the receipt. It needs no ledger."""
    payload, signatures = text.encode(), list[str | None]()
    try:
        if "payloadType" in msgspec.json.decode(payload, type=dict):
            envelope = msgspec.json.decode(payload, type=Envelope)
            payload, signatures = envelope.payload, [each.sig.decode(errors="replace") for each in envelope.signatures]
        statement = msgspec.json.decode(payload, type=Statement)
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{name} is not a ledger, a bundle or a receipt ({error}). For a checkpoint, use --against."
        ) from None
    predicate, commit = statement.predicate, commits.resolve(workspace, revision)
    require_patterns(predicate.excluded)
    tried = [signature_problem(_signed_bytes(payload), each, _PURPOSE, keys) for each in signatures or [None]]
    problem, signer = min(tried, key=lambda each: each[0] is not None)
    tree = f"{commit}:{'' if predicate.folder == '.' else predicate.folder}".encode(errors="replace")
    held = commits.artifacts_in(git.top_of(os.fsencode(workspace.root)) or b".", tree)
    if problem is None and _digest(held, predicate.excluded) != statement.subject[0].digest.get("sha256"):
        problem = f"{revision} does not hold the files that passed"
    if problem is None and (due := [p for p in predicate.checks if p.recheck_at and p.recheck_at <= moment(now_us)]):
        problem = f"the check {due[0].id} was due for a recheck at {due[0].recheck_at}"
    return Held(problem=problem, signer=signer, commit=commit, predicate=predicate)
