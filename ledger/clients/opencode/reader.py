"""Reads OpenCode's database, one session of it as `opencode.db/SESSION`, or the output of `opencode export`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import parse_json
from ...transcripts.conversation import Conversation, EpochTime
from ...transcripts.files.folders import TranscriptSearch
from ...transcripts.files.looks import note
from ...transcripts.files.source import DATABASE, FileFormat, SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, integer, mapping, number, objects, text, total
from ..common_reading import SessionRecord, speaker_of
from ..common_tools import use_of
from ..protocol import Transcripts
from .hooks import KINDS, outcome_of

NAME = "opencode"

PartFields = dict[str, Any]
_LATEST_MS = 1 << 43
_TOP_SESSIONS = "SELECT * FROM session WHERE parent_id IS NULL ORDER BY time_updated"
_FAMILY = """
WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id)
SELECT id FROM family"""


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # Without a write-ahead log the file is whole, and even a reader would create one beside it.
    log = Path(f"{path}-wal")
    note(log)
    mode = "mode=ro" if log.exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda raw: raw.decode(errors="replace")
            database.execute("BEGIN")
            yield database
    except (sqlite3.Error, IndexError) as error:
        note(path, failed=True)
        raise BadInput(f"Cannot read {path} as OpenCode's database: {error}. Try `opencode export`.") from None


def recognises(source: SourceFile) -> bool:
    if not source.start.startswith(DATABASE):
        return '"ses_' in source.start and "messages" in source.first and "id" in mapping(source.first.get("info"))
    try:
        with _opened(source.file) as database:
            return bool(database.execute("SELECT parent_id, message_id FROM session, part LIMIT 0"))
    except BadInput:
        return False


def read(source: SourceFile) -> Iterator[Transcript]:
    if not source.start.startswith(DATABASE):
        yield _transcript(source, mapping(source.first["info"]), {None: objects(source.first["messages"])})
        return
    with _opened(source.file) as database:
        for info in map(dict, database.execute(_TOP_SESSIONS).fetchall()):
            is_wanted = source.file == source.path or source.path.name == info["id"]
            if is_wanted:
                threads = _threads(database, info["id"])
                yield _transcript(SourceFile(source.file / info["id"]), info, threads)


def _threads(database: sqlite3.Connection, session: str) -> dict[str | None, list[PartFields]]:
    """The messages of the session under None, and those of each of its subagents under that one's id."""
    threads = {}
    for (name,) in database.execute(_FAMILY, [session]).fetchall():
        subagent = None if name == session else name
        threads[subagent] = _messages(database, name)
    return threads


def _messages(database: sqlite3.Connection, session: str) -> list[PartFields]:
    """In the shape of an export."""

    def rows(table: str, key: str, value: str) -> Iterator[PartFields]:
        found = database.execute(f"SELECT id, data FROM {table} WHERE {key} = ? ORDER BY time_created, id", [value])
        for name, data in found.fetchall():
            yield mapping(parse_json(text(data))) | {"id": name}

    messages = rows("message", "session_id", session)
    return [{"info": info, "parts": list(rows("part", "message_id", info["id"]))} for info in messages]


def _transcript(source: SourceFile, info: PartFields, threads: dict[str | None, list[PartFields]]) -> Transcript:
    record = SessionRecord(NAME, source)
    cwd = text(info.get("directory"))
    for subagent, messages in threads.items():
        thread = record.conversation(subagent)
        for message in messages:
            header = mapping(message.get("info"))
            for part in objects(message.get("parts")):
                thread.position += 1
                _take(record, thread, header, part, text(dig(header, "path", "cwd")) or cwd)
            if dig(header, "time", "completed"):
                _record_usage(thread, header)
    record.conversation().report_damage(source)
    return record.transcript(
        text(info.get("id")),
        cwd,
        version=text(info.get("version")),
        model=_latest_model(threads[None]),
        title=text(info.get("title")),
    )


def _record_usage(thread: Conversation, message: PartFields) -> None:
    tokens = mapping(message.get("tokens"))
    cached = integer(dig(tokens, "cache", "read"))
    sent = total(tokens.get("input"), cached, dig(tokens, "cache", "write"))
    received = total(tokens.get("output"), tokens.get("reasoning"))
    cost_usd = number(message.get("cost"))
    thread.use(text(message.get("id")), text(message.get("modelID")), (sent, received, cached), cost_usd)


def _latest_model(messages: list[PartFields]) -> str:
    for message in reversed(messages):
        if model := text(dig(message, "info", "modelID")):
            return model
    return ""


def _take(record: SessionRecord, thread: Conversation, message: PartFields, part: PartFields, cwd: str) -> None:
    kind = part.get("type")
    key = text(part.get("id")) or thread.place
    turn = text(message.get("id"))
    said = text(part.get("text"))
    state = mapping(part.get("state"))
    times = mapping(state.get("time") or part.get("time"))
    is_whole = times.get("end") or dig(message, "time", "completed")
    thread.timestamp = _time(times.get("start") or dig(message, "time", "created"))
    if kind == "text" and message.get("role") == "user":
        thread.say(key, speaker_of(said, is_typed=not part.get("synthetic")), said)
    elif kind == "text" and is_whole:
        is_summary = message.get("summary") is True
        thread.say(key, "system" if is_summary else "agent", said, turn)
    elif kind == "compaction":
        thread.note("compacted", record=key)
    elif kind == "tool" and state.get("status") != "pending":  # A pending call's arguments are still arriving.
        use = use_of(KINDS, text(part.get("tool")), state.get("input"), cwd)
        call = thread.act(text(part.get("callID")) or key, use, turn)
        if subagent := text(dig(state, "metadata", "sessionId")):
            record.tie(subagent, call.id, text(dig(state, "input", "subagent_type")))
        if result := outcome_of(use.effect, state):
            thread.timestamp = _time(times.get("end"))
            record.end(thread, call, result, creates=dig(state, "metadata", "exists") is False)


def _time(milliseconds: object) -> EpochTime | None:
    count = integer(milliseconds)
    if count and 0 < count < _LATEST_MS:
        return EpochTime(count * 1000)
    return None


def _find(folder: Path, search: TranscriptSearch) -> Iterator[Path]:
    for path in sorted(folder.glob("opencode*.db")):
        try:
            with _opened(path) as database:
                for row in database.execute(_TOP_SESSIONS):
                    if search.covers(text(row["directory"])) and search.is_recent(row["time_updated"] * 1000):
                        yield path / row["id"]
        except BadInput:
            yield path  # Importing it reports the cause.


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read, reads_databases=True),), folder="", find=_find, parents=lambda _: ()
)
