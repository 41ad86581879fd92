"""Where a run's contract comes from: a file, a mapping, the project, or a commit."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast
from weakref import WeakKeyDictionary

from ..base.errors import BadInput
from ..base.ids import private_workspace
from ..core.contract.model import Contract
from ..core.contract.project import read_project, with_project
from ..core.events import AuditConfigured
from ..core.matching import REDACTED
from ..core.rules.state import NO_CONTRACT
from ..store.codec import Draft
from ..store.log import Log
from ..store.standins import StandIns, Text
from ..workspace.locate import PROJECT_FILE, Workspace

ContractSource = str | os.PathLike[str] | Mapping[str, Any] | None
_FROM_COMMIT = "git:"
_STAND_INS: WeakKeyDictionary[Log, StandIns] = WeakKeyDictionary()


def load(source: ContractSource, workspace: Workspace | None) -> tuple[Contract | None, str | None]:
    """A contract with the project's checks added, and where it came from. By default it is the project's own."""
    project, project_path = None, None
    if workspace and (project := read_project(workspace.project_file)):
        project_path = workspace.project_file
    if source is None:
        return project, project_path
    from ..core.contract.parse import build_contract, read_contract

    if isinstance(source, Mapping):
        return with_project(build_contract(source), project), None
    path = os.path.realpath(source)
    if project_path and path == os.path.realpath(project_path):
        return project, project_path
    contract = read_contract(source)
    if contract == NO_CONTRACT:
        raise BadInput(f"{source} is empty, so it would require nothing. Draft one with `runcard init --task`.")
    return with_project(contract, project), path


def load_from_commit(workspace: Workspace, revision: str) -> tuple[Contract, str]:
    from ..core.contract.parse import parse_contract
    from ..workspace import commits

    commit = commits.resolve(workspace, revision)
    if (data := commits.file_at(workspace, commit, PROJECT_FILE)) is None:
        raise BadInput(f"{revision} has no {PROJECT_FILE}. Commit one there, or leave out --contract-from.")
    return parse_contract(data, f"{revision}:{PROJECT_FILE}"), _FROM_COMMIT + commit


def is_from_commit(contract_path: str | None) -> bool:
    return contract_path is not None and contract_path.startswith(_FROM_COMMIT)


def commit_of(contract_path: str | None) -> str | None:
    if contract_path is None or not is_from_commit(contract_path):
        return None
    return contract_path.removeprefix(_FROM_COMMIT)


def stand_ins(log: Log) -> StandIns:
    if log not in _STAND_INS:
        _STAND_INS.setdefault(log, StandIns(log.redactor))
    return _STAND_INS[log]


def as_stored(log: Log, contract: Contract | None) -> Contract:
    """The contract as the log would give it back, which is without its secrets."""
    return stand_ins(log).contract(contract or NO_CONTRACT)


def real_text(log: Log, workspace: Workspace | None, contract_path: str | None, stored: Text) -> Text | None:
    """What was really written where the log has a stand-in. None if neither this process nor a contract has it now."""
    if not isinstance(stored, str | tuple) or REDACTED not in "".join(stored):
        return stored
    originals = stand_ins(log).originals
    if stored not in originals:
        _read_contracts_again(log, workspace, contract_path)
    return cast("Text | None", originals.get(stored))


def _read_contracts_again(log: Log, workspace: Workspace | None, contract_path: str | None) -> None:
    """Redacting a contract teaches `stand_ins` the original behind each of its stand-ins."""
    commit = commit_of(contract_path)
    with suppress(BadInput):
        if workspace and commit:
            as_stored(log, load_from_commit(workspace, commit)[0])
        elif contract_path:
            as_stored(log, read_project(contract_path))
    if workspace:
        with suppress(BadInput):
            as_stored(log, read_project(workspace.project_file))


def note_audit_terms(log: Log, session: str, project: Contract) -> None:
    """A session has no contract, so what its project tells the audit is recorded with it, whenever that differs."""
    terms = as_stored(log, Contract(audit=project.audit, claim=project.claim))
    place = private_workspace(session)
    last = log.latest(["audit.configured"], place)
    recorded: Contract | None = Contract()
    if last and isinstance(last.event, AuditConfigured):
        recorded = last.event.contract
    if terms != recorded:
        log.append([Draft(AuditConfigured(contract=terms), session, place)])
