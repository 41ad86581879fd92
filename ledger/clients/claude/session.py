"""Turns the records of a Claude Code session, and of its subagents, into entries."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...transcripts.calls import CallResult
from ...transcripts.conversation import Conversation, RecordedCall
from ...transcripts.files.source import SourceFile
from ...transcripts.values import integer, mapping, objects, text, texts, total
from ..common_reading import SessionRecord
from . import tools
from .background import STOPPING_TOOLS, BackgroundTasks
from .records import Attachment, Details, NestedProgress, Record

_NO_DETAILS = Details()
_CLIENT_VOICE = re.compile(
    r"\s*(?:<(?:command-|local-command-|bash-|ide_|task-notification|system-reminder|teammate-message"
    r"|user-prompt-submit-hook)|\[Request interrupted|\w+ hook feedback:|This session is being continued from)"
)
_BOILERPLATE = ("Caveat: The messages below", "<local-command-caveat>", "Base directory for this skill")
_AGENT_ID = re.compile(r"^agentId: ([\w-]+)", re.M)


class _Result(NamedTuple):
    """A `tool_result` block, and where it was read."""

    line: int
    record: Record
    block: dict[str, Any]
    is_alone: bool  # It is its record's only result, so the record's details are about it.


class _NestedRecord(NamedTuple):
    """A subagent's record, as a `progress` record of its parent repeats it."""

    line: int
    subagent: str
    cwd: str
    record: Record


