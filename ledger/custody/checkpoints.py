"""A statement of a ledger's identity, length and head, to keep where the ledger's writers cannot reach."""

import os
import re

import msgspec
from msgspec import Struct

from ..base import ssh
from ..base.errors import BadInput
from ..base.files import MAX_SMALL_FILE_BYTES
from ..base.text import decode_text
from ..store.log import Log
from ..store.verify import Fault

_PURPOSE = "checkpoint"
_TEXT = re.compile(
    r"\s*runcard checkpoint 1\s+ledger (\w+)\s+events (\d{1,18})\s+head sha256:(\w+)\s*(-----BEGIN SSH SIG.*)?", re.S
)


class Checkpoint(Struct, frozen=True, omit_defaults=True):
    ledger: str
    events: int
    head: str
    signature: str | None = None

    @property
    def statement(self) -> str:
        return f"runcard checkpoint 1\nledger {self.ledger}\nevents {self.events}\nhead sha256:{self.head}\n"

    def __str__(self) -> str:
        return (self.statement + (f"\n{self.signature}" if self.signature else "")).rstrip("\n")


def require_ledger(log: Log) -> str:
    """Its id. One that is not there would otherwise look empty, and so clean."""
    if (ledger := log.ledger_id()) is None:
        raise BadInput(f"There is no ledger at {log.database.path} yet. Record something first, or use --ledger.")
    return ledger


def take(log: Log, key_file: str | None = None, events: int | None = None) -> Checkpoint:
    ledger = require_ledger(log)
    events = log.head() if events is None else events
    made = Checkpoint(ledger, events, (log.hash_at(events) or b"").hex())
    signature = ssh.sign(made.statement.encode(), key_file, _PURPOSE) if key_file else None
    return msgspec.structs.replace(made, signature=signature)


def read_text(path: str | os.PathLike[str]) -> str:
    """As editors, mail and PowerShell save it."""
    with open(path, "rb") as file:
        return decode_text(file.read(MAX_SMALL_FILE_BYTES))


def parse(text: str, name: str) -> Checkpoint:
    if found := _TEXT.fullmatch(text):
        return Checkpoint(found[1], int(found[2]), found[3], found[4] and found[4].rstrip() + "\n")
    try:
        return msgspec.json.decode(text, type=Checkpoint)
    except (ValueError, RecursionError):
        raise BadInput(f"{name} is not a checkpoint. Give a file that `runcard checkpoint` printed.") from None


def trusted_keys(path: str | None) -> tuple[str, ...] | None:
    if path is None:
        return None
    if keys := ssh.public_keys(path) or ssh.public_keys(read_text(path)):
        return tuple(keys)
    raise BadInput(f"{path} holds no SSH public key. Give a .pub file, or a file of allowed signers.")


def signature_problem(
    data: bytes, signature: str | None, purpose: str, keys: tuple[str, ...] | None
) -> tuple[str | None, str | None]:
    """What is wrong with a signature, if anything, and who made it."""
    if signature is None and keys:
        return "it is not signed", None
    if signature is None:
        return None, None
    if signer := ssh.signer_of(data, signature, purpose, keys):
        return None, signer
    if keys:
        return "its signature is not good, or is by another key", None
    return "its signature is not good", None


def check_signature(checkpoint: Checkpoint, keys: tuple[str, ...] | None) -> tuple[str | None, str | None]:
    return signature_problem(checkpoint.statement.encode(errors="replace"), checkpoint.signature, _PURPOSE, keys)


def fault_against(log: Log, checkpoint: Checkpoint) -> Fault | None:
    """A ledger may have grown since. It may not have shrunk, or have another past."""
    own, events = log.ledger_id(), checkpoint.events
    if own != checkpoint.ledger:
        return Fault(1, f"the checkpoint is of ledger {checkpoint.ledger}, and this is {own or 'no ledger'}")
    if (head := log.head()) < events:
        return Fault(head + 1, f"the log ends at #{head}, but had reached #{events}: it was cut or rolled back")
    found = log.hash_at(events) if events >= 0 else None
    if not isinstance(found, bytes) or found.hex() != checkpoint.head:
        return Fault(events, "the history up to it is not the checkpoint's: it was rewritten there or earlier")
    return None
