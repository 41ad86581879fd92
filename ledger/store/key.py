"""The secret with which digests are keyed.

Its law: whatever is permanent, and is worked out from text that is redacted or can be erased, is keyed. So no guess at
that text can be tested without the key. It is kept beside the ledger, and never in it or in an export. A repository's
worktrees share one, where they can.
"""

import hmac
import os
from contextlib import suppress
from functools import cached_property

from ..base.errors import BadInput
from ..base.files import read_small

SUFFIX = ".key"
VARIABLE = "RUNCARD_KEY"
_SHORTEST = 32
_KEYED = b"keyed".hex()  # It begins the keyed digest of a file, which otherwise looks like any SHA-256.


class Key:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret

    @cached_property
    def id(self) -> str:
        """It tells one key from another."""
        return self.digest("id")[:8]

    def digest(self, plain: str) -> str:
        return hmac.digest(self.secret, plain.encode(errors="surrogatepass"), "sha256").hex()

    def in_place_of(self, plain_digest: str) -> str:
        """As long as that digest, and marked as keyed."""
        return (_KEYED + self.digest(plain_digest))[: len(plain_digest)]


def is_keyed(digest_or_state: str) -> bool:
    return digest_or_state.rpartition(":")[2].startswith(_KEYED)


def load_key(ledger_path: str, shared_folder: str | None) -> Key:
    """It is made if there is none. One that cannot be kept lasts for this process, and then matches no digest."""
    if given := os.environ.get(VARIABLE, "").strip():
        if len(given) < _SHORTEST:
            raise BadInput(f"{VARIABLE} is too short to be safe. Make one with `openssl rand -hex 32`.")
        return Key(os.fsencode(given))
    own = ledger_path + SUFFIX
    if secret := read_small(own).strip():
        return Key(secret)
    secret = os.urandom(_SHORTEST).hex().encode()
    if shared_folder:
        with suppress(OSError):
            os.mkdir(shared_folder, 0o700)
        secret = _kept_at(os.path.join(shared_folder, "key"), secret)
    return Key(_kept_at(own, secret))


def _kept_at(path: str, secret: bytes) -> bytes:
    """What the file then holds. Of two processes that arrive together, the first decides."""
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.{os.urandom(4).hex()}.swp")  # A scan passes over such a name.
    with suppress(OSError):
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(secret)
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
    return read_small(path).strip() or secret