class SessionReader:
    def __init__(self, run: SessionRecord, folder: Path) -> None:
        self.run = run
        self.ids: dict[str, None] = {}  # These two are ordered sets.
        self.cwds: dict[str, None] = {}
        self.version = ""
        self.model = ""
        self.title = ""
        self._folder = folder
        self._path = folder  # The file that is being read.
        self._cwd = ""
        self._seen: set[str] = set()
        self._tasks = BackgroundTasks()
        self._delegations: dict[str, list[RecordedCall]] = {}  # Calls by their prompt, until a subagent claims them.
        self._sidechains: dict[str, str] = {}
        self._nested: list[_NestedRecord] = []
        # A quick tool's result can be written before its call.
        self._early_results: dict[tuple[Conversation, str], _Result] = {}

    def read(self, source: SourceFile, subagent: str | None) -> None:
        self._path = source.path
        own = self.run.conversation(subagent)
        for line, record in source.records(Record):
            if cwd := text(record.cwd):
                self._cwd = cwd
            thread = own if subagent else self._thread_of(record)
            if thread is own and record.type != "progress":
                self._describe(record, is_main=subagent is None)
            thread.position = line
            thread.timestamp = record.timestamp
            self._take(thread, record)
        own.report_damage(source)

    def finish(self) -> None:
        """Take what `progress` records show of subagents, after their own files, which are the fuller copy."""
        ends = {name: thread.position for name, thread in self.run.conversations.items()}
        for line, subagent, cwd, record in self._nested:
            self._cwd = cwd
            thread = self.run.conversation(subagent)
            thread.position = ends.get(subagent) or line
            thread.timestamp = record.timestamp
            self._take(thread, record, is_copy=bool(ends.get(subagent)))
        for (thread, call), result in self._early_results.items():
            thread.position = result.line
            thread.timestamp = result.record.timestamp
            thread.note("gap", "A result has no call.", record=call)

    def _describe(self, record: Record, *, is_main: bool) -> None:
        if session := text(record.session) or text(record.session_id):
            self.ids[session] = None
        if self._cwd and (is_main or not self.cwds):
            self.cwds[self._cwd] = None
        if is_main or not self.version:
            self.version = text(record.version) or self.version
        if record.type == "summary":
            self.title = self.title or text(record.summary)
        else:
            self.title = text(record.custom_title) or text(record.ai_title) or self.title

    def _thread_of(self, record: Record) -> Conversation:
        if call := text(record.parent_tool_use_id):
            self.run.tie(call, call)
            return self.run.conversation(call)
        if record.is_sidechain is not True:
            return self.run.conversation()
        # Version 1 writes subagents into the main file, where only the parent links tell them apart.
        uuid = text(record.uuid)
        subagent = text(record.agent) or self._sidechains.get(text(record.parent_uuid)) or uuid or "sidechain"
        self._sidechains[uuid] = subagent
        return self.run.conversation(subagent)

    def _take(self, thread: Conversation, record: Record, *, is_copy: bool = False) -> None:
        kind = record.type
        uuid = text(record.uuid)
        if kind == "progress":
            self._keep_nested(thread, record)
            return
        if uuid in self._seen:  # Resuming and compacting append old records again.
            return
        if uuid:
            self._seen.add(uuid)
        if kind in ("assistant", "user"):
            self._message(thread, record, uuid or thread.place, is_copy)
        elif kind == "attachment" and isinstance(record.attachment, Attachment):
            self._attachment(thread, record.attachment, uuid or thread.place)
        elif kind == "queue-operation" and text(record.content).startswith("<task-notification>"):
            self._tasks.notified(thread, record.content)
        elif kind == "system" and record.subtype == "compact_boundary":
            thread.note("compacted", record=uuid)

    def _attachment(self, thread: Conversation, attachment: Attachment, uuid: str) -> None:
        if attachment.type == "queued_command":
            is_from_user = attachment.command_mode in (None, "prompt")
            self._prompt(thread, uuid, texts(attachment.prompt), is_from_user)

    def _keep_nested(self, thread: Conversation, record: Record) -> None:
        progress = record.data
        if not isinstance(progress, NestedProgress) or not isinstance(progress.message, Record):
            return
        call = text(record.delegating_call)
        subagent = text(progress.agent_id) or call or "sidechain"
        if call:
            self._tie(subagent, thread.calls.get(call), call)
        if progress.message.type != "progress":
            self._nested.append(_NestedRecord(thread.position, subagent, self._cwd, progress.message))

    def _message(self, thread: Conversation, record: Record, uuid: str, is_copy: bool) -> None:
        message = mapping(record.message)
        content = message.get("content")
        # A message with the key "0" is a string that was saved as an object, a key for each character.
        if "0" in message or not isinstance(content, (str, list)):
            thread.damaged(self._path, "holds a message whose content cannot be read")
            return
        if record.type == "assistant":
            self._reply(thread, record, uuid, is_copy)
            return
        results = [block for block in objects(content) if block.get("type") == "tool_result"]
        for block in results:
            self._result(thread, _Result(thread.position, record, block, is_alone=len(results) == 1))
        if not is_copy:
            origin = mapping(record.origin).get("kind", "human")
            is_from_user = origin == "human" and not (record.is_meta or record.is_summary)
            self._prompt(thread, uuid, texts(content), is_from_user)

    def _prompt(self, thread: Conversation, uuid: str, parts: list[str], is_from_user: bool) -> None:
        parts = [part for part in parts if not part.startswith(_BOILERPLATE)]
        if not parts:
            return
        whole = "\n".join(parts)
        self._tie_by_prompt(thread, whole)
        typed = []
        for part in parts:
            if is_from_user and not _CLIENT_VOICE.match(part):
                typed.append(part)
            elif "<task-notification>" in part:
                self._tasks.notified(thread, part)
        if typed and not thread.subagent:
            thread.say(uuid, "user", "\n".join(typed) or whole)
        else:
            thread.say(uuid, "system", whole)

    def _tie_by_prompt(self, thread: Conversation, prompt: str) -> None:
        """A subagent's first prompt is the one that the call which started it was given."""
        if not thread.subagent or thread.started is not None:
            return
        if waiting := self._delegations.get(prompt):
            self._tie(thread.subagent, waiting[0], waiting[0].id)

    def _reply(self, thread: Conversation, record: Record, uuid: str, is_copy: bool) -> None:
        message = record.message
        model = text(message.get("model"))
        turn = text(message.get("id")) or None
        said = "\n".join(texts(message["content"]))
        if model == "<synthetic>" or record.is_api_error is True:
            thread.say(uuid, "system", said)
            return
        if thread.subagent is None or not self.model:
            self.model = model or self.model
        if not is_copy:
            thread.say(uuid, "agent", said, turn)
        for block in objects(message["content"]):
            if block.get("type") == "tool_use":
                self._call(thread, block, turn)
        usage = mapping(message.get("usage"))
        if usage and not is_copy:
            cached = integer(usage.get("cache_read_input_tokens"))
            sent = total(usage.get("input_tokens"), usage.get("cache_creation_input_tokens"), cached)
            received = integer(usage.get("output_tokens"))
            # A record that was saved before its reply had stopped has the usage with which the stream opened.
            is_early = "stop_reason" in message and message["stop_reason"] is None
            thread.use(turn or uuid, model, (sent, received, cached), is_final=not is_early)

    def _call(self, thread: Conversation, block: dict[str, Any], turn: str | None) -> None:
        use = tools.use_of(text(block.get("name")), block.get("input"), self._cwd)
        if use.effect == "read" and use.paths and self._tasks.writing_to(use.paths[0]):
            use = replace(use, effect="poll")
        call = thread.act(text(block.get("id")) or thread.place, use, turn)
        if use.effect == "delegate":
            self._delegations.setdefault(text(mapping(use.arguments).get("prompt")), []).append(call)
        if early := self._early_results.pop((thread, call.id), None):
            self._result(thread, early)

    def _result(self, thread: Conversation, result: _Result) -> None:
        call_id = text(result.block.get("tool_use_id"))
        call = thread.calls.get(call_id)
        if call is None:
            self._early_results.setdefault((thread, call_id), result)
            return
        if call.status is not None:
            return
        output = "\n".join(texts(result.block.get("content")))
        failed = bool(result.block.get("is_error"))
        details = _details_of(result)
        if failed and _is_denial(result.record):
            thread.observe(call, CallResult("denied", output))
        elif call.action.effect == "shell":
            self._shell_ended(thread, call, tools.shell_outcome(output, details, failed=failed, folder=self._folder))
        elif failed:
            thread.observe(call, CallResult(tools.failure_status(output), output))
        elif call.action.effect == "poll":
            is_passed_on = self._tasks.polled(thread, call, output)
            thread.observe(call, CallResult("ok", None if is_passed_on else output))
        elif call.action.effect == "delegate":
            self._delegated(thread, call, output, details)
        else:
            self._succeeded(thread, call, output, details)

    def _shell_ended(self, thread: Conversation, call: RecordedCall, outcome: CallResult) -> None:
        thread.observe(call, outcome)
        if outcome.process:
            self._tasks.calls[outcome.process] = call
        elif outcome.status == "ok" and outcome.output:
            self._tasks.printed(thread, call, outcome.output)

    def _succeeded(self, thread: Conversation, call: RecordedCall, output: str, details: Details) -> None:
        thread.observe(call, CallResult("ok", output))
        action = call.action
        if action.edits:
            first = action.edits[0]  # They are all of one file, which any of the tools can create.
            thread.change(call, [replace(first, op="write")], creates=tools.creates(first, output, details))
        elif action.effect == "edit":
            thread.damaged(self._path, "reports an edit whose call names no file")
        elif action.tool in STOPPING_TOOLS:
            self._tasks.stopped(thread, call)

    def _delegated(self, thread: Conversation, call: RecordedCall, output: str, details: Details) -> None:
        if subagent := text(details.agent_id) or _agent_id_in(output):
            self._tie(subagent, call, call.id)
            self._tasks.calls[subagent] = call
        if details.is_async is True or output.startswith("Async agent launched"):
            thread.observe(call, CallResult("running"))
        else:
            thread.observe(call, CallResult("ok", output))

    def _tie(self, subagent: str, call: RecordedCall | None, call_id: str) -> None:
        arguments = mapping(call.action.arguments) if call else {}
        self.run.tie(subagent, call_id, text(arguments.get("subagent_type")))
        waiting = self._delegations.get(text(arguments.get("prompt")), [])
        if call in waiting:
            waiting.remove(call)


def _details_of(result: _Result) -> Details:
    details = result.record.details or result.record.tool_use_result
    if result.is_alone and isinstance(details, Details):
        return details
    return _NO_DETAILS


def _is_denial(record: Record) -> bool:
    return bool(record.denial) or mapping(record.permission).get("decision") == "reject"


def _agent_id_in(output: str) -> str:
    named = _AGENT_ID.search(output)
    return named[1] if named else ""
