"""How runs are named."""

import os
from hashlib import sha256

HOOKED = "hooked"  # The key of the event that ties a session to a real workspace.


def new_id() -> str:
    return os.urandom(8).hex()


def derived_id(*parts: str) -> str:
    """The same for every process that knows the same key or session, so that none has to ask."""
    return sha256(ascii(parts).encode()).hexdigest()[:16]


def private_workspace(run: str) -> str:
    """Where the artifacts go of a run that has no files here: a transcript's edits, or named things elsewhere."""
    return f"run:{run}"


def copied_workspace(run: str) -> str:
    """Where the files of another ledger's run go. The same path on another machine is not this workspace."""
    return f"copy:{run}"
