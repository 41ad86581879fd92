"""Some runs of a ledger, in a file that verifies anywhere.

It has every link of the chain from the runs' start to the head. Other runs' events appear only as headers and digests,
which is enough to show that no change in the workspace has been left out.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import IO, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from ..base.errors import BadInput, LedgerError
from ..core.contract.model import Contract
from ..core.contract.parse import require_readable_patterns
from ..core.events import KINDS, WHOLE_LEDGER, AuditConfigured, CheckAdded, ContractAdopted, RunStarted
from ..runs.history import opening_of
from ..store import chain, codec, raw
from ..store.contents import kept_by
from ..store.database import Database
from ..store.log import Log
from ..store.redaction import Redactor
from ..store.verify import Fault, stored_fault
from . import checkpoints
from .checkpoints import Checkpoint

MAGIC = b'{"type":"runcard-bundle"'
MAX_LINE_BYTES = codec.MAX_TEXT_BYTES * 2
_SHARED_KINDS = ("workspace.opened", "artifact.changed", "inputs.changed", "tree.quarantined", "tree.released")
_VOUCHING_KINDS = ("run.started", "contract.adopted", "owner.signed")

Integer = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Seq = Annotated[int, Meta(ge=1, le=2**62)]
Digest = Annotated[bytes, Meta(min_length=32, max_length=32)]


class Manifest(Struct, frozen=True, kw_only=True, tag="runcard-bundle"):
    version: Literal[1]
    runs: Annotated[tuple[str, ...], Meta(min_length=1)]
    first: Seq
    previous: Digest  # The hash of the event before `first`.
    checkpoint: Checkpoint


class Link(Struct, frozen=True, omit_defaults=True, tag="event"):
    """An event, with either its `body` or only that body's digest."""

    header: tuple[Seq, str | None, str | None, str, str, str, Integer | None, Integer, Integer, str | None]
    text_digest: Digest | None = None
    body_digest: Digest | None = None
    body: str | None = None
    salt: bytes | None = None
    text: str | None = None


class File(Struct, frozen=True, omit_defaults=True, tag="file"):
    digest: Digest
    redacted: Digest | None = None
    data: bytes | None = None  # zlib-compressed; absent if it was erased.


