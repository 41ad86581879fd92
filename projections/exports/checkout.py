"""Writes a workspace's files as they were at an event."""

import os
from pathlib import Path

from msgspec import Struct

from runcard.ledger.base import system
from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.ids import private_workspace
from runcard.ledger.base.phrases import SHORT_ID
from runcard.ledger.runs.journal import Journal
from runcard.ledger.store import contents
from runcard.ledger.store.log import Log
from runcard.ledger.workspace.locate import path_bytes
from runcard.ledger.workspace.scan import artifacts_at

from ..moment import At, seq_at
from ..run_view import RunView


class Checkout(Struct, kw_only=True):
    folder: str
    as_of: int
    written: list[str] = []
    redacted: list[str] = []  # Written, but with secrets taken out.
    erased: list[str] = []
    missing: list[str] = []  # Too large to have been kept, or not a regular file.
    outside: list[str] = []  # Included from beyond the workspace, or a link that leads there.

    def inexact(self) -> list[tuple[list[str], str]]:
        """The files that are not as they were, with why."""
        reasons = (
            (self.redacted, "written with secrets redacted"),
            (self.erased, "erased from the ledger"),
            (self.missing, "not kept, being too large or no regular file"),
            (self.outside, "outside the workspace, or a link that leads there"),
        )
        return [(paths, why) for paths, why in reasons if paths]


def checkout(journal: Journal, folder: str | os.PathLike[str], at: At = None) -> Checkout:
    """The files of a run's workspace at an event; by default, as the run left them."""
    log = journal.log
    name = journal.run[:SHORT_ID]
    workspace = journal.state().workspace or ""
    if workspace == private_workspace(journal.run):
        raise BadInput(
            f"Run {name} has no workspace, so no files were kept: a transcript has only its edits. "
            f"`runcard log {name} --kind action.taken --json` shows those."
        )
    seq = RunView(log, journal.run).last_work if at is None else seq_at(log, at)
    if log.latest(["artifact.changed"], workspace, until=seq) is None:
        raise BadInput(f"No file had been seen in that workspace by #{seq}. `runcard log {name}` shows later events.")
    return write_files(log, workspace, seq, folder)


def write_files(log: Log, workspace: str, seq: int, folder: str | os.PathLike[str]) -> Checkout:
    """The folder must be new or empty. Nothing is written through a link, so nothing can land outside it."""
    target = Path(folder)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise BadInput(f"{target} is not an empty folder. Name a new one, so that nothing is overwritten.")
    target.mkdir(parents=True, exist_ok=True)
    done = Checkout(folder=str(target.absolute()), as_of=seq)
    for path, state in sorted(artifacts_at(log, workspace, seq).items()):
        kind = state.partition(":")[0]
        parts = path_bytes(path).split(b"/")
        if kind == "rules":
            continue
        content = contents.fetch(log, state)
        if any(part.lower() == b".git" or not system.is_plain_name(part) for part in parts):
            done.outside.append(path)
        elif content.data is None and content.state == "erased":
            done.erased.append(path)
        elif content.data is None:
            done.missing.append(path)
        elif kind == "link" and _leads_out(parts, content.data):
            done.outside.append(path)
        elif _write(os.path.realpath(target), parts, kind, content.data):
            done.written.append(path)
            if content.state == "redacted":
                done.redacted.append(path)
        else:
            done.missing.append(path)
    _remove_escapes(Path(os.path.realpath(target)), done)
    return done


def _remove_escapes(root: Path, done: Checkout) -> None:
    """Links that each stay inside can lead out together, as `a -> .` and `b -> a/..` do."""
    escapes = {}
    for path in done.written:
        link = root / os.fsdecode(path_bytes(path))
        if link.is_symlink() and not Path(os.path.realpath(link)).is_relative_to(root):
            escapes[path] = link
    # All are found before any is removed, since removing one changes where the others lead.
    for path, link in escapes.items():
        link.unlink()
        done.written.remove(path)
        done.outside.append(path)


def _leads_out(parts: list[bytes], target: bytes) -> bool:
    joined = os.path.normpath(os.path.join(*parts[:-1], target))
    return os.path.isabs(joined) or system.slashed(joined).split(b"/")[0] == b".."


def _write(root: str, parts: list[bytes], kind: str, data: bytes) -> bool:
    path = os.fsencode(root)
    try:
        for part in parts[:-1]:
            path = os.path.join(path, part)
            if os.path.islink(path):
                return False
            if not os.path.lexists(path):
                os.mkdir(path)
        path = os.path.join(path, parts[-1])
        if kind == "link":
            return system.make_link(data, path)
        mode = 0o777 if kind == "exec" else 0o666
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
    except (FileExistsError, FileNotFoundError, NotADirectoryError, ValueError):
        return False  # Its name is taken, as on a file system that ignores case.
    return True
