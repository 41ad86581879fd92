"""Records a conversation whose tools are known only by name, and whose ids may be missing or repeated."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...base.text import storable
from ...core.events import Edit, SessionDescribed, SessionOpened
from ...transcripts.calls import CallResult, ToolUse
from ...transcripts.conversation import EpochTime, RecordedCall, RunBuilder, Speaker, TokenCounts
from ...transcripts.files.source import SourceFile
from ...transcripts.transcript import Transcript
from ...transcripts.values import absolute, dig, first_text, integer, is_within, mapping, number, total
from .outcomes import outcome_of
from .tools import Use, use_of

# Tools through which an agent gives its final answer.
_CLOSING_TOOLS = frozenset({"finish", "submit", "final_answer", "attempt_completion", "task_done", "submit_answer"})
_UPLOADED = re.compile(r"<uploaded_files>\s*(/[^\s<]+)\s*</uploaded_files>")
_CHANGES_FOLDER = re.compile(r"\b(?:cd|pushd)\b")
_TEMPORARY = ("/tmp/", "/var/", "/dev/")
_LATEST_SECONDS = 1 << 35


class _TurnUsage(NamedTuple):
    sent: int | None
    received: int | None
    cost_usd: float | None


class Dialogue:
    def __init__(self, run: RunBuilder | None = None, subagent: str | None = None, project: str | None = None) -> None:
        self.run = run or RunBuilder()
        self.thread = self.run.conversation(subagent)
        self.project = project
        self.cwd = project
        self.model: str | None = None
        self.running: RecordedCall | None = None  # The command that a persistent shell is still running.
        self._turn: str | None = None
        self._waiting: list[tuple[str, RecordedCall]] = []  # Calls without a result, with the source's own ids.
        self._answered: set[str] = set()  # The source's ids of the calls that have a result.
        self._latest: dict[str | None, str] = {}  # The run's id for each of the source's; under None, the last call's.
        self._creating: set[str] = set()  # Calls whose success means a new file.
        self._call_ids: Counter[str] = Counter()
        self._message_ids: Counter[str] = Counter()
        self._usage: dict[str, _TurnUsage] = {}
        self._may_have_moved = False  # Whether a command may have left the folder that the shell began in.

    def advance(self, when: object = None, position: int | None = None) -> None:
        """Go on to the next record. `when` is ISO 8601 text, seconds since 1970 or an EpochTime."""
        if position is None:
            position = self.thread.position + 1
        self.thread.position = position
        self.thread.timestamp = _timestamp(when)

    def begin_turn(self, name: str | None = None) -> None:
        self._turn = name or self.thread.place

    def say(self, speaker: Speaker, words: str) -> None:
        if speaker == "user" and self.project is None:
            self.project = _uploaded_folder(words)
        if words.strip():
            turn = self._turn if speaker == "agent" else None
            self.thread.say(_unique(self.thread.place, self._message_ids), speaker, words, turn)

    def call(self, given_id: str | None, tool: str, arguments: Any, use: Use | None = None) -> RecordedCall:
        use = use or use_of(tool, arguments)
        request = ToolUse(tool, use.effect, arguments, self._cwd_of(use), use.command, use.paths, use.edits)
        call = self.thread.act(self._new_call_id(given_id), request, self._turn)
        self._waiting.append((given_id or "", call))
        self._latest[given_id] = call.id
        self._latest[None] = call.id
        if use.cwd or _CHANGES_FOLDER.search(use.command or ""):
            self._may_have_moved = True
        if use.creates:
            self._creating.add(call.id)
        if tool in _CLOSING_TOOLS:
            self.say("agent", first_text(mapping(arguments), "message", "final_thought", "answer", "result", "summary"))
        return call

    def _cwd_of(self, use: Use) -> str | None:
        if use.effect == "other":
            return None
        if use.cwd:
            return absolute(use.cwd, self.cwd)
        return self.cwd

    def _new_call_id(self, given_id: str | None) -> str:
        if not given_id:
            name = f"call-{self.thread.place}"
        elif self.thread.subagent:
            name = f"{self.thread.subagent}:{given_id}"
        else:
            name = given_id
        return _unique(name, self._call_ids)

    def waiting(self, given_id: str | None) -> RecordedCall | None:
        """The call that a result belongs to: the first one of the latest turn that has its id and no result yet."""
        if not given_id or given_id in self._latest:
            found = self._first_waiting_of_latest_turn(given_id)
            if found:
                return found
        if not self._waiting or given_id in self._answered:
            return None
        last_id, _ = self._waiting[-1]
        if last_id:
            return None
        return self._first_waiting_of_latest_turn(None)  # The source gives ids to its results but not to its calls.

    def _first_waiting_of_latest_turn(self, given_id: str | None) -> RecordedCall | None:
        found = None
        for call_id, call in reversed(self._waiting):
            if found and call.action.turn != found.action.turn:
                break
            if not given_id or call_id == given_id:
                found = call
        return found

    def result(self, given_id: str | None, content: object, failed: bool | None = None) -> None:
        if call := self.waiting(given_id):
            self.end(call, outcome_of(call.action.effect, content, failed))
        elif given_id not in self._answered:
            self.thread.note("gap", "A result has no call.")

    def report_damage(self, source: SourceFile) -> None:
        """A lost line could have been any step, so it is noted at the end, where it casts doubt on every test run."""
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
            self.thread.change(call, _edits_with_full_paths(call), creates=is_new)

    def close(self, poll: RecordedCall) -> None:
        """End a poll whose output has gone to the command that it looked at."""
        self._stop_waiting(poll)
        self._observe(poll, CallResult("ok"))

    def _stop_waiting(self, call: RecordedCall) -> None:
        for index in reversed(range(len(self._waiting))):
            given_id, waiting = self._waiting[index]
            if waiting is call:
                del self._waiting[index]
                self._answered.add(given_id)
                return

    def poll(self, by: RecordedCall, outcome: CallResult) -> None:
        """Pass what a later look at the shell showed to the command that was still running."""
        if not self.running or outcome.status == "denied":
            return
        has_ended = outcome.status != "running"
        if has_ended and "C-c" in mapping(by.action.arguments).values():
            outcome = replace(outcome, status="interrupted")
        self._observe(self.running, outcome, via=by.id)
        if has_ended:
            self.running = None

    def _observe(
        self, call: RecordedCall, outcome: CallResult, duration_ms: int | None = None, via: str | None = None
    ) -> None:
        self.thread.observe(call, outcome, duration_ms=duration_ms, via=via)
        if outcome.cwd and call.action.effect == "shell":
            self.move_to(outcome.cwd)

    def move_to(self, cwd: str) -> None:
        self.cwd = cwd
        if self.project is None and not self._may_have_moved:
            self.project = cwd

    def spend(self, usage: object, cost_usd: object = None, model: str | None = None) -> None:
        """Record the current turn's usage, under OpenAI's, Anthropic's or Inspect's names."""
        turn = self._turn or self.thread.place
        if model and not self.model:
            self.model = model
        sent, received, cached = _token_counts(mapping(usage))
        cost = number(cost_usd)
        self._usage[turn] = _TurnUsage(sent, received, cost)
        self.thread.use(turn, model, (sent, received, cached), cost)

    def absorb_usage(self, subagent: Dialogue) -> None:
        self._usage.update(subagent._usage)

    def finish(self, name: str, session: str, source: SourceFile, described: SessionDescribed) -> Transcript:
        """The run. Totals that `described` lacks are summed from the turns."""
        if not self.run.keys and described.reward is not None:
            self.thread.note("gap", "The run was graded, but none of its steps was saved.")
        opened = SessionOpened(format=name, session=session, source=storable(str(source.path)), cwd=self._folder())
        return self.run.finish(opened, self._with_totals(described))

    def _with_totals(self, described: SessionDescribed) -> SessionDescribed:
        turns = self._usage.values()
        costs = [turn.cost_usd for turn in turns if turn.cost_usd is not None]
        metered = [turn for turn in turns if turn.sent or turn.received or turn.cost_usd]
        totals = {
            "model": self.model,
            "input_tokens": _complete_total([turn.sent for turn in metered]),
            "output_tokens": _complete_total([turn.received for turn in metered]),
            "cost_usd": sum(costs) if costs else None,
        }
        missing = {field: value for field, value in totals.items() if getattr(described, field) is None}
        return replace(described, **missing)

    def _folder(self) -> str | None:
        """The project's folder, unless every edit was elsewhere: then the shell merely began there."""
        project = self.project
        if not project or not project.startswith("/"):
            return project
        edited = self._edited_paths()
        if not edited or any(is_within(path, project) for path in edited):
            return project
        return posixpath.commonpath([project, *edited])

    def _edited_paths(self) -> list[str]:
        """The absolute paths that were edited successfully, except temporary files."""
        paths = []
        for call in self.thread.calls.values():
            if call.status != "ok":
                continue
            for edit in _edits_with_full_paths(call):
                if edit.path.startswith("/") and not edit.path.startswith(_TEMPORARY):
                    paths.append(edit.path)
        return paths


