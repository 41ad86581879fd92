"""Sets aside what differs between any two runs: where the project lies, temporary names, fresh ids and the clock."""

import re
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from .fields import DEEPEST
from .sides import ComparedRun

# Arguments that name a request or its moment. An `order_id` or a `departure` names what the call is about.
_INCIDENTAL = re.compile(
    r"(?:request|trace|span|correlation|call|tool_?call|tool_?use|session|shell|bash)_?id|idempotency_?key|nonce"
    r"|timestamp|(?:created|updated|sent|requested)_?at",
    re.IGNORECASE,
)
_is_incidental = lru_cache(1024)(_INCIDENTAL.fullmatch)
_TEMPORARY = re.compile(
    r"(?<![\w./-])(?:/private)?(?:/var/folders/[\w+-]+/[\w+-]+/T|/var/tmp|/tmp)/(?:pytest-of-[\w.-]+/)?[\w.-]+"
    r"|[A-Za-z]:\\Users\\[^\\]+\\AppData\\Local\\Temp\\[\w.-]+"
)
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(?:Z|[+-]\d\d:?\d\d)?")
_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?(?:m?s|seconds?)\b")
_NOW_US = 300_000_000  # A time this close to the call's own was read from the clock, not chosen by the agent.


class Mask:
    def __init__(self, side: ComparedRun, other: ComparedRun) -> None:
        self._own = side
        self._other = other
        self._root = (side.root or "").rstrip("/\\")
        self._within = re.compile(rf"(?<![\w./-]){re.escape(self._root)}(?:[/\\](?=[\w.])|(?![\w.-]))")

    def value(self, value: Any, now_us: int | None, depth: int = 0) -> Any:
        if isinstance(value, str):
            return self.text(value, now_us)
        if isinstance(value, dict) and depth < DEEPEST:
            masked = {}
            for name, item in value.items():
                if _is_incidental(name):
                    masked[name] = "<ignored>"
                else:
                    masked[name] = self.value(item, now_us, depth + 1)
            return masked
        if isinstance(value, list | tuple) and depth < DEEPEST:
            return [self.value(item, now_us, depth + 1) for item in value]
        return value

    def text(self, text: str, now_us: int | None = None) -> str:
        text = self.relative(text)
        if "/tmp/" in text or "/var/" in text or "\\Temp\\" in text:
            text = _TEMPORARY.sub("<tmp>", text)
        if text.count("-") >= 2:
            text = _UUID.sub(lambda found: "<id>" if self._is_fresh(found) else found[0], text)
            text = _TIME.sub(lambda found: "<time>" if _is_clock(found, now_us) else found[0], text)
        return text

    def relative(self, text: str) -> str:
        if not self._root or self._root not in text:
            return text
        return self._within.sub(lambda found: "." if found[0] == self._root else "", text)

    def output(self, text: str) -> str:
        return _DURATION.sub("<duration>", _TIME.sub("<time>", self.text(text))).strip()

    def _is_fresh(self, found: re.Match[str]) -> bool:
        """Whether a UUID was generated during this run, so that it differs from run to run."""
        uuid = found[0]
        if uuid in self._met_by_other:
            return False
        is_whole_argument = uuid == found.string
        if is_whole_argument:
            return uuid in self._returned  # Unless a tool handed it out, the agent chose it.
        return True

    @cached_property
    def _returned(self) -> set[str]:
        uuids = set()
        for call in self._own.calls:
            uuids.update(_UUID.findall(call.output or ""))
        return uuids

    @cached_property
    def _met_by_other(self) -> set[str]:
        events = [record.event for record in self._other.own]
        return set(_UUID.findall(msgspec.json.encode(events).decode()))


def _is_clock(found: re.Match[str], now_us: int | None) -> bool:
    if (found[1] or "").strip(".0"):  # Nobody chooses a fraction of a second.
        return True
    try:
        when = datetime.fromisoformat(found[0])
    except ValueError:
        return False
    if now_us is None:
        return False
    when_us = when.replace(tzinfo=when.tzinfo or UTC).timestamp() * 1e6
    return abs(when_us - now_us) < _NOW_US
