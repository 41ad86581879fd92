"""Turns the messages of one OpenCode session or subagent into steps. Those of versions 1 and 2 can be mixed."""

from ...transcripts.calls import CallResult
from ...transcripts.conversation import EpochTime
from ...transcripts.values import dig, first_text, integer, mapping, number, objects, text, total
from ..common_reading import SessionRecord, speaker_of
from ..common_tools import use_of
from .database import Fields
from .hooks import KINDS, command_outcome, outcome_of

_LATEST_MS = 1 << 43
_STILL_ARRIVING = ("pending", "streaming")  # Said of a call's arguments.


class Thread:
    def __init__(self, record: SessionRecord, subagent: str | None, cwd: str) -> None:
        self.model = ""  # The latest.
        self._record = record
        self._conversation = record.conversation(subagent)
        self._cwd = cwd

    def take(self, message: Fields) -> None:
        if "info" in message:
            self._take_version_1(mapping(message["info"]), objects(message.get("parts")))
        else:
            self._take_version_2(message)

    def _take_version_1(self, message: Fields, parts: list[Fields]) -> None:
        self.model = text(message.get("modelID")) or self.model
        self._cwd = text(dig(message, "path", "cwd")) or self._cwd
        for part in parts:
            self._conversation.position += 1
            self._take_part(message, part)
        self._record_usage(message)

    def _take_part(self, message: Fields, part: Fields) -> None:
        conversation = self._conversation
        kind = part.get("type")
        key = text(part.get("id")) or conversation.place
        turn = text(message.get("id"))
        said = text(part.get("text"))
        state = mapping(part.get("state"))
        times = mapping(state.get("time") or part.get("time"))
        is_whole = times.get("end") or dig(message, "time", "completed")
        self._set_time(times.get("start") or dig(message, "time", "created"))
        if kind == "text" and message.get("role") == "user":
            conversation.say(key, speaker_of(said, is_typed=not part.get("synthetic")), said)
        elif kind == "text" and is_whole:
            is_summary = message.get("summary") is True
            conversation.say(key, "system" if is_summary else "agent", said, turn)
        elif kind == "compaction":
            conversation.note("compacted", record=key)
        elif kind == "tool":
            self._take_call(text(part.get("callID")) or key, text(part.get("tool")), state, turn, times.get("end"))

    def _take_version_2(self, message: Fields) -> None:
        conversation = self._conversation
        conversation.position += 1
        self._set_time(dig(message, "time", "created"))
        kind = message.get("type")
        # A fork gives new ids to what it copies. With `@` in its key, a copy is known by what it says.
        key = f"{text(message.get('id')) or conversation.place}@"
        said = text(message.get("text"))
        if kind == "user":
            conversation.say(key, speaker_of(said), said)
        elif kind == "assistant":
            self._take_reply(key, message)
        elif kind == "synthetic":
            conversation.say(key, "system", said)
            self._take_notice(key, said, mapping(message.get("metadata")))
        elif kind == "compaction" and message.get("status") == "completed":
            conversation.note("compacted", record=key)
            conversation.say(key, "system", text(message.get("summary")))
            self._record_usage(message)
        elif kind == "location-switched":
            self._cwd = text(dig(message, "location", "directory")) or self._cwd

    def _take_reply(self, key: str, message: Fields) -> None:
        turn = text(message.get("id"))
        self.model = text(dig(message, "model", "id")) or self.model
        self._record_usage(message)
        parts = objects(message.get("content"))
        for number_in_reply, part in enumerate(parts, 1):
            self._conversation.position += 1
            part_key = f"{key}{number_in_reply}"
            times = mapping(part.get("time"))
            is_whole = number_in_reply < len(parts) or dig(message, "time", "completed")
            if part.get("type") == "text" and is_whole:
                self._conversation.say(part_key, "agent", text(part.get("text")), turn)
            elif part.get("type") == "tool":
                self._set_time(times.get("ran") or times.get("created"))
                call = text(part.get("id")) or part_key
                self._take_call(call, text(part.get("name")), mapping(part.get("state")), turn, times.get("completed"))

    def _take_call(self, name: str, tool: str, state: Fields, turn: str, ended_ms: object) -> None:
        if state.get("status") in _STILL_ARRIVING:
            return
        arguments = mapping(state.get("input"))
        metadata = mapping(state.get("metadata"))
        use = use_of(KINDS, tool, state.get("input"), self._cwd)
        call = self._conversation.act(name, use, turn)
        subagent = first_text(metadata, "sessionId", "sessionID")
        if subagent and use.effect == "delegate":
            self._record.tie(subagent, call.id, first_text(arguments, "subagent_type", "agent"))
        if result := outcome_of(use.effect, state):
            self._set_time(ended_ms)
            creates = metadata.get("exists") is False or (result.output or "").startswith("Created file")
            self._record.end(self._conversation, call, result, creates=creates)

    def _take_notice(self, key: str, said: str, metadata: Fields) -> None:
        """A command or a subagent has ended in the background. The text is its output, between two tags."""
        output = said.partition('">\n')[2].rpartition("\n</")[0]
        if metadata.get("state") != "completed":
            result = CallResult("interrupted", output)
        elif metadata.get("source") == "shell":
            result = command_outcome(output, metadata, keeps_end=True)
        else:
            result = CallResult("ok", output)
        self._record.follow(self._conversation, first_text(metadata, "shellID", "childID"), result, key)

    def _record_usage(self, message: Fields) -> None:
        has_ended = dig(message, "time", "completed") or message.get("status") == "completed"
        if not has_ended:
            return
        tokens = mapping(message.get("tokens"))
        cached = integer(dig(tokens, "cache", "read"))
        sent = total(tokens.get("input"), cached, dig(tokens, "cache", "write"))
        received = total(tokens.get("output"), tokens.get("reasoning"))
        cost_usd = number(message.get("cost"))
        self._conversation.use(text(message.get("id")), self.model, (sent, received, cached), cost_usd)

    def _set_time(self, milliseconds: object) -> None:
        count = integer(milliseconds)
        if count and 0 < count < _LATEST_MS:
            self._conversation.timestamp = EpochTime(count * 1000)
        else:
            self._conversation.timestamp = None
