"""Notes what a reader looks at, so that its answer can be used again while none of that has changed."""

import os
import time
import zlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from glob import glob
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from ...base import system
from ...base.files import is_settled, mark

T = TypeVar("T")
Looks = dict[str, int | None]  # The state of each path or listing. None if it may still be changing.
_LISTING = "\0"  # Between a folder and a pattern.
_CONTROL_BYTES = 32


class Memory(Protocol):
    def get(self, question: object) -> bytes | None: ...
    def put(self, question: object, answer: bytes) -> None: ...
    def may_hold(self, data: object) -> bool: ...


_memory: ContextVar[Memory | None] = ContextVar("memory", default=None)
_found: ContextVar[dict[Hashable, Any] | None] = ContextVar("found", default=None)
_looks: ContextVar[Looks | None] = ContextVar("looks", default=None)


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


@contextmanager
def one_pass(memory: Memory | None = None) -> Iterator[None]:
    """Within it a folder is listed once, so that a thousand sessions do not each look at all the others."""
    with _set(_found, {}), _set(_memory, memory):
        yield


def once(key: Hashable, find: Callable[[], T]) -> T:
    """The result of `find`, which is called only once for each key within `one_pass`."""
    found = _found.get()
    if found is None:
        return find()
    if key not in found:
        with _set(_looks, None):
            found[key] = find()
    answer: T = found[key]
    return answer


def listing(folder: str | Path, pattern: str) -> list[str]:
    """The paths under a folder that fit a pattern, relative to it."""
    name = f"{folder}{_LISTING}{pattern}"
    note(name)
    return once(name, lambda: sorted(glob(pattern, root_dir=folder)))


def note(path: str | Path, *, failed: bool = False) -> None:
    """Note a path's state. Call it before reading, so that a change during the read is seen the next time."""
    looks = _looks.get()
    if looks is None:
        return
    name = str(path)
    if failed:
        looks[name] = None
    elif name not in looks:
        looks[name] = _state(name)


def _state(name: str) -> int | None:
    def find() -> int | None:
        folder, is_listing, pattern = name.partition(_LISTING)
        try:
            if is_listing:
                return zlib.crc32(ascii(listing(folder, pattern)).encode())
            status = system.stat(os.fsencode(name))
        except (OSError, ValueError):
            return 0
        if not is_settled(status, time.time_ns()):
            return None
        return mark(status)

    return once(("state", name), find)


def watched(read: Callable[[], T], *, listings: bool = True) -> tuple[T, Looks]:
    """The result of `read`, and the state of everything that it looked at."""
    looks: Looks = {}
    with _set(_looks, looks if _memory.get() else None):
        answer = read()
    if listings:
        return answer, looks
    return answer, {name: state for name, state in looks.items() if _LISTING not in name}


def remember(question: object, path: Path, answer: object, looks: Looks) -> None:
    """The path is left out of what is stored, since the ledger's own copy of it can be erased."""
    plain = msgspec.to_builtins([answer, looks])
    memory = _memory.get()
    may_still_change = None in looks.values()
    if not memory or may_still_change or not memory.may_hold(plain):
        return
    with suppress(UnicodeEncodeError):
        data = msgspec.json.encode(plain)
        for name, placeholder in _placeholders(path):
            data = data.replace(name, placeholder)
        memory.put((question, str(path)), data)


def recall(question: object, path: Path, shape: type[T]) -> T | None:
    """The remembered answer, unless something that it depends on has changed."""
    memory = _memory.get()
    if not memory:
        return None
    data = memory.get((question, str(path)))
    if data is None:
        return None
    for name, placeholder in _placeholders(path):
        data = data.replace(placeholder, name)
    answer, looks = msgspec.json.decode(data)
    if any(_state(name) != state for name, state in looks.items()):
        return None
    return msgspec.convert(answer, shape)


def _placeholders(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """A control byte, which JSON never holds, for each name in the path."""
    stem = path.name.partition(".")[0]
    folders = reversed(path.parts[1:-1])
    names = filter(None, (stem, *folders))
    for code, name in enumerate(islice(names, _CONTROL_BYTES)):
        if name.isprintable():
            yield os.fsencode(name), bytes([code])


def recalled(question: object, path: Path, shape: type[T], read: Callable[[], T]) -> T:
    """The remembered answer, or else the result of `read`, which is then remembered."""
    answer = recall(question, path, shape)
    if answer is None:
        answer, looks = watched(read)
        remember(question, path, answer, looks)
    return answer