class Altered(LedgerError):
    """A bundle or a ledger that is well formed, and is not what it says."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return f"Event #{self.fault.seq} cannot be trusted: {self.fault.problem}. Get a new copy from its source."


class Opened(Struct, frozen=True):
    log: Log
    runs: tuple[str, ...]
    checkpoint: Checkpoint


def _bears_on(row: chain.Stored, runs: Container[str], workspaces: Container[str]) -> bool:
    is_shared = row.kind in _SHARED_KINDS or (bool(row.critical) and row.kind not in KINDS)
    is_here = row.workspace is None or row.workspace in workspaces
    return row.run in runs or row.workspace == WHOLE_LEDGER or (is_shared and is_here)


def _workspaces_of(log: Log, runs: Iterable[str]) -> set[str]:
    return {workspace for run in runs for workspace in log.find(run=run).distinct("workspace")}


def write(log: Log, runs: list[str], out: IO[bytes], key_file: str | None = None) -> Checkpoint:
    workspaces = _workspaces_of(log, runs)
    starts = [log.find(workspace=workspace).first() for workspace in workspaces]
    first = min([*starts, *(opening.seq for run in runs if (opening := opening_of(log, run)))])
    previous, checkpoint = log.hash_at(first - 1) or b"", checkpoints.take(log, key_file)
    manifest = Manifest(version=1, runs=tuple(runs), first=first, previous=previous, checkpoint=checkpoint)
    for line in _contents(log, manifest, workspaces):
        out.write(msgspec.json.encode(line) + b"\n")
    return checkpoint


def _contents(log: Log, manifest: Manifest, workspaces: set[str]) -> Iterator[Manifest | Link | File]:
    yield manifest
    runs, files = set(manifest.runs), dict[str, None]()
    releasers = {record.run for workspace in workspaces for record in log.of_kind("tree.released", workspace)}
    for row in log.stored(manifest.first, manifest.checkpoint.events, text=True):
        if not (_bears_on(row, runs, workspaces) or (row.run in releasers and row.kind in _VOUCHING_KINDS)):
            yield Link(row.header, row.text_digest, body_digest=chain.body_digest(row.body))
            continue
        text = codec.unpack(row.packed_text).decode() if row.packed_text and row.run in runs else None
        yield Link(row.header, row.text_digest, body=row.body, salt=row.salt if text else None, text=text)
        files |= dict.fromkeys(kept_by(codec.decode(row.kind, row.body)))
    for digest in map(bytes.fromhex, files):
        if stored := raw.content(log, digest):
            yield File(digest, *stored)


def is_bundle(start: bytes) -> bool:
    return start.removeprefix(b"\xef\xbb\xbf").startswith(MAGIC)


@contextmanager
def opened(file: IO[bytes], name: str) -> Iterator[Opened]:
    """The bundle as a temporary ledger, in which each event keeps its seq. Raises Altered unless all of it holds."""
    lines = _lines(file, name)
    if not isinstance(manifest := next(lines, None), Manifest):
        raise BadInput(f"{name} is not a runcard bundle. Make one with `runcard export`.")
    with TemporaryDirectory(prefix="runcard-") as folder:
        log = Log(Database(f"{folder}/ledger.db", "normal"), Redactor())
        try:
            with log.database:
                raw.restore_id(log, manifest.checkpoint.ledger)
                withheld = _load(log, manifest, lines)
            if fault := _incompleteness(log, manifest, withheld):
                raise Altered(fault)
            require_readable(log)
            yield Opened(log, manifest.runs, manifest.checkpoint)
        finally:
            log.database.close()


def require_readable(log: Log) -> None:
    """Anyone can compute a chain, so good hashes do not show that runcard wrote the terms that the rules will apply."""
    for record in log.find(kind=("run.started", "contract.adopted", "check.added", "audit.configured")).records():
        name = f"Event #{record.seq} there"
        match record.event:
            case RunStarted(contract=Contract() as terms) | ContractAdopted(contract=Contract() as terms):
                require_readable_patterns(terms, name)
            case AuditConfigured(contract=terms):
                require_readable_patterns(terms, name)
            case CheckAdded(check=check):
                require_readable_patterns(Contract(check=(check,)), name)


def _lines(file: IO[bytes], name: str) -> Iterator[Manifest | Link | File]:
    decode = msgspec.json.Decoder(Manifest | Link | File).decode
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
        try:
            if line.strip():
                yield decode(line.removeprefix(b"\xef\xbb\xbf"))
        except (ValueError, RecursionError) as error:
            place = f"Line {number} of {name}"
            raise BadInput(f"{place} is not part of a bundle that this version reads ({error}).") from None


def _load(log: Log, manifest: Manifest, lines: Iterator[Manifest | Link | File]) -> set[int]:
    previous, expected, withheld = manifest.previous, manifest.first, set()
    if expected == 1 and previous != chain.genesis(manifest.checkpoint.ledger):
        raise Altered(Fault(1, "the chain does not begin at this ledger's identity"))
    with log.database:
        for line in lines:
            if isinstance(line, File):
                raw.restore_content(log, line.digest, line.redacted, line.data)
                continue
            if not isinstance(line, Link) or line.header[0] != expected:
                raise Altered(Fault(expected, "it is missing"))
            digest = (line.body_digest or b"") if line.body is None else chain.body_digest(line.body)
            previous = chain.link(previous, line.header, digest, line.text_digest)
            row = (*line.header[:9], line.body or "{}", line.header[9], line.text_digest, previous)
            raw.restore_event(log, row, line.salt, line.text)
            withheld.update([expected] if line.body is None else [])
            expected += 1
    stated = manifest.checkpoint
    if expected <= stated.events:
        raise Altered(Fault(expected, "it is missing"))
    if (expected - 1, previous.hex()) != (stated.events, stated.head):
        raise Altered(Fault(expected - 1, "it or an earlier event was altered"))
    return withheld


def _incompleteness(log: Log, manifest: Manifest, withheld: set[int]) -> Fault | None:
    runs = set(manifest.runs)
    for run in runs:
        opening = opening_of(log, run)
        if opening is None or opening.kind not in ("run.started", "session.opened"):
            return Fault(opening.seq if opening else manifest.first, f"run {run} does not begin in this bundle")
    workspaces = _workspaces_of(log, runs)
    for row in log.stored(manifest.first, manifest.checkpoint.events):
        if row.seq in withheld and _bears_on(row, runs, workspaces):
            return Fault(row.seq, "it bears on these runs, and was left out")
    return stored_fault(log, runs)
