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
    project = read_project(workspace.project_file) if workspace else None
    if source is None:
        return project, workspace.project_file if workspace and project else None
    from ..core.contract.parse import build_contract, read_contract

    if isinstance(source, Mapping):
        return with_project(build_contract(source), project), None
    path = os.path.realpath(source)
    if workspace and path == os.path.realpath(workspace.project_file) and project:
        return project, workspace.project_file
    if (contract := read_contract(source)) == NO_CONTRACT:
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
    return contract_path.removeprefix(_FROM_COMMIT) if contract_path and is_from_commit(contract_path) else None


def stand_ins(log: Log) -> StandIns:
    return _STAND_INS.get(log) or _STAND_INS.setdefault(log, StandIns(log.redactor))


def as_stored(log: Log, contract: Contract | None) -> Contract:
    """The contract as the log would give it back, which is without its secrets."""
    return stand_ins(log).contract(contract or NO_CONTRACT)


def real_text(log: Log, workspace: Workspace | None, contract_path: str | None, stored: Text) -> Text | None:
    """What was really written where the log has a stand-in. None if neither this process nor a contract has it now."""
    if not isinstance(stored, str | tuple) or REDACTED not in "".join(stored):
        return stored
    originals, commit = stand_ins(log).originals, commit_of(contract_path)
    for path in () if stored in originals else (contract_path, workspace and workspace.project_file):
        with suppress(BadInput):
            if workspace and commit and path == contract_path:
                as_stored(log, load_from_commit(workspace, commit)[0])
            elif path:
                as_stored(log, read_project(path))
    return cast("Text | None", originals.get(stored))


def note_audit_terms(log: Log, session: str, project: Contract) -> None:
    """A session has no contract, so what its project tells the audit is recorded with it, whenever that differs."""
    terms, place = as_stored(log, Contract(audit=project.audit, claim=project.claim)), private_workspace(session)
    last = log.latest(["audit.configured"], place)
    if terms != (last.event.contract if last and isinstance(last.event, AuditConfigured) else Contract()):
        log.append([Draft(AuditConfigured(contract=terms), session, place)])
