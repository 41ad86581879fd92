"""Turns the records of a Claude Code session, and of its subagents, into entries."""

import re
from pathlib import Path
from typing import Any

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


class SessionReader:
    def __init__(self, run: SessionRecord, folder: Path) -> None:
        self.run = run
        self.ids: dict[str, None] = {}  # These two are ordered sets.
        self.cwds: dict[str, None] = {}
        self.version = self.model = self.title = ""
        self._folder = self._path = folder
        self._cwd = ""
        self._seen: set[str] = set()
        self._tasks = BackgroundTasks()
        self._delegations: dict[str, list[RecordedCall]] = {}  # Calls by their prompt, until a subagent claims them.
        self._sidechains: dict[str, str] = {}
        self._nested: list[tuple[int, str, str, Record]] = []
        # A quick tool's result can be written before its call. It waits here, with its line.
        self._early: dict[tuple[Conversation, str], tuple[int, Record, dict[str, Any], bool]] = {}

    def read(self, source: SourceFile, subagent: str | None) -> None:
        self._path = source.path
        own = self.run.conversation(subagent)
        for line, record in source.records(Record):
            if cwd := text(record.cwd):
                self._cwd = cwd
            thread = own if subagent else self._thread_of(record)
            if thread is own and record.type != "progress":
                self._describe(record, is_main=subagent is None)
            thread.position, thread.timestamp = line, record.timestamp
            self._take(thread, record)
        own.report_damage(source)

    def finish(self) -> None:
        """Take what `progress` records show of subagents, after their own files, which are the fuller copy."""
        ends = {name: thread.position for name, thread in self.run.conversations.items()}
        for line, subagent, cwd, record in self._nested:
            self._cwd = cwd
            thread = self.run.conversation(subagent)
            thread.position, thread.timestamp = ends.get(subagent) or line, record.timestamp
            self._take(thread, record, is_copy=bool(ends.get(subagent)))
        for (thread, call), (line, record, _, _) in self._early.items():
            thread.position, thread.timestamp = line, record.timestamp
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
        kind, uuid = record.type, text(record.uuid)
        if kind == "progress":
            self._keep_nested(thread, record)
            return
        if uuid in self._seen:  # Resuming and compacting append old records again.
            return
        if uuid:
            self._seen.add(uuid)
        if kind in ("assistant", "user"):
            self._message(thread, record, uuid or thread.place, is_copy)
        elif kind == "attachment" and isinstance(sent := record.attachment, Attachment):
            if sent.type == "queued_command":
                self._prompt(thread, uuid or thread.place, texts(sent.prompt), sent.command_mode in (None, "prompt"))
        elif kind == "queue-operation" and text(record.content).startswith("<task-notification>"):
            self._tasks.notified(thread, record.content)
        elif kind == "system" and record.subtype == "compact_boundary":
            thread.note("compacted", record=uuid)

    def _keep_nested(self, thread: Conversation, record: Record) -> None:
        if isinstance(record.data, NestedProgress) and isinstance(record.data.message, Record):
            call = text(record.delegating_call)
            subagent = text(record.data.agent_id) or call or "sidechain"
            if call:
                self._tie(subagent, thread.calls.get(call), call)
            if record.data.message.type != "progress":
                self._nested.append((thread.position, subagent, self._cwd, record.data.message))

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
            self._result(thread, record, block, len(results) == 1)
        if not is_copy:
            origin = mapping(record.origin).get("kind", "human")
            self._prompt(thread, uuid, texts(content), origin == "human" and not (record.is_meta or record.is_summary))

    def _prompt(self, thread: Conversation, uuid: str, parts: list[str], is_user: bool) -> None:
        parts = [part for part in parts if not part.startswith(_BOILERPLATE)]
        if not parts:
            return
        whole = "\n".join(parts)
        if thread.subagent and thread.started is None and (waiting := self._delegations.get(whole)):
            self._tie(thread.subagent, waiting[0], waiting[0].id)
        for part in parts:
            if "<task-notification>" in part and (not is_user or _CLIENT_VOICE.match(part)):
                self._tasks.notified(thread, part)
        typed = [part for part in parts if not _CLIENT_VOICE.match(part)] if is_user and not thread.subagent else []
        thread.say(uuid, "user" if typed else "system", "\n".join(typed) or whole)

    def _reply(self, thread: Conversation, record: Record, uuid: str, is_copy: bool) -> None:
        message = record.message
        model, turn = text(message.get("model")), text(message.get("id")) or None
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
        if not is_copy and (usage := mapping(message.get("usage"))):
            cached = integer(usage.get("cache_read_input_tokens"))
            sent = total(usage.get("input_tokens"), usage.get("cache_creation_input_tokens"), cached)
            thread.use(turn or uuid, model, (sent, integer(usage.get("output_tokens")), cached))

    def _call(self, thread: Conversation, block: dict[str, Any], turn: str | None) -> None:
        use = tools.use_of(text(block.get("name")), block.get("input"), self._cwd)
        if use.effect == "read" and use.paths and self._tasks.writing_to(use.paths[0]):
            use = replace(use, effect="poll")
        call = thread.act(text(block.get("id")) or thread.place, use, turn)
        if use.effect == "delegate":
            self._delegations.setdefault(text(mapping(use.arguments).get("prompt")), []).append(call)
        if early := self._early.pop((thread, call.id), None):
            self._result(thread, *early[1:])

    def _result(self, thread: Conversation, record: Record, block: dict[str, Any], is_alone: bool) -> None:
        if (call := thread.calls.get(named := text(block.get("tool_use_id")))) is None:
            self._early.setdefault((thread, named), (thread.position, record, block, is_alone))
            return
        if call.status is not None:
            return
        found = record.details or record.tool_use_result
        details = found if is_alone and isinstance(found, Details) else _NO_DETAILS
        result, failed = "\n".join(texts(block.get("content"))), bool(block.get("is_error"))
        action = call.action
        if failed and (record.denial or mapping(record.permission).get("decision") == "reject"):
            thread.observe(call, CallResult("denied", result))
        elif action.effect == "shell":
            outcome = tools.shell_outcome(result, details, failed=failed, folder=self._folder)
            thread.observe(call, outcome)
            if outcome.process:
                self._tasks.calls[outcome.process] = call
            elif outcome.status == "ok" and outcome.output:
                self._tasks.printed(thread, call, outcome.output)
        elif failed:
            thread.observe(call, CallResult(tools.failure_status(result), result))
        elif action.effect == "poll":
            is_passed_on = self._tasks.polled(thread, call, result)
            thread.observe(call, CallResult("ok", None if is_passed_on else result))
        elif action.effect == "delegate":
            self._delegated(thread, call, result, details)
        else:
            thread.observe(call, CallResult("ok", result))
            if action.edits:
                first = action.edits[0]  # They are all of one file, which any of the tools can make.
                thread.change(call, [replace(first, op="write")], creates=tools.creates(first, result, details))
            elif action.effect == "edit":
                thread.damaged(self._path, "reports an edit whose call names no file")
            elif action.tool in STOPPING_TOOLS:
                self._tasks.stopped(thread, call)

    def _delegated(self, thread: Conversation, call: RecordedCall, result: str, details: Details) -> None:
        named = _AGENT_ID.search(result)
        if subagent := text(details.agent_id) or (named[1] if named else ""):
            self._tie(subagent, call, call.id)
            self._tasks.calls[subagent] = call
        is_async = details.is_async is True or result.startswith("Async agent launched")
        thread.observe(call, CallResult("running") if is_async else CallResult("ok", result))

    def _tie(self, subagent: str, call: RecordedCall | None, call_id: str) -> None:
        arguments = mapping(call.action.arguments) if call else {}
        self.run.tie(subagent, call_id, text(arguments.get("subagent_type")))
        waiting = self._delegations.get(text(arguments.get("prompt")), [])
        if call in waiting:
            waiting.remove(call)
