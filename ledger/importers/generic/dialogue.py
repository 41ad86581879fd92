"""Records a conversation whose tools are known only by name, and whose ids may be missing or repeated."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from typing import Any

from msgspec.structs import replace

from ...base.text import storable
from ...core.events import Edit, SessionDescribed, SessionOpened
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.conversation import EpochTime, RecordedCall, RunBuilder, Speaker
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import absolute, dig, first_text, integer, is_within, mapping, number, total
from .outcomes import outcome_of
from .tools import Use, use_of

# Tools through which an agent gives its last word.
_CLOSING_TOOLS = frozenset({"finish", "submit", "final_answer", "attempt_completion", "task_done", "submit_answer"})
_UPLOADED = re.compile(r"<uploaded_files>\s*(/[^\s<]+)\s*</uploaded_files>")
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd)\b")
_TEMPORARY = ("/tmp/", "/var/", "/dev/")
_LATEST_SECONDS = 1 << 35


class Dialogue:
    def __init__(self, run: RunBuilder | None = None, subagent: str | None = None, project: str | None = None) -> None:
        self.run = run or RunBuilder()
        self.thread = self.run.conversation(subagent)
        self.project = project
        self.cwd = project
        self.model: str | None = None
        self.running: RecordedCall | None = None  # The command that a lasting shell is still busy with.
        self._turn: str | None = None
        self._waiting: list[tuple[str, RecordedCall]] = []  # Calls without a result, with the source's own ids.
        self._answered: set[str] = set()  # The source's ids of the calls that have a result.
        self._latest: dict[str | None, str] = {}  # The run's id for each of the source's; under None, the last call's.
        self._creating: set[str] = set()  # Calls whose success means a new file.
        self._call_ids: Counter[str] = Counter()
        self._message_ids: Counter[str] = Counter()
        self._usage: dict[str, tuple[int | None, int | None, float | None]] = {}
        self._has_moved = False  # A command may have left the folder that the shell began in.

    def advance(self, when: object = None, position: int | None = None) -> None:
        """Go on to the next record. `when` is ISO 8601 text, seconds since 1970 or an EpochTime."""
        seconds = None if isinstance(when, str) else number(when)
        self.thread.position = self.thread.position + 1 if position is None else position
        self.thread.timestamp = EpochTime(round(seconds * 1e6)) if seconds and 0 < seconds < _LATEST_SECONDS else when

    def begin_turn(self, name: str | None = None) -> None:
        self._turn = name or self.thread.place

    def say(self, speaker: Speaker, words: str) -> None:
        if speaker == "user" and self.project is None and (uploaded := _UPLOADED.search(words)):
            self.project = uploaded[1]
        if words.strip():
            turn = self._turn if speaker == "agent" else None
            self.thread.say(_unique(self.thread.place, self._message_ids), speaker, words, turn)

    def call(self, given_id: str | None, tool: str, arguments: Any, use: Use | None = None) -> RecordedCall:
        use = use or use_of(tool, arguments)
        cwd = None if use.effect == "other" else absolute(use.cwd, self.cwd) if use.cwd else self.cwd
        prefix = f"{self.thread.subagent}:" if self.thread.subagent and given_id else ""
        name = _unique(prefix + (given_id or f"call-{self.thread.place}"), self._call_ids)
        request = ToolUse(tool, use.effect, arguments, cwd, use.command, use.paths, use.edits)
        call = self.thread.act(name, request, self._turn)
        self._waiting.append((given_id or "", call))
        self._latest[given_id] = self._latest[None] = call.id
        self._has_moved |= bool(use.cwd or _CHANGES_FOLDER.search(use.command or ""))
        if use.creates:
            self._creating.add(call.id)
        if tool in _CLOSING_TOOLS:
            self.say("agent", first_text(mapping(arguments), "message", "final_thought", "answer", "result", "summary"))
        return call

    def waiting(self, given_id: str | None) -> RecordedCall | None:
        """The call that a result belongs to: the first one of the latest turn that has its id and no result yet."""
        found = None
        if not given_id or given_id in self._latest:
            for known, call in reversed(self._waiting):
                if found and call.action.turn != found.action.turn:
                    break
                if not given_id or known == given_id:
                    found = call
        if found is None and self._waiting and not self._waiting[-1][0] and given_id not in self._answered:
            return self.waiting(None)  # The calls were written without ids, and the results with them.
        return found

    def result(self, given_id: str | None, content: object, failed: bool | None = None) -> None:
        if call := self.waiting(given_id):
            self.end(call, outcome_of(call.action.effect, content, failed))
        elif given_id not in self._answered:
            self.thread.note("gap", "A result has no call.")

    def report_damage(self, source: SourceFile) -> None:
        """What was lost could have been any step, so the doubt goes at the end, where it covers every test run."""
        for line, what, recovered in source.damage:
            self.advance()
            self.thread.damaged(source.path, what, line=line, recovered=recovered)

    def latest_call(self, given_id: str | None) -> str | None:
        """The run's own id for the latest call with this id of the source's, or for the latest of all."""
        return self._latest.get(given_id) or self._latest.get(None)

    def end(self, call: RecordedCall, outcome: CallResult, duration_ms: int | None = None) -> None:
        if call.action.effect == "poll" and self.running:
            self.poll(call, outcome)
            self.close(call)
            return
        self._stop_waiting(call)
        if outcome.status == "running" and call.action.effect == "shell":
            self.running = call
        self._observe(call, outcome, duration_ms)
        if call.action.edits and outcome.status == "ok":
            is_new = call.id in self._creating or (outcome.output or "").startswith("File created")
            self.thread.change(call, _edits_in_full(call), creates=is_new)

    def close(self, poll: RecordedCall) -> None:
        """End a poll whose output has gone to the command that it looked at."""
        self._stop_waiting(poll)
        self._observe(poll, CallResult("ok"))

    def _stop_waiting(self, call: RecordedCall) -> None:
        for index in reversed(range(len(self._waiting))):
            if self._waiting[index][1] is call:
                self._answered.add(self._waiting.pop(index)[0])
                return

    def poll(self, by: RecordedCall, outcome: CallResult) -> None:
        """Pass what a later look at the shell showed to the command that was still running."""
        if self.running and outcome.status != "denied":
            if outcome.status != "running" and "C-c" in mapping(by.action.arguments).values():
                outcome = replace(outcome, status="interrupted")
            self._observe(self.running, outcome, via=by.id)
            if outcome.status != "running":
                self.running = None

    def _observe(
        self, call: RecordedCall, outcome: CallResult, duration_ms: int | None = None, via: str | None = None
    ) -> None:
        self.thread.observe(call, outcome, duration_ms=duration_ms, via=via)
        if outcome.cwd and call.action.effect == "shell":
            self.move_to(outcome.cwd)

    def move_to(self, cwd: str) -> None:
        self.cwd = cwd
        if self.project is None and not self._has_moved:
            self.project = cwd

    def spend(self, usage: object, cost_usd: object = None, model: str | None = None) -> None:
        """Record the current turn's usage, under OpenAI's, Anthropic's or Inspect's names."""
        fields, turn = mapping(usage), self._turn or self.thread.place
        self.model = self.model or model or None
        read = total(fields.get("cache_read_input_tokens"), fields.get("input_tokens_cache_read"))
        written = total(fields.get("cache_creation_input_tokens"), fields.get("input_tokens_cache_write"))
        sent = integer(fields.get("prompt_tokens"))
        if sent is None:  # These APIs count cached tokens apart.
            sent = total(fields.get("input_tokens"), read, written)
        received = integer(fields.get("completion_tokens", fields.get("output_tokens")))
        cached = integer(fields.get("cached_tokens", dig(fields, "prompt_tokens_details", "cached_tokens")))
        cost = number(cost_usd)
        self._usage[turn] = sent, received, cost
        self.thread.use(turn, model, (sent, received, read if cached is None else cached), cost)

    def absorb_usage(self, subagent: Dialogue) -> None:
        self._usage.update(subagent._usage)

    def finish(self, name: str, session: str, source: SourceFile, described: SessionDescribed) -> Transcript:
        """The run. Totals that `described` lacks are summed from the turns."""
        if not self.run.keys and described.reward is not None:
            self.thread.note("gap", "The run was graded, but none of its steps was saved.")
        sent, received, costs = zip(*self._usage.values(), strict=True) if self._usage else ((), (), ())
        known_costs = [cost for cost in costs if cost is not None]
        sums = {
            "model": self.model,
            "input_tokens": total(*sent),
            "output_tokens": total(*received),
            "cost_usd": sum(known_costs) if known_costs else None,
        }
        described = replace(described, **{key: value for key, value in sums.items() if getattr(described, key) is None})
        opened = SessionOpened(format=name, session=session, source=storable(str(source.path)), cwd=self._folder())
        return self.run.finish(opened, described)

    def _folder(self) -> str | None:
        """The project's folder, unless every edit was elsewhere: then the shell merely began there."""
        applied = (call for call in self.thread.calls.values() if call.status == "ok")
        paths = (edit.path for call in applied for edit in _edits_in_full(call))
        edited = [path for path in paths if path.startswith("/") and not path.startswith(_TEMPORARY)]
        project = self.project
        if project and project.startswith("/") and edited and not any(is_within(path, project) for path in edited):
            return posixpath.commonpath([project, *edited])
        return project


def _edits_in_full(call: RecordedCall) -> list[Edit]:
    """The call's edits, with their paths as seen from its folder."""
    cwd, edits = call.action.cwd, call.action.edits or ()
    return [replace(edit, path=absolute(edit.path, cwd), to=edit.to and absolute(edit.to, cwd)) for edit in edits]


def _unique(name: str, used: Counter[str]) -> str:
    used[name] += 1
    return name if used[name] == 1 else _unique(f"{name}#{used[name]}", used)
