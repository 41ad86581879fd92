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
    note(name := f"{folder}{_LISTING}{pattern}")
    return once(name, lambda: sorted(glob(pattern, root_dir=folder)))


def note(path: str | Path, *, failed: bool = False) -> None:
    """Call it before reading, so that a change meanwhile is seen the next time."""
    if (looks := _looks.get()) is not None and (failed or str(path) not in looks):
        looks[str(path)] = None if failed else _state(str(path))


def _state(name: str) -> int | None:
    def find() -> int | None:
        folder, is_listing, pattern = name.partition(_LISTING)
        try:
            if is_listing:
                return zlib.crc32(ascii(listing(folder, pattern)).encode())
            status = system.stat(os.fsencode(name))
        except (OSError, ValueError):
            return 0
        return mark(status) if is_settled(status, time.time_ns()) else None

    return once(("state", name), find)


def watched(read: Callable[[], T], *, listings: bool = True) -> tuple[T, Looks]:
    looks: Looks = {}
    with _set(_looks, looks if _memory.get() else None):
        return read(), {name: state for name, state in looks.items() if listings or _LISTING not in name}


def remember(question: object, path: Path, answer: object, looks: Looks) -> None:
    """The path is left out of what is stored, since the ledger's own copy of it can be erased."""
    plain = msgspec.to_builtins([answer, looks])
    if (memory := _memory.get()) and None not in looks.values() and memory.may_hold(plain):
        with suppress(UnicodeEncodeError):
            data = msgspec.json.encode(plain)
            for part, code in _codes(path):
                data = data.replace(part, code)
            memory.put((question, str(path)), data)


def recall(question: object, path: Path, shape: type[T]) -> T | None:
    if not (memory := _memory.get()) or (data := memory.get((question, str(path)))) is None:
        return None
    for part, code in _codes(path):
        data = data.replace(code, part)
    answer, looks = msgspec.json.decode(data)
    return msgspec.convert(answer, shape) if all(_state(name) == state for name, state in looks.items()) else None


def _codes(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """A control byte, which JSON never holds, for each name in the path."""
    names = filter(None, (path.name.partition(".")[0], *reversed(path.parts[1:-1])))
    return ((os.fsencode(name), bytes([code])) for code, name in enumerate(islice(names, 32)) if name.isprintable())


def recalled(question: object, path: Path, shape: type[T], read: Callable[[], T]) -> T:
    if (answer := recall(question, path, shape)) is None:
        answer, looks = watched(read)
        remember(question, path, answer, looks)
    return answer
