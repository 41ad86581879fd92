"""Turns an event into a permanent body and an erasable text, and back."""

import os
import zlib
from collections.abc import Callable, Container
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..core.events import KINDS, RUNTIME, Actor, Event, RunStarted, UnknownEvent
from . import chain
from .redaction import Redactor

MAX_TEXT_BYTES = 256 << 20
_WORTH_COMPRESSING_BYTES = 400
# The permanent fields that people write freely. The others are names, numbers and paths, which are identities.
_WRITTEN = frozenset(("contract", "labels", "why", "stop_reason", "model", "task"))
# For each kind: its tag, whether it is critical, its erasable fields set to None, and whether people write its body.
_SHAPES = {
    kind: (tag, int(kind.CRITICAL), dict.fromkeys(kind.ERASABLE), not _WRITTEN.isdisjoint(kind.__struct_fields__))
    for tag, kind in KINDS.items()
}


class Draft(Struct, gc=False):
    """An event on its way into the log."""

    event: Event
    run: str | None = None
    workspace: str | None = None
    actor: Actor = RUNTIME
    key: str | None = None
    occurred_us: int | None = None


class Sealed(Struct, gc=False):
    """A draft with everything done that needs no lock: redacted, encoded, hashed and compressed."""

    draft: Draft
    kind: str
    critical: int
    body: str
    body_digest: bytes
    text: bytes | None = None
    salt: bytes | None = None
    text_digest: bytes | None = None


def describe(value: object) -> object:
    """A JSON stand-in for an object that has no JSON form."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    dump = getattr(value, "model_dump", None)  # Tools often take and return Pydantic models.
    return dump() if callable(dump) else repr(value)


_encoder = msgspec.json.Encoder(enc_hook=describe, decimal_format="string")


def encode(value: object) -> bytes:
    try:
        return _encoder.encode(value)
    except (UnicodeEncodeError, TypeError):  # A lone surrogate, or a key that JSON cannot have.
        return _encoder.encode(_mended(value))


def _mended(value: object) -> object:
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {_mended(str(name)): _mended(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_mended(item) for item in value]
    if isinstance(value, Struct):
        return _mended(msgspec.to_builtins(value, enc_hook=describe))
    return value


def _redacted(encoded: bytes, redactor: Redactor, only: Container[str] | None = None) -> bytes:
    plain = _loads(encoded)
    clean = {name: redactor.value(value) if only is None or name in only else value for name, value in plain.items()}
    return encoded if clean == plain else encode(clean)


def holds_a_secret(event: Event, redactor: Redactor) -> bool:
    encoded = encode(event)
    return redactor.suspects(encoded) and _redacted(encoded, redactor) != encoded


def seal(draft: Draft, redactor: Redactor) -> Sealed:
    event = draft.event
    tag, critical, blanks, has_writing = _SHAPES[type(event)]
    free = {}
    for name in blanks:
        if (value := getattr(event, name)) is not None:
            free[name] = value
    try:
        body = encode(replace(event, **blanks) if free else event)
        if has_writing and redactor.suspects(body):
            body = _permanent(replace(event, **blanks), redactor)
        if not free or (redactor.erased_until_us and _was_erased(draft, redactor)):
            return Sealed(draft, tag, critical, body.decode(), sha256(body).digest())
        if redactor.suspects(text := encode(free)):
            text = _redacted(text, redactor)
    except RecursionError:
        raise BadInput(f"A {tag} event is nested too deeply, or holds itself. Record plainer data.") from None
    salt = os.urandom(16)
    if isinstance(event, RunStarted) and (event.key is not None or event.subject is not None):
        salt += name_digest(event.key) + name_digest(event.subject, salt)
    packed = text if len(text) < _WORTH_COMPRESSING_BYTES else _compressed(tag, text)
    digest = chain.text_digest(salt, text)
    return Sealed(draft, tag, critical, body.decode(), sha256(body).digest(), packed, salt, digest)


def name_digest(name: str | None, salt: bytes = b"") -> bytes:
    """Finds a run by its key or subject. In the text's salt, no redaction changes it, and it goes with the text."""
    return sha256(salt + ascii(name).encode()).digest()[:16]


def _permanent(event: Event, redactor: Redactor) -> bytes:
    if contract := getattr(event, "contract", None):
        from .standins import StandIns

        event = replace(event, contract=StandIns(redactor).contract(contract))
    return _redacted(encode(event), redactor.for_permanent_text(), _WRITTEN - {"contract"})


def _was_erased(draft: Draft, redactor: Redactor) -> bool:
    """It belongs to a stretch of its run whose text has been erased, and is only now being imported."""
    until_us = redactor.erased_until_us.get(draft.run)
    return until_us is not None and (draft.occurred_us or 0) < until_us


def _compressed(tag: str, text: bytes) -> bytes:
    if len(text) > MAX_TEXT_BYTES:
        raise BadInput(f"A {tag} event holds over {MAX_TEXT_BYTES >> 20} MB of text. Record a part of it.")
    # For a short text, clearing zlib's usual tables takes longer than using them.
    packer = zlib.compressobj(1, memLevel=4) if len(text) < 8192 else zlib.compressobj(2)
    return packer.compress(text) + packer.flush()


def unpack(text: bytes) -> bytes:
    return text if text[:1] == b"{" else zlib.decompressobj().decompress(text, MAX_TEXT_BYTES)


def _loads(data: str | bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.ValidationError:  # An integer or a float beyond 64 bits.
        import json

        return json.loads(data)


def _unknown(body: str | bytes) -> Event:
    try:
        fields = _loads(body)
    except (ValueError, TypeError, RecursionError):
        fields = None
    return UnknownEvent(fields=fields if isinstance(fields, dict) else {"unreadable": repr(body)})


class _Decoders(dict[str, Callable[[str | bytes], Event]]):
    def __missing__(self, kind: str) -> Callable[[str | bytes], Event]:
        self[kind] = msgspec.json.Decoder(KINDS[kind]).decode if kind in KINDS else _unknown
        return self[kind]


DECODERS = _Decoders()


def joined(body: str, text: bytes | None) -> str | bytes:
    """The body and the text as one JSON object."""
    try:
        return body if text is None else body.encode()[:-1] + b"," + unpack(text)[1:]
    except (zlib.error, TypeError, AttributeError):  # Damaged text reads as erased; `verify` names it.
        return body


def decode(kind: str, body: str, text: bytes | None = None) -> Event:
    """Never fails: what this version cannot read comes back whole, as an UnknownEvent."""
    whole = joined(body, text)
    try:
        return DECODERS[kind](whole)
    except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError):
        return _unknown(whole) if text is None else decode(kind, body)


def fields(body: str, text: bytes | None) -> dict[str, Any]:
    """Every stored field, including those that this version does not know."""
    event = _unknown(joined(body, text))
    assert isinstance(event, UnknownEvent)
    return event.fields
