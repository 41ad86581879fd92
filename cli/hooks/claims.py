"""A client may send one payload both to the user's hook and to the project's. The first to claim it acts.

Their settings cannot decide that, since a flag or a lack of trust can keep the client from loading one of them.
"""

import os
import time
from contextlib import suppress
from hashlib import sha256
from typing import Literal

from runcard.ledger.base.files import read_small, state_folder

Claimant = Literal["user", "project"]

_LIFETIME_S = 300  # Longer than a client waits for a hook.


def folder_of(client: str) -> str:
    """It exists once the client has a hook in the user's settings. Until then there is nothing to claim."""
    return os.path.join(state_folder(), "claims", client)


def is_won(client: str, claimant: Claimant, work: bytes) -> bool:
    """A claim stays with its first claimant, so that each of two identical payloads is also handled once."""
    folder = folder_of(client)
    claim = os.path.join(folder, sha256(work).hexdigest())
    draft = f"{claim}.{os.getpid()}"
    try:
        if claimant == "user":
            os.makedirs(folder, 0o700, exist_ok=True)
        with open(draft, "wb") as file:
            file.write(claimant.encode())
        os.link(draft, claim)  # The claim appears whole, or the link fails.
    except FileExistsError:
        return read_small(claim) in (claimant.encode(), b"")
    except OSError:  # To act twice is safer than not to act.
        return True
    finally:
        with suppress(OSError):
            os.unlink(draft)
    return True


def remove_old(client: str) -> None:
    oldest_kept = time.time() - _LIFETIME_S
    with suppress(OSError), os.scandir(folder_of(client)) as claims:
        for claim in claims:
            if claim.stat().st_mtime < oldest_kept:
                os.unlink(claim)
