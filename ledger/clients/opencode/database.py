"""OpenCode's database. Version 2 adds tables of its own, copies the old sessions to them, and leaves the old tables."""

import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import parse_json
from ...transcripts.files.databases import connect, table_names
from ...transcripts.files.looks import note
from ...transcripts.values import dig, integer, mapping, text

Fields = dict[str, Any]

_SESSION_TABLES = ("session", "session_v2")  # Where both have a session, the later one's row is used.
_READ_TABLES = (*_SESSION_TABLES, "message", "part", "session_message", "session_part")
_WAITING_PROMPTS = ("session_inbox", "session_input", "session_pending")
_NEXT_VERSION = re.compile(r"(?:session|message|part)\w*_v\d+")


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._tables = table_names(connection)

    @property
    def is_opencodes(self) -> bool:
        return self._tables >= {"session", "part"} or self._tables >= {"session_v2", "session_message"}

    @property
    def is_empty(self) -> bool:
        return not self._tables

    def top_sessions(self) -> list[Fields]:
        """Those that are not subagents, the least recently written first."""
        by_id = {row["id"]: row for row in self._sessions("parent_id IS NULL")}
        return sorted(by_id.values(), key=lambda row: integer(row["time_updated"]) or 0)

    def session(self, name: str) -> Fields:
        """Empty if there is none."""
        rows = self._sessions("id = ?", name)
        return rows[-1] if rows else {}

    def subagents(self, session: str) -> list[str]:
        """Its subagents and theirs, one generation after another."""
        family = [session]
        for parent in family:
            for row in self._sessions("parent_id = ?", parent):
                if row["id"] not in family:
                    family.append(row["id"])
        return family[1:]

    def ancestors(self, session: str) -> list[str]:
        """The session that it is a fork of, then that one's, and so on. Only version 2 records this."""
        line = [session]
        while True:
            parent = text(self.session(line[-1]).get("fork_session_id"))
            if not parent or parent in line:
                return line[1:]
            line.append(parent)

    def messages(self, session: str) -> list[Fields]:
        """Each in the shape in which its version exports it.

        A message that both versions have is taken from version 1. Its copy lacks the ids of its parts, so an import
        after the upgrade would store them again.
        """
        old = self._version_1_messages(session)
        is_upgraded = bool(self._select("session_v2", "id = ?", session))
        if old and not is_upgraded:
            return old
        old_ids = {message["info"]["id"] for message in old}
        new = [message for message in self._version_2_messages(session) if message["id"] not in old_ids]
        if not old:
            return new
        return sorted(old + new, key=_created_ms)

    def unknown_tables(self) -> list[str]:
        """The tables that hold sessions or messages, and that runcard does not read."""
        others = sorted(self._tables.difference(_READ_TABLES, _WAITING_PROMPTS))
        return list(filter(self._holds_sessions, others))

    def _holds_sessions(self, table: str) -> bool:
        rows = self._select(table, "1 LIMIT 1")
        if not rows:
            return False
        is_keyed_like_one = text(rows[0].get("id")).startswith(("ses_", "msg_", "prt_"))
        is_laid_out_like_one = rows[0].keys() >= {"session_id", "data"}
        return is_keyed_like_one or is_laid_out_like_one or bool(_NEXT_VERSION.fullmatch(table))

    def _version_1_messages(self, session: str) -> list[Fields]:
        messages = []
        for row in self._select("message", "session_id = ? ORDER BY time_created, id", session):
            parts = self._select("part", "message_id = ? ORDER BY time_created, id", row["id"])
            messages.append({"info": _data(row, "id"), "parts": [_data(part, "id") for part in parts]})
        return messages

    def _version_2_messages(self, session: str) -> Iterator[Fields]:
        for row in self._select("session_message", "session_id = ? ORDER BY seq", session):
            message = _data(row, "id", "type")
            # Until a reply has ended, its content is in a table of its own.
            if parts := self._select("session_part", "message_id = ? ORDER BY ordinal", row["id"]):
                message["content"] = list(map(_data, parts))
            yield message

    def _sessions(self, where: str, *values: str) -> list[Fields]:
        rows = []
        for table in _SESSION_TABLES:
            rows += self._select(table, where, *values)
        return rows

    def _select(self, table: str, where: str, *values: str) -> list[Fields]:
        if table not in self._tables:
            return []
        quoted = table.replace('"', '""')
        return list(map(dict, self._connection.execute(f'SELECT * FROM "{quoted}" WHERE {where}', values)))


def _data(row: Fields, *columns: str) -> Fields:
    return mapping(parse_json(text(row["data"]))) | {name: row[name] for name in columns}


def _created_ms(message: Fields) -> int:
    return integer(dig(message.get("info", message), "time", "created")) or 0


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    try:
        with closing(connect(path)) as connection:
            yield Database(connection)
    except (sqlite3.Error, KeyError) as error:
        note(path, failed=True)
        raise BadInput(
            f"Cannot read {path} as OpenCode's database: {error}. Export its sessions with OpenCode, and import those."
        ) from None


def databases(home: Path, environ: Mapping[str, str]) -> list[Path]:
    """The one that OPENCODE_DB names, then one for each release channel that has been used."""
    paths = sorted(home.glob("*.db"), key=lambda path: (path.name != "opencode.db", path))
    if named := environ.get("OPENCODE_DB"):
        paths.insert(0, home / named)
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def database_of(session: str, home: Path, environ: Mapping[str, str]) -> Path:
    """The database that holds a session, or else the likeliest."""
    paths = databases(home, environ) or [home / "opencode.db"]
    if len(paths) == 1:
        return paths[0]
    for path in paths:
        with suppress(BadInput), opened(path) as database:
            if database.session(session):
                return path
    return paths[0]
