"""Readers of JSON values that never raise: a value of the wrong type reads as absent."""

import posixpath
from collections.abc import Iterable, Mapping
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


def one_or_many(value: object) -> list[dict[str, Any]]:
    """The objects in a list, or a single object as a list of one."""
    if isinstance(value, dict):
        return [value]
    return objects(value)


def if_given(value: str) -> tuple[str, ...]:
    """The text as a tuple of one, or an empty tuple for empty text."""
    return (value,) if value else ()


def integer(value: object) -> int | None:
    if (isinstance(value, float) and value.is_integer()) or (isinstance(value, str) and _is_numeral(value)):
        value = int(value)
    if type(value) is int and abs(value) < _LARGEST_COUNT:
        return value
    return None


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
    if abs(value) < _LARGEST_COUNT:  # False for NaN.
        return float(value)
    return None


def identifier(value: object) -> str | None:
    """An id as text, whether it was written as text or as a number."""
    if isinstance(value, str):
        return value or None
    whole = integer(value)
    return None if whole is None else str(whole)


def total(*values: object) -> int | None:
    """The sum of the counts that are there, or None if none is."""
    counts = [count for count in map(integer, values) if count is not None]
    return sum(counts) if counts else None


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def has_any_key(fields: dict[str, Any], *keys: str) -> bool:
    return not fields.keys().isdisjoint(keys)


def first_item(items: Iterable[T]) -> T | None:
    return next(iter(items), None)


def first_text(fields: dict[str, Any], *keys: str) -> str:
    for key in keys:
        if value := text(fields.get(key)):
            return value
    return ""


def first_identifier(fields: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if value := identifier(fields.get(key)):
            return value
    return None


def first_given(fields: dict[str, Any], *keys: str) -> Any:
    """The first value that is not null."""
    for key in keys:
        if fields.get(key) is not None:
            return fields[key]
    return None


def first_present(fields: dict[str, Any], *keys: str) -> Any:
    """The value of the first key that is there, even if it is null."""
    for key in keys:
        if key in fields:
            return fields[key]
    return None


def by_name(rows: Mapping[T, str]) -> dict[str, T]:
    """Turns a table that lists the names of each kind into one that gives each name's kind."""
    kinds: dict[str, T] = {}
    for kind, names in rows.items():
        kinds.update(dict.fromkeys(names.split(), kind))
    return kinds


def texts(content: object) -> list[str]:
    """The text in a string, or in a list of content blocks. Images and reasoning have none."""
    if isinstance(content, str):
        return [content]
    blocks = [content] if isinstance(content, dict) else sequence(content)
    found = []
    for block in blocks:
        if isinstance(block, str):
            found.append(block)
        elif isinstance(block, dict) and isinstance(block.get("text"), str) and not block.get("thought"):
            found.append(block["text"])
    return found


def microseconds(timestamp: object) -> int | None:
    """An ISO 8601 time as microseconds since 1970. A time without a zone is taken as UTC."""
    if not isinstance(timestamp, str):
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    if not moment.tzinfo:
        moment = moment.replace(tzinfo=UTC)
    return (moment - _EPOCH) // _MICROSECOND


def unpacked(value: Any) -> Any:
    """The object or list that a string holds as JSON. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        inner = parse_json(value)
        if inner is not None:
            return inner
    return value


def as_text(content: object) -> str:
    """A tool's result as text, whether it is a string, content blocks or structured data."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(_is_block(item) for item in content):
        return "\n".join(texts(content))
    return msgspec.json.encode(storable(content)).decode()


def _is_block(item: object) -> bool:
    if not isinstance(item, dict):
        return False
    return isinstance(item.get("text"), str) or text(item.get("type")).startswith(("image", "input_image", "audio"))


def absolute(path: str, cwd: str | None) -> str:
    """`path` as seen from `cwd`, by the rules of the system that wrote them, which need not be this one."""
    is_relative_on_windows = cwd and _has_windows_root(cwd) and not path.startswith("/")
    if _has_windows_root(path) or is_relative_on_windows:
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
        path = path.lower().replace("\\", "/")
        folder = folder.lower().replace("\\", "/")
    folder = folder.rstrip("/\\")
    return path == folder or path.startswith((folder + "/", folder + "\\"))
