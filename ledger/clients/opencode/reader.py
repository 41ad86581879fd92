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
_TOP_SESSIONS = "SELECT * FROM session WHERE parent_id IS NULL ORDER BY time_updated"
_FAMILY = """
WITH RECURSIVE family(id) AS (SELECT ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id)
SELECT id FROM family"""


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    # Without a write-ahead log the file is whole, and even a reader would create one beside it.
    note(log := Path(f"{path}-wal"))
    mode = "mode=ro" if log.exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
            database.row_factory, database.text_factory = sqlite3.Row, lambda raw: raw.decode(errors="replace")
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
            if source.file == source.path or source.path.name == info["id"]:
                family = [name for (name,) in database.execute(_FAMILY, [info["id"]])]
                threads = {None if name == info["id"] else name: _messages(database, name) for name in family}
                yield _transcript(SourceFile(source.file / info["id"]), info, threads)


def _messages(database: sqlite3.Connection, session: str) -> list[PartFields]:
    """In the shape of an export."""

    def rows(table: str, key: str, value: str) -> Iterator[PartFields]:
        found = database.execute(f"SELECT id, data FROM {table} WHERE {key} = ? ORDER BY time_created, id", [value])
        return (mapping(parse_json(text(data))) | {"id": name} for name, data in found.fetchall())

    messages = rows("message", "session_id", session)
    return [{"info": info, "parts": list(rows("part", "message_id", info["id"]))} for info in messages]


def _transcript(source: SourceFile, info: PartFields, threads: dict[str | None, list[PartFields]]) -> Transcript:
    record, cwd = SessionRecord(NAME, source), text(info.get("directory"))
    for subagent, messages in threads.items():
        thread = record.conversation(subagent)
        for message in messages:
            about = mapping(message.get("info"))
            for part in objects(message.get("parts")):
                thread.position += 1
                _take(record, thread, about, part, text(dig(about, "path", "cwd")) or cwd)
            if dig(about, "time", "completed"):
                tokens = mapping(about.get("tokens"))
                cached, written = integer(dig(tokens, "cache", "read")), dig(tokens, "cache", "write")
                used = total(tokens.get("input"), cached, written), total(tokens.get("output"), tokens.get("reasoning"))
                cost_usd = number(about.get("cost"))
                thread.use(text(about.get("id")), text(about.get("modelID")), (*used, cached), cost_usd)
    model = next(filter(None, (text(dig(each, "info", "modelID")) for each in reversed(threads[None]))), "")
    session, version, title = (text(info.get(name)) for name in ("id", "version", "title"))
    record.conversation().report_damage(source)
    return record.transcript(session, cwd, version=version, model=model, title=title)


def _take(record: SessionRecord, thread: Conversation, message: PartFields, part: PartFields, cwd: str) -> None:
    key, turn, state = text(part.get("id")) or thread.place, text(message.get("id")), mapping(part.get("state"))
    times, said = mapping(state.get("time") or part.get("time")), text(part.get("text"))
    thread.timestamp = _time(times.get("start") or dig(message, "time", "created"))
    if part.get("type") == "text" and message.get("role") == "user":
        thread.say(key, speaker_of(said, is_typed=not part.get("synthetic")), said)
    elif part.get("type") == "text" and (times.get("end") or dig(message, "time", "completed")):  # It is whole.
        thread.say(key, "system" if message.get("summary") is True else "agent", said, turn)
    elif part.get("type") == "compaction":
        thread.note("compacted", record=key)
    elif part.get("type") == "tool" and state.get("status") != "pending":  # Until then, its arguments are arriving.
        use = use_of(KINDS, text(part.get("tool")), state.get("input"), cwd)
        call = thread.act(text(part.get("callID")) or key, use, turn)
        if subagent := text(dig(state, "metadata", "sessionId")):
            record.tie(subagent, call.id, text(dig(state, "input", "subagent_type")))
        if result := outcome_of(use.effect, state):
            thread.timestamp = _time(times.get("end"))
            record.end(thread, call, result, creates=dig(state, "metadata", "exists") is False)


def _time(milliseconds: object) -> EpochTime | None:
    count = integer(milliseconds)
    return EpochTime(count * 1000) if count and 0 < count < 1 << 43 else None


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
