"""Builds a run's entries, so that every importer gives the same keys for the same things."""

from __future__ import annotations

import heapq
import weakref
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..base.errors import BadInput
from ..base.text import storable
from ..core import events as ev
from .calls import CallResult, ToolUse
from .files.source import Damage, SourceFile
from .transcript import Entry, Transcript
from .values import first_item, integer, microseconds

Speaker = Literal["user", "agent", "system"]
TokenCounts = tuple[int | None, int | None, int | None]  # Sent, received and cached.

MAX_REPORTED_PROBLEMS = 100
_AFTER_EVERYTHING_US = 1 << 62  # Where a subagent without any time goes.


def token_counts(usage: dict[str, Any], sent: str, received: str, cached: str) -> TokenCounts:
    return integer(usage.get(sent)), integer(usage.get(received)), integer(usage.get(cached))


class EpochTime(NamedTuple):
    """A `timestamp` that is already a number."""

    us: int


class RecordedCall(Struct, eq=False):
    """A tool call, and what is known so far of its outcome."""

    id: str
    action: ev.ActionTaken
    status: ev.Status | None = None
    exit_code: int | None = None
    shown: str = ""  # The output that observations have carried.

    def unshown(self, output: str) -> str:
        """What is new in a copy of the output that starts again from the beginning."""
        shown = self.shown.rstrip()
        if output.startswith(self.shown):
            return output[len(self.shown) :]
        if output.startswith(shown):
            return output[len(shown) :]
        if shown.endswith(output.rstrip()):
            return ""
        return output


class RunBuilder:
    def __init__(self) -> None:
        self.keys: set[str] = set()
        self.problems: list[str] = []
        self.conversations: dict[str | None, Conversation] = {}

    def conversation(self, subagent: str | None = None) -> Conversation:
        if subagent not in self.conversations:
            self.conversations[subagent] = Conversation(self, subagent)
        return self.conversations[subagent]

    def tie(self, subagent: str, call: str, name: str | None = None) -> None:
        """Record which call started a subagent. The first record of that wins."""
        conversation = self.conversation(subagent)
        if conversation.started is None:
            conversation.started = ev.SubagentStarted(subagent=subagent, position=0, call=call, name=name or None)

    def finish(self, opened: ev.SessionOpened, described: ev.SessionDescribed) -> Transcript:
        streams = [conversation.timed_entries() for conversation in self.conversations.values()]
        entries = [entry for _, entry in heapq.merge(*streams, key=itemgetter(0))]
        problems = self.problems[:MAX_REPORTED_PROBLEMS]
        if len(self.problems) > len(problems):
            problems.append(f"{len(self.problems) - len(problems)} more lines are damaged.")
        return Transcript(opened=opened, described=described, entries=entries, problems=tuple(problems))


