"""What SQLite's and the system's errors mean for a ledger, and what to do about each."""

from __future__ import annotations

import os
import sqlite3

from ..base.errors import BadInput, LedgerError, ReadOnlyLedger, StorageError


def not_a_ledger(path: str) -> LedgerError:
    return BadInput(f"{path} is not a runcard ledger. Name another file with --ledger or RUNCARD_LEDGER.")


def explained(error: sqlite3.Error | OSError, path: str, is_writable: bool) -> LedgerError:
    name = getattr(error, "sqlite_errorname", "")
    cause = error.strerror if isinstance(error, OSError) else str(error)
    if name == "SQLITE_NOTADB":
        return not_a_ledger(path)
    if isinstance(error, PermissionError) and not os.access(path, os.R_OK) and _is_there(path):
        return StorageError(f"{path} is private to another user. Ask them for `runcard export --backup`.")
    if name.startswith("SQLITE_READONLY") or isinstance(error, PermissionError) or not is_writable:
        return ReadOnlyLedger(
            f"Cannot write to {path} ({cause}), so nothing was recorded. "
            "Make it and its folder writable, or name another ledger with --ledger."
        )
    if name.startswith("SQLITE_BUSY"):
        return StorageError(f"Another program has {path} locked. Close it, then try again.")
    if name.startswith("SQLITE_CORRUPT") or "no such" in str(error):
        return StorageError(f"{path} is damaged ({cause}). Restore it from a backup, or move it aside.")
    return StorageError(
        f"Cannot use {path} ({cause}), so nothing was recorded. "
        "Check that its disk has free space and that its folder can be written, then try again."
    )


def _is_there(path: str) -> bool:
    """As far as can be told: a folder that cannot be entered is taken to hold it."""
    folder = os.path.dirname(path)
    return os.path.exists(path) or (os.path.isdir(folder) and not os.access(folder, os.X_OK))
