"""One client session, recorded a hook at a time."""

import os
import sys

from msgspec.structs import replace

from ..base import system
from ..base.ids import HOOKED, derived_id
from ..clients import load_client
from ..clients.protocol import OUR_VOICE, Payload
from ..core import events as ev
from ..store.codec import Draft
from ..store.log import Log
from ..store.query import Prefix
from ..transcripts.calls import CallResult, likeness
from ..workspace import git
from ..workspace.locate import Workspace, is_home
from ..workspace.scan import Cause, CauseOf, Scan, open_workspace, scan


def command_for_agents() -> str:
    import shutil

    return "runcard" if shutil.which("runcard") else system.command_line([sys.executable, "-m", "runcard.cli"])


def action_of(payload: Payload) -> ev.ActionTaken:
    return load_client(payload.client).hooks().tool_use(payload).as_event(payload.call, payload.subagent)


class Session:
    """With `late_us`, it records a payload that was kept from that time, when today's files say nothing about it."""

    def __init__(self, log: Log, workspace: Workspace, payload: Payload, late_us: int | None = None) -> None:
        self.log = log
        self.workspace = workspace
        self.payload = payload
        self.hooks = load_client(payload.client).hooks()
        self.run = derived_id(payload.client, payload.session)
        self.agent = ev.Actor(payload.client, "worker")
        self.now_us = late_us or log.clock()
        self.gates_itself = False  # Its calls are counted by gate events of its own run.
        self._is_late = late_us is not None
        self.opened_seq = log.seq_of(self.run, HOOKED) or self._open()
        if payload.is_foreign:
            self.note("gap", f"a client that runcard does not know ran the hooks of {payload.client}", "gap:foreign")

    def _open(self) -> int:
        payload, root = self.payload, self.workspace.root
        source = None if payload.subagent else payload.transcript or None
        opened = ev.SessionOpened(format=payload.client, session=payload.session, source=source, cwd=root)
        open_workspace(self.log, self.workspace)
        self.scan()  # What the session found is not something that it changed.
        return self.append(opened, ev.RUNTIME, HOOKED, self.workspace.id)

    def append(self, event: ev.Event, actor: ev.Actor, key: str | None = None, workspace: str | None = None) -> int:
        return self.log.append([Draft(event, self.run, workspace, actor, key, self.now_us)])[0]

    def note(self, what: ev.Note, detail: str | None = None, key: str | None = None) -> None:
        self.append(ev.SessionNoted(what=what, detail=detail), ev.RUNTIME, key, self.workspace.id)

    def say(self, text: str, *, by_agent: bool) -> None:
        if by_agent:
            self.append(ev.MessageSent(speaker="agent", text=text), self.agent)
        elif text.lstrip().startswith((OUR_VOICE, *self.hooks.own_prompts)):
            self.append(ev.MessageSent(subagent=self.payload.subagent, speaker="system", text=text), ev.RUNTIME)
        elif text.strip():
            self.append(ev.MessageSent(subagent=self.payload.subagent, speaker="user", text=text), ev.USER)

    def scan(self, cause: CauseOf | None = None) -> Scan | None:
        """A home folder is not a project, and reading all of it would stall the agent."""
        if self._is_late or is_home(self.workspace.root):
            return None
        return scan(self.log, self.workspace, cause)

    def action(self) -> ev.ActionTaken:
        """A call that its client gives no id gets one from what it does and how often it has been made."""
        action = action_of(self.payload)
        if action.call:
            return action
        stem = likeness(replace(action, command=action.command and self.log.redactor.text(action.command)))
        stem = self.log.key.digest(stem)[:10]  # An id is permanent, and a command is not.
        made = self.log.find(run=self.run, key=Prefix(f"action:{stem}-")).count()
        if self.payload.stage == "before":
            return replace(action, call=f"{stem}-{made + 1}")
        unanswered = (f"{stem}-{n}" for n in range(made, max(0, made - 8), -1) if not self._was_seen(f"{stem}-{n}"))
        return replace(action, call=next(unanswered, f"{stem}-{made + 1}"))

    def _was_seen(self, call: str) -> bool:
        return any(self.log.seq_of(self.run, f"{prefix}:{call}") for prefix in ("seen", "glimpsed"))

    def watched(self, action: ev.ActionTaken) -> ev.ActionTaken:
        """Scans before a call that can write, so that a change between calls is not attributed to it."""
        if action.effect in ("read", "search"):
            return action
        seen = self._scan_around(action, finished=False)
        can_see = seen is not None and not seen.unreadable and self._is_inside(action.cwd)
        return replace(action, basis="observed") if can_see else action

    def _is_inside(self, cwd: str | None) -> bool:
        root = os.fsencode(self.workspace.root)
        folder = os.path.realpath(os.fsencode(cwd)) if cwd and os.path.isdir(cwd) else root
        top = git.top_of(folder) if folder != root else None
        in_other_worktree = top is not None and len(top) > len(root) and git.is_linked_worktree(top)
        return os.path.commonpath([root, folder]) == root and not in_other_worktree

    def record_call(self, action: ev.ActionTaken, denial: str | None) -> None:
        with self.log.database:
            self.append(replace(action, gated=self.gates_itself), self.agent, f"action:{action.call}")
            if denial is not None:
                denied = ev.ObservationMade(subagent=action.subagent, call=action.call, status="denied", output=denial)
                self.append(denied, ev.RUNTIME, f"seen:{action.call}")

    def record_result(self) -> ev.ObservationMade:
        action = self.action()
        result = None if self.payload.is_foreign else self.hooks.result(self.payload, action.effect)
        if result is None and not self.payload.is_foreign:
            self.note("gap", f"the result of {action.tool} was not understood", f"gap:{action.call}")
        result = result or CallResult("unknown")
        seen = result.as_event(action.call, subagent=action.subagent, duration_ms=self.payload.duration_ms)
        prefix = "seen" if _is_conclusive(action, seen) else "glimpsed"
        with self.log.database:
            self.append(action, self.agent, f"action:{action.call}")  # Only new if the hook before it was lost.
            self.append(seen, self.agent, f"{prefix}:{action.call}")
        if action.effect not in ("read", "search"):
            self._scan_around(action, finished=True)
        return seen

    def _scan_around(self, action: ev.ActionTaken, *, finished: bool) -> Scan | None:
        def cause(changes: tuple[ev.Change, ...]) -> Cause:
            from .authorship import cause_of

            return cause_of(self, action, changes, finished=finished)

        return self.scan(cause)

    def enter(self) -> None:
        """The session has moved into this worktree from the one that it began in."""
        if not self.log.seq_of(self.run, key := f"entered:{self.workspace.id}"):
            self.scan()
            if not self.payload.subagent:
                self.import_transcript()
            self.note("resumed", f"in the worktree {self.workspace.root}", key)

    def import_transcript(self) -> None:
        """It has what hooks lack: exit codes, background results, denials, usage, and words between calls."""
        from pathlib import Path

        from ..transcripts.files.source import file_of

        if not os.path.isfile(file := file_of(path := Path(self.payload.transcript))) or not os.path.getsize(file):
            return
        from ..base.errors import BadInput
        from ..importers.formats import EmptyTranscript, ImporterBug, read_transcripts
        from .ingest import ingest, run_of

        try:
            for transcript in read_transcripts(path, self.payload.client):
                if run_of(transcript) == self.run:
                    ingest(self.log, transcript)
        except EmptyTranscript:
            return
        except BadInput as error:
            self.note("damaged", str(error), "unreadable transcript")
        except ImporterBug as error:
            self.note("gap", str(error), "importer bug")


def _is_conclusive(action: ev.ActionTaken, seen: ev.ObservationMade) -> bool:
    """Whether the transcript can have nothing to add."""
    has_code = action.effect != "shell" or seen.exit_code is not None
    return seen.status in ("ok", "error") and has_code and seen.lost is None and action.effect != "delegate"
