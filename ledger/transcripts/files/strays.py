"""Tells whether a file that has no transcript's usual name or place may hold sessions all the same."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from ...base.errors import BadInput
from .databases import connect, table_names
from .source import DATABASE, read_text

_START_CHARACTERS = 16 << 10
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SESSION_NAME = rf"(?:{_UUID}|(?:rollout|session)-[\w-]*\d[\w-]*|events)\.(\w+)(?:\.gz|\.zst)?"
_COMPANIONS = ("lock", "pid", "tmp", "log", "md", "png", "jpg", "jpeg", "gif", "webp", "pdf")  # Named after sessions.
_SESSION_TABLE = r"(?i)(?:\w+_)?(?:session|message|thread|conversation|chat|turn|transcript|blob)s?(?:_v\d+)?"
_REPLY = r'"(?:role|type|kind|speaker|author)"\s*:\s*"(?:assistant|gemini)'


def is_store(path: Path) -> bool:
    """Whether it is named as clients name sessions, or is a database with a table of them. This opens few files."""
    named = re.fullmatch(_SESSION_NAME, path.name)
    if named and named[1] not in _COMPANIONS:
        return True
    return path.suffix in _DATABASE_SUFFIXES and _has_table_of_sessions(path)


def may_hold_sessions(path: Path) -> bool:
    """Whether it is a store, or holds an agent's reply. A file that cannot be read may do either."""
    if is_store(path):
        return True
    try:
        start = read_text(path, _START_CHARACTERS)
    except BadInput:
        return path.is_file()
    if start.startswith(DATABASE):
        return _has_table_of_sessions(path)
    return start.lstrip().startswith(("{", "[")) and bool(re.search(_REPLY, start))


def _has_table_of_sessions(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with closing(connect(path)) as database:
            tables = [name for name in table_names(database) if re.fullmatch(_SESSION_TABLE, name)]
            return any(database.execute(f'SELECT 1 FROM "{name}" LIMIT 1').fetchone() for name in tables)
    except sqlite3.Error:
        return bool(re.search("session|chat|store", path.stem))  # It is damaged or encrypted: go by its name.
