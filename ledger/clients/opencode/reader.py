"""Reads OpenCode's database, one session of it as `opencode.db/SESSION`, or a session that OpenCode exported."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse
from pathlib import Path

from ...base.errors import BadInput
from ...transcripts.files.folders import TranscriptSearch, sessions_under
from ...transcripts.files.source import DATABASE, FileFormat, SourceFile
from ...transcripts.shapes import UnknownShape, require_known_shape
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, integer, mapping, objects, text
from ..common_reading import SessionRecord
from ..protocol import Transcripts
from .database import Database, Fields, databases, opened
from .thread import Thread

NAME = "opencode"

_BEFORE_A_REPLY = ("user", "system", "synthetic", "skill", "shell", "compaction")


def recognises(source: SourceFile) -> bool:
    if not source.start.startswith(DATABASE):
        return '"ses_' in source.start and "messages" in source.first and "id" in mapping(source.first.get("info"))
    with suppress(BadInput), opened(source.file) as database:
        return database.is_opencodes
    return False


def read(source: SourceFile) -> Iterator[Transcript]:
    if not source.start.startswith(DATABASE):
        yield _exported(source)
        return
    with opened(source.file) as database:
        if source.file == source.path:
            yield from _all_stored(source.file, database)
        elif info := database.session(source.path.name):
            yield _stored(source.file, database, info)
        elif source.path.name in database.unknown_tables():
            raise _unknown_table(source.file, source.path.name)


def _all_stored(file: Path, database: Database) -> Iterator[Transcript]:
    """What is not understood is raised last, so that the rest is kept."""
    errors = [_unknown_table(file, table) for table in database.unknown_tables()]
    for info in database.top_sessions():
        try:
            yield _stored(file, database, info)
        except UnknownShape as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _unknown_table(file: Path, table: str) -> UnknownShape:
    return UnknownShape(file, f"sessions in a table, {table[:40]!r},")


def _exported(source: SourceFile) -> Transcript:
    info = mapping(source.first["info"])
    cwd = text(info.get("directory")) or text(dig(info, "location", "directory"))
    messages = objects(source.first["messages"])
    if parent := text(info.get("parentID")):  # A subagent is a part of its session's run.
        return _transcript(source, {"id": parent}, cwd, parent, {None: [], text(info.get("id")): messages})
    family = text(dig(info, "fork", "sessionID")) or text(info.get("id"))
    return _transcript(source, info, cwd, family, {None: messages})


def _stored(file: Path, database: Database, info: Fields) -> Transcript:
    session = text(info["id"])
    threads: dict[str | None, list[Fields]] = {None: database.messages(session)}
    for subagent in database.subagents(session):
        threads[subagent] = database.messages(subagent)
    oldest = [session, *database.ancestors(session)][-1]
    return _transcript(SourceFile(file / session), info, text(info["directory"]), oldest, threads)


def _transcript(
    source: SourceFile, info: Fields, cwd: str, family: str, messages: dict[str | None, list[Fields]]
) -> Transcript:
    record = SessionRecord(NAME, source)
    threads = {subagent: Thread(record, subagent, cwd) for subagent in messages}
    for subagent, thread in threads.items():
        for message in messages[subagent]:
            thread.take(message)
    record.conversation().report_damage(source)
    transcript = record.transcript(
        text(info.get("id")),
        cwd,
        family=family or None,
        version=text(info.get("version")),
        model=threads[None].model,
        title=text(info.get("title")),
    )
    require_known_shape(source.path, transcript, filterfalse(_is_arriving, messages[None]), _BEFORE_A_REPLY)
    return transcript


def _is_arriving(message: Fields) -> bool:
    header = mapping(message.get("info", message))
    is_reply = "assistant" in (header.get("role"), header.get("type"))
    return is_reply and bool(dig(header, "time", "created")) and not dig(header, "time", "completed")


def _parents(source: SourceFile) -> list[Path]:
    if source.file == source.path:
        return []
    with opened(source.file) as database:
        return [source.file / session for session in reversed(database.ancestors(source.path.name))]


def _find(folder: Path, search: TranscriptSearch) -> Iterator[Path]:
    paths = databases(folder, search.environ)
    for path in paths:
        try:
            yield from _find_in(path, search)
        except BadInput:
            yield path  # Importing it reports the cause.
    if not paths:  # Early releases kept files, which later ones copy into the database and leave behind.
        files = sessions_under(folder / "storage/session", "ses_*.json")
        yield from search.among(files, lambda source: text(source.first.get("directory")))


def _find_in(path: Path, search: TranscriptSearch) -> list[Path]:
    """Its sessions that are wanted, and whatever is not understood, which importing then reports."""
    with opened(path) as database:
        if not database.is_opencodes:
            return [] if database.is_empty else [path]
        names = database.unknown_tables()
        for row in database.top_sessions():
            written_us = (integer(row["time_updated"]) or 0) * 1000
            if search.covers(text(row["directory"])) and search.is_recent(written_us):
                names.append(text(row["id"]))
    return [path / name for name in names]


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read, reads_databases=True),), folder="", find=_find, parents=_parents
)
