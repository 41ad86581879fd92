"""Reads a Gemini CLI chat, as one JSON document or as JSON Lines, with its subagents."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any

from ...base.errors import BadInput
from ...base.text import storable
from ...transcripts.calls import CallResult
from ...transcripts.conversation import Conversation, RecordedCall, RunBuilder
from ...transcripts.files.folders import TranscriptSearch, candidates, file_inside, subfolders
from ...transcripts.files.source import FileFormat, SourceFile, read_text
from ...transcripts.transcript import Transcript
from ...transcripts.values import dig, identifier, integer, mapping, microseconds, sequence, text, texts, total
from ..common_reading import SessionRecord, speaker_of
from ..protocol import Transcripts
from . import tools

NAME = "gemini-cli"

_ABSOLUTE_PATH = re.compile(r'[" ]((?:/|[A-Za-z]:\\\\)(?:[^"\\\n]|\\\\){1,300})')
_MAX_PATHS_TRIED = 200
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_WORKSPACE = re.compile(r"Workspace Directories:\W{0,40}\n\s{0,40}- (.+)|working in the directory: (.+)")
_SUMMARIES = ("<summary>", "<state_snapshot>", "System: ", "<hook_context>")
_CREATED = ("Successfully created", "Created new file")
_LOG_HEADER = re.compile(r"Full Log Output:\n|(Showing last \d[^\n]*+)\n")


def recognises(source: SourceFile) -> bool:
    if '"projectHash"' in source.start and _header(source):
        return True
    return '"gemini"' in source.start and any(row.get("type") == "gemini" and "id" in row for row in source.head)


def _header(source: SourceFile) -> dict[str, Any]:
    return source.first if source.first.keys() >= {"sessionId", "projectHash"} else {}


def project_hash(folder: str) -> str:
    """How Gemini CLI names a project."""
    return sha256(folder.encode("utf-8", "replace")).hexdigest()


def marked_project(folder: Path) -> str:
    """The project that a folder under `~/.gemini/tmp` says it belongs to."""
    with suppress(BadInput):
        if marker := file_inside(folder, ".project_root"):
            return read_text(marker, 4096).strip()
    return ""


def read(source: SourceFile) -> Iterator[Transcript]:
    run, header = SessionRecord(NAME, source), _header(source)
    own = text(header.get("sessionId")) or storable(source.stem)
    folder = source.path.parent  # A subagent's is named for its session.
    has_parent = header.get("kind") == "subagent" and (folder.parent.name == "chats" or _UUID.fullmatch(folder.name))
    chat = _read_chat(run, source, own if has_parent else None, _project_folder(source, header))
    for child in map(SourceFile, side_files(source)):
        with run.reading(subagent := storable(child.stem)):
            _read_chat(run, child, text(_header(child).get("sessionId")) or subagent, chat.cwd)
    yield run.transcript(storable(folder.name) if has_parent else own, chat.cwd, model=chat.model, title=chat.title)


def side_files(source: SourceFile) -> list[Path]:
    session, chats = text(_header(source).get("sessionId")), source.path.parent
    if not re.fullmatch(r"[\w-]{1,100}", session):  # It comes from the file, and must not lead elsewhere.
        return []
    return [path for path in candidates(chats / session) if file_inside(chats, str(path))]


def _read_chat(run: RunBuilder, source: SourceFile, subagent: str | None, cwd: str) -> Chat:
    chat = Chat(run.conversation(subagent), source.path, cwd)
    for line, row in source.records(dict):
        chat.take(row, line)
    chat.thread.report_damage(source)
    return chat


def _project_folder(source: SourceFile, header: dict[str, Any]) -> str:
    """A chat may not name its folder, but the hash in its header confirms a guess from the paths in it."""
    if listed := next(filter(text, sequence(header.get("directories"))), None):
        return str(listed)
    chats = next((folder for folder in source.path.parents[:2] if folder.name == "chats"), None)
    marked = chats and marked_project(chats.parent)
    return marked or _folder_with_hash(read_text(source.path), text(header.get("projectHash")))


def project_in_head(source: SourceFile, guesses: set[str]) -> str:
    """The chat's project, if it is one of `guesses` or the start of the file mentions it."""
    named = re.search(r'"projectHash": ?"([0-9a-f]+)"', source.start)
    wanted = named[1] if named else ""
    guessed = next((guess for guess in guesses if project_hash(guess) == wanted), "")
    return guessed or _folder_with_hash(source.start, wanted)


def _folder_with_hash(content: str, wanted: str) -> str:
    for found in islice(_ABSOLUTE_PATH.finditer(content), _MAX_PATHS_TRIED if wanted else 0):
        path = found[1].replace("\\\\", "\\")
        for end in re.finditer(r"[/\\]|$", path):
            if project_hash(path[: end.start()]) == wanted:
                return path[: end.start()]
    return ""


def _find(tmp: Path, search: TranscriptSearch) -> Iterator[Path]:
    projects = {}  # Each project's path, by the name of its folder under `tmp`.
    with suppress(BadInput):
        registry = SourceFile(tmp.with_name("projects.json")).document
        projects = {text(name): path for path, name in mapping(dig(registry, "projects")).items()}
    hashes = {project_hash(root) for root in search.roots}
    for folder in subfolders(tmp):
        chats = (path for path in candidates(folder / "chats", recursive=False) if path.name.startswith("session-"))
        project = marked_project(folder) or projects.get(folder.name)
        if folder.name in hashes or (project and search.covers(project)):
            yield from search.among(chats)
        elif not project:
            yield from search.among(chats, lambda source: project_in_head(source, search.roots))


