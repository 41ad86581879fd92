"""Answers that were slow to work out, kept beside the log. An erasure, `rebuild` or other code drops them all."""

import os
import sys
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from ..base.errors import StorageError
from .log import Log

_ALL_READERS = ("ledger", "projections")


@cache
def code_version(parts: tuple[str, ...] = _ALL_READERS) -> int:
    """Of all the code that projections come from. When it changes they are made again, never migrated."""
    package = Path(__file__).parents[2]
    version = zlib.crc32(repr((sys.version_info[:2], _installed_grammars())).encode())
    for folder, _, names in sorted(each for part in parts for each in os.walk(package / part)):
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                version = zlib.crc32(file.read(), version)
    return version


def _installed_grammars() -> list[str]:
    """Each one's name and version, as its installer wrote them. Importing the parsers would be far slower."""
    spec = find_spec("tree_sitter")
    if spec is None or spec.origin is None:
        return []
    packages = Path(spec.origin).parents[1]
    return sorted(name for name in os.listdir(packages) if name.startswith("tree_sitter"))


class Memo:
    """A question is stored only as its digest. Whatever goes wrong here, the answer is simply worked out again."""

    def __init__(self, log: Log, made_by: tuple[str, ...] = _ALL_READERS) -> None:
        log.learn_erasures()
        self._log, self._made_by, self._new = log, made_by, dict[bytes, bytes]()
        self._version = self._present_version()

    def _present_version(self) -> str:
        return f"{code_version(self._made_by)} {self._log.by_kind('text.erased').last()}"

    def get(self, question: object) -> bytes | None:
        sql, key = "SELECT answer FROM projected_memo WHERE question = ? AND version = ?", _digest(question)
        with suppress(StorageError, zlib.error, TypeError):
            rows = [(self._new[key],)] if key in self._new else self._log.database.rows(sql, (key, self._version))
            for (packed,) in rows:
                return zlib.decompress(packed)
        return None

    def put(self, question: object, answer: bytes) -> None:
        self._new[_digest(question)] = zlib.compress(answer, 1)

    def may_hold(self, data: object) -> bool:
        """For what did not come from the log, and so has not had its secrets and erased texts taken out."""
        return self._log.redactor.value(data) is data

    def save(self) -> None:
        if self._new and self._log.ledger_id() and self._log.database.writable:
            with suppress(StorageError), self._log.database.for_derived_tables() as connection:
                if self._present_version() == self._version:  # Or the answers may quote what has just been erased.
                    connection.execute("CREATE TABLE IF NOT EXISTS projected_memo (question UNIQUE, version, answer)")
                    rows = ((key, self._version, packed) for key, packed in self._new.items())
                    connection.executemany("INSERT OR REPLACE INTO projected_memo VALUES (?, ?, ?)", rows)
        self._new.clear()


def _digest(question: object) -> bytes:
    return sha256(ascii(question).encode()).digest()[:16]
