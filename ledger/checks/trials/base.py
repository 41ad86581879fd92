"""The files of a git revision or of a recorded moment, where they differ from today's."""

from contextlib import suppress

from msgspec import Struct, msgpack

from ...base.errors import BadInput
from ...core.contract.model import Contract
from ...core.contract.parse import parse_contract
from ...store import contents
from ...store.log import Log
from ...store.memo import Memo
from ...workspace import commits
from ...workspace.locate import PROJECT_FILE, Workspace
from ...workspace.scan import artifacts_at
from .files import Files, Version


class BaseFiles(Struct, frozen=True):
    files: Files  # Only those that differ from today's. None stands for one that the base does not have.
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


_WORTH_REMEMBERING = 500  # Files.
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
            base.files[path] = Version(state.partition(":")[0], kept.data or b"", state)
        else:
            base.lost[path] = _WHY_LOST[kept.state]
    return base


def files_of_commit(log: Log, workspace: Workspace, commit: str, today: dict[str, str]) -> BaseFiles:
    states = _differences(log, workspace, commit, today)
    found = commits.checked_out(workspace.root, commit, [path for path, state in states.items() if state])
    base = BaseFiles({}, {})
    for path, state in states.items():
        if state is None:
            base.files[path] = None
        elif path in found:
            kind = state.partition(":")[0]
            base.files[path] = Version(kind, found[path], contents.state_of(log, kind, found[path]))
        else:
            base.lost[path] = "git cannot check it out from what is on this machine"
    return base


def _differences(log: Log, workspace: Workspace, commit: str, today: dict[str, str]) -> dict[str, str | None]:
    """Every check asks this, so in a large project each of the base's files is read only once."""
    if len(today) < _WORTH_REMEMBERING:
        return commits.differences(log, workspace, commit, today)
    memo = Memo(log, ("ledger/workspace",))
    known = msgpack.decode(memo.get("blob digests") or b"\x80", type=commits.BlobDigests)
    if len(known) > 2 * len(today):
        known.clear()
    had = len(known)
    found = commits.differences(log, workspace, commit, today, known)
    if len(known) > had:
        memo.put("blob digests", msgpack.encode(known))
        memo.save()
    return found
