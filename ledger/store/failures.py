"""What SQLite's and the system's errors mean for a ledger, and what to do about each."""

import os
import sqlite3

from ..base.errors import BadInput, LedgerError, ReadOnlyLedger, StorageError
from .replica import Replica

StorageFailure = sqlite3.Error | OSError | UnicodeDecodeError


def not_a_ledger(path: str) -> LedgerError:
    return BadInput(f"{path} is not a runcard ledger. Name another file with --ledger or RUNCARD_LEDGER.")


def damaged(path: str, cause: str, replica: Replica | None) -> LedgerError:
    remedy = "Restore it from a backup, or move it aside."
    if replica and os.path.exists(replica.path):
        remedy = f"Move it aside, and the next command restores it from its replica, {replica.path}."
    return StorageError(f"{path} is damaged ({cause}). {remedy}")


def replaced(path: str, aside: str) -> LedgerError:
    return StorageError(
        f"{path} was replaced by a ledger with other history while in use, so nothing more was recorded. "
        f"The earlier history is kept as {aside}. Run the command again."
    )


def not_restored(path: str, loss: str, origin: str, error: StorageFailure) -> LedgerError:
    return StorageError(
        f"{path} {loss}, and cannot be restored from {origin} ({cause_of(error)}), so nothing was recorded. "
        "Check that its folder can be written and that its disk has space, or delete the replica to start afresh."
    )


def cause_of(error: BaseException) -> str:
    """In SQLite's or the system's own words."""
    if isinstance(error, LedgerError) and error.__cause__:
        return cause_of(error.__cause__)
    if isinstance(error, UnicodeDecodeError):
        return error.object[:200].decode(errors="backslashreplace")
    return getattr(error, "strerror", None) or str(error)


def explained(error: StorageFailure, path: str, is_writable: bool, replica: Replica | None) -> LedgerError:
    name, cause = getattr(error, "sqlite_errorname", ""), cause_of(error)
    if name.startswith("SQLITE_CORRUPT") or isinstance(error, UnicodeDecodeError):
        return damaged(path, cause, replica)
    if name.startswith("SQLITE_ERROR"):  # An altered schema and a faulty statement look alike.
        remedy = "Run `runcard doctor`. If it finds the ledger sound, this is a bug in runcard."
        return StorageError(f"SQLite refused a statement on {path} ({cause}). {remedy}")
    if name == "SQLITE_NOTADB":
        return damaged(path, cause, replica) if replica else not_a_ledger(path)
    if isinstance(error, PermissionError) and not os.access(path, os.R_OK) and _is_there(path):
        return StorageError(f"{path} is private to another user. Ask them for `runcard export --backup`.")
    if name.startswith("SQLITE_READONLY") or isinstance(error, PermissionError) or not is_writable:
        return ReadOnlyLedger(
            f"Cannot write to {path} ({cause}), so nothing was recorded. "
            "Make it and its folder writable, or name another ledger with --ledger."
        )
    if name.startswith("SQLITE_BUSY"):
        return StorageError(f"Another program has {path} locked. Close it, then try again.")
    return StorageError(
        f"Cannot use {path} ({cause}), so nothing was recorded. "
        "Check that its disk has free space and that its folder can be written, then try again."
    )


def _is_there(path: str) -> bool:
    """As far as can be told: a folder that cannot be entered is taken to hold it."""
    folder = os.path.dirname(path)
    return os.path.exists(path) or (os.path.isdir(folder) and not os.access(folder, os.X_OK))
