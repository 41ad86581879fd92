"""Total readers of JSON values: a value of the wrong type reads as absent, and never raises."""

import posixpath
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import msgspec

from ..base.text import parse_json, storable

T = TypeVar("T")

# Every JSON value but an object. A field typed `SomeStruct | NotObject` skips unused keys and cannot fail to decode.
NotObject = str | int | float | bool | list[Any] | None

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LARGEST_COUNT = 1 << 53
_MOST_DIGITS = 16


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[dict[str, Any]]:
    return [item for item in sequence(value) if isinstance(item, dict)]


def integer(value: object) -> int | None:
    if (isinstance(value, float) and value.is_integer()) or (isinstance(value, str) and _is_numeral(value)):
        value = int(value)
    return value if type(value) is int and abs(value) < _LARGEST_COUNT else None


def _is_numeral(word: str) -> bool:
    digits = word.removeprefix("-")
    return len(digits) <= _MOST_DIGITS and digits.isascii() and digits.isdigit()


def number(value: object) -> float | None:
    if isinstance(value, str) and len(value) < 40:
        try:
            value = float(value)
        except ValueError:
            return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < _LARGEST_COUNT else None  # NaN compares false.


def identifier(value: object) -> str | None:
    """An id as text, whether it was written as text or as a number."""
    if isinstance(value, str):
        return value or None
    return None if (whole := integer(value)) is None else str(whole)


def total(*values: object) -> int | None:
    """The sum of the counts that are there, or None if none is."""
    counts = [count for value in values if (count := integer(value)) is not None]
    return sum(counts) if counts else None


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first_text(fields: dict[str, Any], *keys: str) -> str:
    return next((value for key in keys if (value := text(fields.get(key)))), "")


def first_identifier(fields: dict[str, Any], *keys: str) -> str | None:
    return next((value for key in keys if (value := identifier(fields.get(key)))), None)


def first_given(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def by_name(rows: Mapping[T, str]) -> dict[str, T]:
    """Turns a table that lists the names of each kind into one that gives each name's kind."""
    return {name: kind for kind, names in rows.items() for name in names.split()}


def texts(content: object) -> list[str]:
    """The text in a string, or in a list of content blocks. Images and reasoning have none."""
    if isinstance(content, str):
        return [content]
    blocks = [content] if isinstance(content, dict) else sequence(content)
    found = (block.get("text") if isinstance(block, dict) and not block.get("thought") else block for block in blocks)
    return [part for part in found if isinstance(part, str)]


def microseconds(timestamp: object) -> int | None:
    """An ISO 8601 time as microseconds since 1970. A time without a zone is taken as UTC."""
    if not isinstance(timestamp, str):
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


def unpacked(value: Any) -> Any:
    """The object or list that a string holds as JSON. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        inner = parse_json(value)
        return value if inner is None else inner
    return value


def as_text(content: object) -> str:
    """A tool's result as text, whether it is a string, content blocks or structured data."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(_is_block(item) for item in content):
        return "\n".join(texts(content))
    return msgspec.json.encode(storable(content)).decode()


def _is_block(item: object) -> bool:
    return isinstance(item, dict) and (
        isinstance(item.get("text"), str) or text(item.get("type")).startswith(("image", "input_image", "audio"))
    )


def absolute(path: str, cwd: str | None) -> str:
    """`path` as seen from `cwd`, by the rules of the system that wrote them, which need not be this one."""
    if _has_windows_root(path) or (cwd and _has_windows_root(cwd) and not path.startswith("/")):
        import ntpath

        return ntpath.normpath(ntpath.join(cwd or "", path))
    return posixpath.normpath(posixpath.join(cwd or "", path))


def _has_windows_root(path: str) -> bool:
    return path.startswith("\\\\") or (path[1:3] in (":\\", ":/") and path[0].isalpha())


def is_caseless(path: str) -> bool:
    """Whether a recorded path is on Windows or macOS, whose file systems ignore case unless told otherwise."""
    return _has_windows_root(path) or path.lower().startswith(("/users/", "/volumes/", "/mnt/c/", "/c/"))


def is_within(path: str, folder: str) -> bool:
    if is_caseless(folder):
        path, folder = (each.lower().replace("\\", "/") for each in (path, folder))
    folder = folder.rstrip("/\\")
    return path == folder or path.startswith((folder + "/", folder + "\\"))
