"""The secret with which digests are keyed, so that a short text cannot be guessed from its digest.

It is kept beside the ledger, and never in it or in an export. A repository's worktrees share one, where they can.
"""

import os
from contextlib import suppress

from ..base.files import read_small

SUFFIX = ".key"
_BYTES = 32


def load_key(ledger_path: str, shared_folder: str | None) -> bytes:
    """It is made if there is none. One that cannot be kept lasts for this process, and then matches no digest."""
    own = ledger_path + SUFFIX
    if key := read_small(own):
        return key
    key = os.urandom(_BYTES)
    if shared_folder:
        with suppress(OSError):
            os.mkdir(shared_folder, 0o700)
        key = _kept_at(os.path.join(shared_folder, "key"), key)
    return _kept_at(own, key)


def _kept_at(path: str, key: bytes) -> bytes:
    """What the file then holds. Of two processes that arrive together, the first decides."""
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.swp")  # A scan passes over such a name.
    with suppress(OSError):
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(key)
            file.flush()
            os.fsync(file)
        try:
            os.link(partial, path)
        except FileExistsError:
            pass
        except OSError:  # Its file system has no links.
            os.rename(partial, path)
    with suppress(OSError):
        os.unlink(partial)
    return read_small(path) or key
