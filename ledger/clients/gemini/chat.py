"""Turns the rows of one Gemini CLI chat into entries."""

import re
from pathlib import Path
from typing import Any

from ...core.events import Lost
from ...transcripts.calls import CallResult
from ...transcripts.conversation import Conversation, RecordedCall
from ...transcripts.values import dig, identifier, integer, mapping, microseconds, sequence, text, texts, total
from ..common_reading import speaker_of
from . import tools

_WORKSPACE = re.compile(r"Workspace Directories:\W{0,40}\n\s{0,40}- (.+)|working in the directory: (.+)")
_SUMMARIES = ("<summary>", "<state_snapshot>", "System: ", "<hook_context>")
_CREATED = ("Successfully created", "Created new file")
_LOG_HEADER = re.compile(r"Full Log Output:\n|(Showing last \d[^\n]*+)\n")


class Chat:
    def __init__(self, thread: Conversation, path: Path, cwd: str) -> None:
        self.thread = thread
        self.cwd = cwd
        self.model = ""
        self.title = ""
        self._path = path
        self._positions: dict[str, int] = {}
        self._latest = 0
        self._versions: dict[str, list[str]] = {}
        self._background: dict[str | None, RecordedCall] = {}  # By process id.

    def take(self, row: dict[str, Any], line: int) -> None:
        settings = mapping(row.get("$set")) or row
        self.title = text(settings.get("summary")) or self.title
        for number, message in enumerate(sequence(settings.get("messages"))):
            self._message(mapping(message), line, f"{line}.{number}")
        if "type" in row:
            self._message(row, line, str(line))
        # What is taken out of the model's view still happened, so nothing is removed.
        self.thread.position = self._latest
        place = f"{self.thread.place}:{line}"
        if "$rewindTo" in row:
            self.thread.note("rewound", f"Back to before message {text(row['$rewindTo'])}.", record=place)
        elif mapping(row.get("$patch")).get("removeIds"):
            self.thread.note("compacted", record=place)
        elif settings is not row and "sessionId" in settings:
            self.thread.note("resumed", record=place)

    def _message(self, message: dict[str, Any], line: int, place: str) -> None:
        thread = self.thread
        kind = message.get("type")
        name = text(message.get("id")) or f"{thread.subagent or 'main'}@{place}"
        thread.position = self._position_of(name, message)
        thread.timestamp = message.get("timestamp")
        said = "".join(texts(message.get("content")))
        if kind == "user" and said.startswith(("<session_context>", "This is the Gemini CLI.")):
            self.cwd = self.cwd or _workspace_in(said)
            return
        self._say(name, kind, said)
        if kind == "gemini":
            self._usage_and_calls(name, message, line)

    def _position_of(self, name: str, message: dict[str, Any]) -> int:
        """One session can span files and both layouts, so its clock orders it where line numbers would not."""
        if name not in self._positions:
            written_ms = (microseconds(message.get("timestamp")) or 0) // 1000
            self._latest = max(self._latest + 1, written_ms)
            self._positions[name] = self._latest
        return self._positions[name]

    def _usage_and_calls(self, name: str, message: dict[str, Any], line: int) -> None:
        thread = self.thread
        self.model = text(message.get("model")) or self.model
        tokens = mapping(message.get("tokens"))
        received = total(tokens.get("output"), tokens.get("thoughts"))
        thread.use(name, self.model, (integer(tokens.get("input")), received, integer(tokens.get("cached"))))
        for number, call in enumerate(sequence(message.get("toolCalls"))):
            if isinstance(call, dict):
                thread.timestamp = message.get("timestamp")
                self._call(call, text(call.get("id")) or f"{name}.{number}", name)
            else:
                thread.damaged(self._path, "holds a tool call that cannot be read", line=line)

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
        thread = self.thread
        use = tools.use_of(text(fields.get("name")), fields.get("args"), self.cwd)
        call = thread.calls.get(name)
        # A call is written again as it progresses, and compaction can copy it into a new message.
        if call is None or (call.action.turn != turn and call.action.arguments != fields.get("args")):
            call = thread.act(name, use, turn)
        if not self.cwd and call.action.edits:
            self.cwd = _folder_of_edit(call.action.edits[0].path, text(dig(fields, "resultDisplay", "filePath")))
        if subagent := text(fields.get("agentId")):
            thread.run.tie(subagent, call.id, text(dig(fields, "args", "agent_name")))
        if call.status is not None:
            return
        if outcome := tools.outcome_of(fields, use.effect):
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
        """Record a background log under the command that wrote it, and return what is left for the poll itself."""
        polled = self._background.get(identifier(dig(poll.action.arguments, "pid")))
        if polled is None:
            return outcome
        log = outcome.output or ""
        lost: Lost = None
        if header := _LOG_HEADER.match(log):
            log = log[header.end() :]
            if header[1]:
                lost = "start"
        # The log never says whether the command has ended.
        self.thread.observe(polled, CallResult("running", polled.unshown(log), lost=lost), via=poll.id)
        return CallResult("ok")


def _workspace_in(context: str) -> str:
    workspace = _WORKSPACE.search(context)
    if workspace is None:
        return ""
    return (workspace[1] or workspace[2]).strip()


def _folder_of_edit(asked: str, written: str) -> str:
    """A relative path in a call, and the same path in full in its result, give the project's folder."""
    for separator in "/\\":
        if written.endswith(separator + asked):
            return written.removesuffix(separator + asked)
    return ""
