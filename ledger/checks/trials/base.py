"""The files of a git revision or of a recorded moment, where they differ from today's."""

from contextlib import suppress

from msgspec import Struct

from ...base.errors import BadInput
from ...core.contract.model import Contract
from ...core.contract.parse import parse_contract
from ...store import contents
from ...store.log import Log
from ...workspace import commits
from ...workspace.locate import PROJECT_FILE, Workspace
from ...workspace.scan import artifacts_at
from .files import Files, Version


class BaseFiles(Struct, frozen=True):
    files: Files
    lost: dict[str, str]  # The paths that cannot be had as they were, each with why.

    @property
    def contract(self) -> Contract | None:
        """Its runcard.toml, if that differs from today's and can be read."""
        version = self.files.get(PROJECT_FILE)
        if version is None:
            return None
        with suppress(BadInput):
            return parse_contract(version.data, PROJECT_FILE)
        return None


_WHY_LOST = {
    "redacted": "it was stored with secrets redacted",
    "erased": "it was erased from the ledger",
    "missing": "it was not kept, being too large or no regular file",
}


def files_of_moment(log: Log, workspace: Workspace, seq: int, today: dict[str, str]) -> BaseFiles:
    then = artifacts_at(log, workspace.id, seq)
    base = BaseFiles({}, {})
    for path in sorted({path for path, _ in then.items() ^ today.items()}):
        state = then.get(path)
        if (state or today[path]).startswith("rules:"):
            continue
        if path.startswith(("../", "/")):
            base.lost[path] = "it lies outside the workspace"
        elif state is None:
            base.files[path] = None
        elif (kept := contents.fetch(log, state)).state == "whole":
            base.files[path] = Version(state.partition(":")[0], kept.data or b"")
        else:
            base.lost[path] = _WHY_LOST[kept.state]
    return base


def files_of_commit(workspace: Workspace, commit: str, today: dict[str, str]) -> BaseFiles:
    states = commits.differences(workspace, commit, today)
    found = commits.checked_out(workspace.root, commit, [path for path, state in states.items() if state])
    base = BaseFiles({}, {})
    for path, state in states.items():
        if state is None:
            base.files[path] = None
        elif path in found:
            base.files[path] = Version(state.partition(":")[0], found[path])
        else:
            base.lost[path] = "git cannot check it out from what is on this machine"
    return base