class Chat:
    def __init__(self, thread: Conversation, path: Path, cwd: str) -> None:
        self.thread = thread
        self.cwd = cwd
        self.model = self.title = ""
        self._path = path
        self._positions: dict[str, int] = {}
        self._latest = 0
        self._versions: dict[str, list[str]] = {}
        self._background: dict[str | None, RecordedCall] = {}  # By process id.

    def take(self, row: dict[str, Any], line: int) -> None:
        settings = mapping(row.get("$set")) or row
        self.title = text(settings.get("summary")) or self.title
        for number, message in enumerate(sequence(settings.get("messages"))):
            self._message(mapping(message), f"{line}.{number}")
        if "type" in row:
            self._message(row, str(line))
        # What is taken out of the model's view still happened, so nothing is removed.
        self.thread.position = self._latest
        place = f"{self.thread.place}:{line}"
        if "$rewindTo" in row:
            self.thread.note("rewound", f"Back to before message {text(row['$rewindTo'])}.", record=place)
        elif mapping(row.get("$patch")).get("removeIds"):
            self.thread.note("compacted", record=place)
        elif settings is not row and "sessionId" in settings:
            self.thread.note("resumed", record=place)

    def _message(self, message: dict[str, Any], place: str) -> None:
        thread, kind = self.thread, message.get("type")
        name = text(message.get("id")) or f"{thread.subagent or 'main'}@{place}"
        if name not in self._positions:
            # One session can span files and both layouts, so its clock orders it where line numbers would not.
            self._latest = max(self._latest + 1, (microseconds(message.get("timestamp")) or 0) // 1000)
            self._positions[name] = self._latest
        thread.position, thread.timestamp = self._positions[name], message.get("timestamp")
        said = "".join(texts(message.get("content")))
        if kind == "user" and said.startswith(("<session_context>", "This is the Gemini CLI.")):
            if not self.cwd and (workspace := _WORKSPACE.search(said)):
                self.cwd = (workspace[1] or workspace[2]).strip()
            return
        self._say(name, kind, said)
        if kind != "gemini":
            return
        self.model = text(message.get("model")) or self.model
        tokens = mapping(message.get("tokens"))
        received = total(tokens.get("output"), tokens.get("thoughts"))
        thread.use(name, self.model, (integer(tokens.get("input")), received, integer(tokens.get("cached"))))
        for number, call in enumerate(sequence(message.get("toolCalls"))):
            if isinstance(call, dict):
                thread.timestamp = message.get("timestamp")
                self._call(call, text(call.get("id")) or f"{name}.{number}", name)
            else:
                thread.damaged(self._path, "holds a tool call that cannot be read", line=int(place.partition(".")[0]))

    def _say(self, name: str, kind: object, said: str) -> None:
        versions = self._versions.setdefault(name, [])
        if not said or said in versions[-1:]:
            return
        versions.append(said)
        key = name if len(versions) == 1 else f"{name}:{len(versions)}"
        if kind == "gemini":
            self.thread.say(key, "agent", said, name)
        else:
            is_typed = kind == "user" and not self.thread.subagent and not said.startswith(_SUMMARIES)
            self.thread.say(key, speaker_of(said, is_typed=is_typed), said)

    def _call(self, fields: dict[str, Any], name: str, turn: str) -> None:
        thread, arguments = self.thread, mapping(fields.get("args"))
        use = tools.use_of(text(fields.get("name")), fields.get("args"), self.cwd)
        call = thread.calls.get(name)
        # A call is written again as it progresses, and compaction can copy it into a new message.
        if call is None or (call.action.turn != turn and call.action.arguments != fields.get("args")):
            call = thread.act(name, use, turn)
        if not self.cwd and call.action.edits:
            # A relative path in a call, and the same path in full in its result, give the project's folder.
            asked, written = call.action.edits[0].path, text(dig(fields, "resultDisplay", "filePath"))
            self.cwd = written[: -len(asked) - 1] if written.endswith(("/" + asked, "\\" + asked)) else ""
        if subagent := text(fields.get("agentId")):
            thread.run.tie(subagent, call.id, text(arguments.get("agent_name")))
        if call.status is None and (outcome := tools.outcome_of(fields, use.effect)):
            thread.timestamp = fields.get("timestamp") or thread.timestamp
            self._result(call, outcome)

    def _result(self, call: RecordedCall, outcome: CallResult) -> None:
        if call.action.effect == "poll" and outcome.status == "ok":
            outcome = self._pass_on(call, outcome)
        self.thread.observe(call, outcome)
        if outcome.process:
            self._background[outcome.process] = call
        if outcome.status == "ok":
            self.thread.change(call, call.action.edits, creates=(outcome.output or "").startswith(_CREATED))

    def _pass_on(self, poll: RecordedCall, outcome: CallResult) -> CallResult:
        """File a background log under the command that wrote it, and return what is left for the poll itself."""
        polled = self._background.get(identifier(dig(poll.action.arguments, "pid")))
        if polled is None:
            return outcome
        log = outcome.output or ""
        header = _LOG_HEADER.match(log)
        news = polled.unshown(log[header.end() :] if header else log)
        seen = CallResult("running", news, lost="start" if header and header[1] else None)
        self.thread.observe(polled, seen, via=poll.id)  # The log never says whether the command has ended.
        return CallResult("ok")


TRANSCRIPTS = Transcripts(
    formats=(FileFormat(NAME, recognises, read, side_files),), folder="tmp", find=_find, parents=lambda _: ()
)
