"""Whether a call wrote something, and how that is known."""

import re
from functools import cached_property, lru_cache

from runcard.ledger.core.events import ArtifactChanged, Basis

from ..audit.effects.flow import read_call
from ..audit.effects.scene import FAILED, Scene, TreeMoved, Wrote
from ..audit.places import Project, resolve
from ..timeline import Call
from .sides import ComparedRun

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READS = re.compile(r"get|list|search|find|read|fetch|look(?:up)?|query|check|view|show|describe|calculate|can|is")
_WRITES = re.compile(
    r"add|append|apply|approve|assign|book|buy|cancel|charge|close|commit|create|delete|deploy|disable|drop|edit"
    r"|enable|exchange|grant|insert|issue|merge|modify|move|pay|place|post|publish|purchase|push|put|refund|remove"
    r"|rename|reset|resume|return|revoke|save|schedule|send|set|suspend|toggle|transfer|update|upload|upsert|write"
)
# Handing the conversation on, and a client's notes to itself.
_TALK = re.compile(r"transfer_to_\w*(?:agent|human)|todo|plan$", re.IGNORECASE)


class Writes:
    def __init__(self, side: ComparedRun) -> None:
        self._run = side

    def of(self, call: Call) -> tuple[Basis | None, list[str]]:
        """With the project's files that it changed, where they are known."""
        action = call.action
        if changes := self._changes.get(action.call):
            return changes[0].basis, [self._shown(change.path) for event in changes for change in event.changes]
        if call.status == "denied" or (call.status == "error" and action.effect != "shell"):
            return None, []
        if action.effect == "edit":
            return "reported", [self._shown(edit.path, action.cwd) for edit in action.edits or ()]
        if action.effect == "shell" and action.command and action.basis != "observed":
            return self._by_shell(call, action.command)
        return ("inferred" if action.effect == "other" and is_named_as_a_write(action.tool) else None), []

    def _by_shell(self, call: Call, command: str) -> tuple[Basis | None, list[str]]:
        audit, root = self._run.audit, self._project.root
        if audit is None or not audit.changed_files:
            return None, []
        scene = Scene(call.output or "", self._project, {}, self._run.state.contract.audit)
        status = FAILED if call.exit_code is None and call.status == "error" else call.exit_code
        effects = read_call(command, resolve(call.action.cwd or root, root), status, scene)
        written = (self._shown(effect.path) for effect in effects if isinstance(effect, Wrote))
        paths = [path for path in written if path in audit.changed_files]
        moved = any(isinstance(effect, TreeMoved) and effect.what != "commit" for effect in effects)
        return ("inferred" if paths or moved else None), paths

    def _shown(self, path: str, cwd: str | None = None) -> str:
        return self._project.relative(resolve(path, cwd or self._project.root)) or path

    @cached_property
    def _project(self) -> Project:
        return Project(self._run.root)

    @cached_property
    def _changes(self) -> dict[str, list[ArtifactChanged]]:
        by_call: dict[str, list[ArtifactChanged]] = {}
        for record in self._run.own:
            if isinstance(record.event, ArtifactChanged) and record.event.call:
                by_call.setdefault(record.event.call, []).append(record.event)
        return by_call


@lru_cache(maxsize=1024)
def is_named_as_a_write(tool: str) -> bool:
    """The first verb decides: `get_refund` reads, and `update_list` writes."""
    name = tool.rpartition("__")[2][:200]  # MCP tools are `mcp__SERVER__TOOL`.
    verbs = (word for word in map(str.lower, _WORDS.findall(name)) if _READS.fullmatch(word) or _WRITES.fullmatch(word))
    return not _TALK.search(name) and _WRITES.fullmatch(next(verbs, "")) is not None