def _timestamp(when: object) -> object:
    if isinstance(when, str):
        return when
    seconds = number(when)
    if seconds and 0 < seconds < _LATEST_SECONDS:
        return EpochTime(round(seconds * 1e6))
    return when


def _uploaded_folder(prompt: str) -> str | None:
    uploaded = _UPLOADED.search(prompt)
    return uploaded[1] if uploaded else None


def _complete_total(counts: list[int | None]) -> int | None:
    if None in counts:
        return None
    return total(*counts)


def _token_counts(usage: dict[str, Any]) -> TokenCounts:
    cache_reads = total(usage.get("cache_read_input_tokens"), usage.get("input_tokens_cache_read"))
    cache_writes = total(usage.get("cache_creation_input_tokens"), usage.get("input_tokens_cache_write"))
    sent = integer(usage.get("prompt_tokens"))
    if sent is None:  # Anthropic and Inspect leave cached tokens out of `input_tokens`.
        sent = total(usage.get("input_tokens"), cache_reads, cache_writes)
    received = integer(usage.get("completion_tokens", usage.get("output_tokens")))
    cached = integer(usage.get("cached_tokens", dig(usage, "prompt_tokens_details", "cached_tokens")))
    if cached is None:
        cached = cache_reads
    return sent, received, cached


def _edits_with_full_paths(call: RecordedCall) -> list[Edit]:
    cwd = call.action.cwd
    edits = []
    for edit in call.action.edits or ():
        edit = replace(edit, path=absolute(edit.path, cwd))
        if edit.to:
            edit = replace(edit, to=absolute(edit.to, cwd))
        edits.append(edit)
    return edits


def _unique(name: str, used: Counter[str]) -> str:
    used[name] += 1
    if used[name] == 1:
        return name
    return _unique(f"{name}#{used[name]}", used)
