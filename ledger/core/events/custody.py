"""Events about the record itself."""

from typing import ClassVar

from msgspec import Struct

from .base import Event

WHOLE_LEDGER = "*"  # In place of a workspace.


class OwnerSigned(Event, frozen=True, kw_only=True, tag="owner.signed"):
    """The owner's signature over the events that come straight after it, tied to the history up to `after`."""

    CRITICAL: ClassVar = True

    after: int
    covers: tuple[str, ...]  # The SHA-256 of each event's body.
    signature: str


class Tombstone(Struct, frozen=True):
    """Enough to know an erased text again, without keeping it."""

    length: int
    offset: int
    anchor: str  # One or two of its characters, found at `offset`, so that not every position need be hashed.
    salt: str
    digest: str
    key: str | None = None  # The id of the key that masks the anchor and keys the digest.


class TextErased(Event, frozen=True, kw_only=True, tag="text.erased"):
    ERASABLE: ClassVar = ("reason",)

    texts: tuple[tuple[int, int], ...] = ()  # Ranges of seqs, ends included.
    contents: tuple[str, ...] = ()
    tombstone: Tombstone | None = None
    # For these runs, a step from before `until_us` that is imported later is stored without its text.
    runs: tuple[str, ...] = ()
    until_us: int | None = None
    by_subject: bool = False  # Their subject is gone, so the next erasure of any subject takes what they have gained.
    reason: str | None = None


class KeyRetired(Event, frozen=True, kw_only=True, tag="key.retired"):
    """A run's key was erased. The event's workspace is a keyed digest of it."""

    of_run: str


class RunCopied(Event, frozen=True, kw_only=True, tag="run.copied"):
    """Where the events before this one came from. What they say holds as of that ledger's event `as_of`."""

    ERASABLE: ClassVar = ("source",)

    ledger: str
    original: str  # The run's id there.
    as_of: int
    head: str
    source: str | None = None


class EvidencePushed(Event, frozen=True, kw_only=True, tag="evidence.pushed"):
    """Evidence about these runs went to a git remote. An erasure that touches one of them takes it back."""

    remote: str  # Its name, and never its URL.
    ref: str
    runs: tuple[str, ...]
    with_text: bool = False


class EvidenceWithdrawn(Event, frozen=True, kw_only=True, tag="evidence.withdrawn"):
    remote: str
    ref: str