class Conversation:
    """The main thread or one subagent's. Entries take the `position` and `timestamp` that were last set."""

    def __init__(self, run: RunBuilder, subagent: str | None) -> None:
        # A cycle would keep each transcript in memory long after it was stored.
        self.run: RunBuilder = weakref.proxy(run)
        self.subagent = subagent
        self.position = 0
        self.timestamp: object = None
        self.started: ev.SubagentStarted | None = None
        self.first_prompt = ""
        self.calls: dict[str, RecordedCall] = {}  # By the source's own id.
        self._early_usage: set[str] = set()  # The keys of counts that were not final.
        self._entries: list[Entry] = []
        self._damaged_lines = 0

    @property
    def place(self) -> str:
        """An id for a record that has none of its own."""
        return f"{self.subagent or 'main'}@{self.position}"

    @property
    def has_clock(self) -> bool:
        return any(entry.occurred_us for entry in self._entries)

    def _add(self, key: str, event: ev.Step | ev.ArtifactChanged) -> bool:
        if key in self.run.keys:
            return False
        self.run.keys.add(key)
        self._entries.append(Entry(key, event, self._occurred_us()))
        return True

    def _occurred_us(self) -> int | None:
        if isinstance(self.timestamp, EpochTime):
            return self.timestamp.us
        return microseconds(self.timestamp)

    def say(self, message: str, speaker: Speaker, text: str, turn: str | None = None) -> None:
        if text and not text.isspace():
            if speaker != "agent" and not self.first_prompt:
                self.first_prompt = text
            event = ev.MessageSent(
                subagent=self.subagent, position=self.position, speaker=speaker, turn=turn, text=text
            )
            self._add(f"message:{message}", event)

    def act(self, call: str, use: ToolUse, turn: str | None = None) -> RecordedCall:
        """Record a call. A copy of an earlier one adds nothing; another call under a used id gets its own."""
        if not _is_flat_object(use.arguments):
            # Decoding made the text safe to store, but it did not limit the depth.
            use = replace(use, arguments=storable(use.arguments))
        unique = call
        if earlier := self.calls.get(call):
            if (earlier.action.turn, earlier.action.arguments) == (turn, use.arguments):
                return earlier
            unique = f"{call}@{self.place}"
        action = use.as_event(unique, self.subagent, self.position, turn)
        self._add(f"action:{unique}", action)
        self.calls[call] = RecordedCall(unique, action)
        return self.calls[call]

    def observe(
        self,
        call: RecordedCall,
        outcome: CallResult,
        *,
        duration_ms: int | None = None,
        via: str | None = None,
        alias: str | None = None,
    ) -> None:
        """Record what came back. `via` names the poll or notice that brought a later observation."""
        key = f"result:{call.id}"
        if call.status is not None and via is not None:
            key += f":{via}"
        event = outcome.as_event(
            call.id, subagent=self.subagent, position=self.position, duration_ms=duration_ms, alias=alias
        )
        if self._add(key, event):
            call.status = outcome.status
            call.exit_code = outcome.exit_code
            call.shown += outcome.output or ""

    def change(self, call: RecordedCall, edits: Iterable[ev.Edit] | None, *, creates: bool) -> None:
        """Record each path's state before the first edit of it and after the last.

        `creates` says that a file which is written, or moved to, was not there before.
        """
        overwritten = None if creates else ev.UNSEEN
        before: dict[str, str | None] = {}
        after: dict[str, str | None] = {}
        for edit in edits or ():
            before.setdefault(edit.path, overwritten if edit.op == "write" else ev.UNSEEN)
            after[edit.path] = None if edit.op in ("delete", "move") else ev.UNSEEN
            if edit.to:
                before.setdefault(edit.to, overwritten)
                after[edit.to] = ev.UNSEEN
        if before:
            changes = tuple(ev.Change(path, before=before[path], after=after[path]) for path in before)
            event = ev.ArtifactChanged(
                changes=changes, basis="reported", call=call.id, subagent=self.subagent, position=self.position
            )
            self._add(f"change:{call.id}", event)

    def use(
        self, turn: str, model: str | None, tokens: TokenCounts, cost_usd: float | None = None, *, is_final: bool = True
    ) -> None:
        """Counts that are not final were taken while the reply was still coming, so its output is only a minimum."""
        sent, received, cached = tokens
        key = f"usage:{turn}:{sent}-{received}-{cached}"
        if not is_final:
            self._early_usage.add(key)
        elif key in self._early_usage:
            key += ":final"
        if (sent or received or cost_usd) and key not in self.run.keys:
            event = ev.UsageReported(
                subagent=self.subagent,
                position=self.position,
                turn=turn,
                model=model or None,
                input_tokens=sent,
                output_tokens=received,
                cached_tokens=cached,
                cost_usd=cost_usd,
            )
            if not is_final:
                event = replace(event, output_tokens=None, output_tokens_at_least=received)
            self._add(key, event)

    def note(
        self, what: ev.Note, detail: str | None = None, *, record: str | None = None, recovered: bool = False
    ) -> None:
        event = ev.SessionNoted(
            subagent=self.subagent, position=self.position, what=what, detail=detail, recovered=recovered
        )
        self._add(f"note:{what}:{record or self.place}", event)

    def damaged(self, path: Path, what: str, *, line: int | None = None, recovered: bool = False) -> None:
        problem = Damage(line or self.position, what).sentence(path)
        self.run.problems.append(problem)
        self._damaged_lines += 1
        if self._damaged_lines <= MAX_REPORTED_PROBLEMS:
            self.note("damaged", problem, recovered=recovered)

    def report_damage(self, source: SourceFile) -> None:
        """Note the lines that reading `source` has passed over."""
        position = self.position
        timestamp = self.timestamp
        self.timestamp = None
        for line, what, recovered in source.damage:
            self.position = line
            self.damaged(source.path, what, recovered=recovered)
        self.position = position
        self.timestamp = timestamp

    def unreadable(self, error: BadInput) -> None:
        """Note that this subagent's own file could not be read."""
        problem = storable(str(error))
        self.run.problems.append(problem)
        self.note("gap", problem)

    def timed_entries(self) -> Iterator[tuple[int, Entry]]:
        """Entries in source order, each with a clock that never steps back, for interleaving conversations."""
        entries = sorted(self._entries, key=lambda entry: entry.event.position or 0)
        first_us = first_item(entry.occurred_us for entry in entries if entry.occurred_us)
        if self.started and entries:
            entries.insert(0, Entry(f"subagent:{self.subagent}", self.started, first_us))
        latest_us = first_us or 0
        if not first_us and self.subagent is not None:
            latest_us = _AFTER_EVERYTHING_US
        for entry in entries:
            latest_us = max(latest_us, entry.occurred_us or 0)
            yield latest_us, entry


def _is_flat_object(value: object) -> bool:
    return isinstance(value, dict) and not any(isinstance(item, (dict, list)) for item in value.values())
