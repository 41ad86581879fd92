"""Reads what a client sends to a hook, as far as it can be read."""

import os
import re
from typing import Any, BinaryIO

import msgspec

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.text import decode_text, parse_json, storable
from runcard.ledger.clients import load_client
from runcard.ledger.clients.protocol import Payload

MAX_PAYLOAD_BYTES = 16 << 20  # Redacting and recording a payload can take many times its size in memory.
_EDGE_BYTES = 64 << 10
_BYTE_ORDER_MARK = "\ufeff"
_SHORT_TEXT_FIELD = r'"(\w{1,40})"\s*:\s*("(?:[^"\\]|\\.){0,1000}")'


class Received(msgspec.Struct, kw_only=True):
    client: str  # The one that sent it. Some clients also run another client's hooks.
    fields: dict[str, Any]
    payload: Payload | None = None
    error: Exception | None = None  # Why it could not be read. A payload beside an error is incomplete.

    @property
    def may_be_a_call(self) -> bool:
        """Other events must not be denied: a client may then drop the prompt or the result, or never stop."""
        if self.payload:
            return self.payload.stage == "before"
        event = str(self.fields.get("hook_event_name"))
        return load_client(self.client).hooks().events.get(event, "before") == "before"

    @property
    def named_folder(self) -> str | None:
        """Where the session started, if the client names that in the environment."""
        variable = load_client(self.client).hooks().project_variable
        if variable and os.path.isdir(os.environ.get(variable, "")):
            return os.environ[variable]
        return None

    @property
    def agent_folder(self) -> str:
        """Where the agent is now."""
        if self.payload and os.path.isdir(self.payload.cwd):
            return self.payload.cwd
        return self.named_folder or "."

    @property
    def start_folder(self) -> str:
        return self.named_folder or self.agent_folder


def read_payload(stream: BinaryIO) -> bytes:
    """Of a payload that is too large, only the start and the end. All of it is read, so that the client can finish."""
    start = stream.read(MAX_PAYLOAD_BYTES)
    if len(start) < MAX_PAYLOAD_BYTES:
        return start
    end = b""
    while chunk := stream.read(_EDGE_BYTES):
        end = end[-_EDGE_BYTES:] + chunk
    return start + end


def receive(hook_client: str, raw: bytes) -> Received:
    """It never raises, since the hook must answer whatever it was sent."""
    received = Received(client=hook_client, fields={})
    try:
        received.fields = _decode(raw)
    except Exception as error:
        received.error = error
        received.fields = _salvage(raw)
    try:
        sender = load_client(hook_client).hooks().sender(received.fields)
        received.client = sender or hook_client
        received.payload = load_client(received.client).hooks().payload(received.client, received.fields)
    except Exception as error:
        received.error = received.error or error
    return received


def _decode(raw: bytes) -> dict[str, Any]:
    """The strict parser goes first, since it loads faster."""
    if len(raw) > MAX_PAYLOAD_BYTES:
        raise BadInput(f"The hook's input is over {MAX_PAYLOAD_BYTES >> 20} MB. Send less at a time.")
    try:
        fields = storable(msgspec.json.decode(raw))
    except (ValueError, RecursionError):
        text = decode_text(raw).lstrip(_BYTE_ORDER_MARK)  # On Windows, each pipe on the way may add one.
        fields = parse_json(text)
    if not isinstance(fields, dict):
        raise BadInput("The hook's input is not a JSON object.")
    return fields


def _salvage(raw: bytes) -> dict[str, Any]:
    """The short texts at both ends of a payload that cannot be decoded. They often name its session and its event."""
    values: dict[str, set[str]] = {}
    for edge in (raw[:_EDGE_BYTES], raw[-_EDGE_BYTES:]):
        for name, quoted in re.findall(_SHORT_TEXT_FIELD, decode_text(edge)):
            values.setdefault(name, set()).add(quoted)
    fields = {}
    for name, found in values.items():
        if len(found) == 1:  # Otherwise one is a tool's argument of the same name, and there is no telling which.
            fields[name] = parse_json(found.pop())
    return fields
