"""The one place where the bytes of a file or a pipe become text.

The standard library tells UTF-8, UTF-16 and UTF-32 apart, with or without a byte-order mark.
"""

from __future__ import annotations

import io
import math
import re
from typing import Any

MAX_DEPTH = 100  # Of a stored value. Tool arguments rarely nest ten deep.
TOO_DEEP = "[nested too deeply]"


def text_stream(
    stream: io.BufferedReader[Any], errors: str = "replace", newline: str | None = None
) -> io.TextIOWrapper:
    """`errors` and `newline` are as for `open`: by default, bad bytes become U+FFFD and every line ends in LF."""
    import json  # Here, since it takes a fortieth of a tool hook's time, and that can do without.

    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors, newline)


def decode_text(data: bytes, errors: str = "replace", newline: str | None = None) -> str:
    return text_stream(io.BufferedReader(io.BytesIO(data)), errors, newline).read()


def mentions(data: bytes, *words: bytes) -> bool:
    """Whether text in any of those encodings may hold one of these ASCII words."""
    return any(word in data.replace(b"\0", b"") for word in words)


def parse_json(text: str) -> Any:
    """The value, or None if the text is not JSON. NaN and raw control characters are accepted."""
    import json

    try:
        return storable(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        return None


def storable(value: Any, depth: int = MAX_DEPTH) -> Any:
    """The value without what UTF-8 JSON cannot hold: lone surrogates, NaN, infinities and endless nesting."""
    if isinstance(value, str):
        return value if value.isascii() else _without_surrogates(value)
    if isinstance(value, dict):
        return {storable(key): storable(item, depth - 1) for key, item in value.items()} if depth else TOO_DEEP
    if isinstance(value, list):
        return [storable(item, depth - 1) for item in value] if depth else TOO_DEEP
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _without_surrogates(value: str) -> str:
    try:
        value.encode()
    except UnicodeEncodeError:
        return re.sub("[\ud800-\udfff]", "\ufffd", value)
    return value
