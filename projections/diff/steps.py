"""Two runs' tool calls side by side, and whether those that differ wrote something."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from runcard.ledger.core.events import ActionTaken, ArtifactChanged, Basis
from runcard.ledger.core.matching import REDACTED

from ..audit.effects.flow import read_call
from ..audit.effects.scene import FAILED, Scene, TreeMoved, Wrote
from ..audit.places import Project, resolve
from ..timeline import Call
from .align import Key, align
from .fields import Field, differences
from .masking import Mask
from .sides import ComparedRun
from .view import StepDiff

_encode = msgspec.json.Encoder(order="sorted").encode
# The `.0` of a number, so that 900.0 is 900. Strings are matched first, to be left as they are.
_WHOLE_FLOAT = re.compile(rb'"(?:[^"\\]|\\.)*"|(?<=\d)(\.0)(?![\deE])')
_REDACTED = REDACTED.encode()
_ENDED = ("ok", "error", "denied", "interrupted")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_READS = re.compile(r"get|list|search|find|read|fetch|look(?:up)?|query|check|view|show|describe|calculate|can|is")
_WRITES = re.compile(
    r"add|append|apply|approve|assign|book|buy|cancel|charge|close|commit|create|delete|deploy|disable|drop|edit"
    r"|enable|exchange|grant|insert|issue|merge|modify|move|pay|place|post|publish|purchase|push|put|refund|remove"
    r"|rename|reset|resume|return|revoke|save|schedule|send|set|suspend|toggle|transfer|update|upload|upsert|write"
)
# Handing the conversation on, and a client's notes to itself.
_TALK = re.compile(r"transfer_to_\w*(?:agent|human)|todo|plan$", re.IGNORECASE)


class ComparedCalls:
    """One run's calls in the form in which they are compared."""

    def __init__(self, side: ComparedRun, other: ComparedRun, exact: bool) -> None:
        self.calls, self.mask, self.writes = side.calls, Mask(side, other), _Writes(side)
        self.written: list[tuple[int, str]] = []  # What each call that differs wrote: a file, or else its tool.
        shared = {call.action.tool for call in other.calls} if side.format == other.format else set()
        times = {record.seq: record.occurred_us for record in side.own}
        terms = [_terms(call.action, shared, self.mask) for call in self.calls]
        self.given = [arguments for _, arguments in terms]
        self.compared = self.given
        if not exact:
            self.compared = [self.mask.value(a, times[c.seq]) for a, c in zip(self.given, self.calls, strict=True)]
        self.keys: list[Key] = [(kind, _key(a)) for (kind, _), a in zip(terms, self.compared, strict=True)]

    def is_whole(self, index: int) -> bool:
        return self.given[index] is not None and _REDACTED not in self.keys[index][1]

    def note_write(self, index: int) -> Basis | None:
        """Adds what the call wrote to `written`, and returns how that is known."""
        call = self.calls[index]
        basis, paths = self.writes.of(call)
        if basis:
            self.written += ((call.seq, what) for what in paths or [f"{call.action.tool} at #{call.seq}"])
        return basis


def _terms(action: ActionTaken, shared: Collection[str], mask: Mask) -> tuple[str, Any]:
    """A tool that both runs have is compared by its own arguments; any other, by what it does."""
    if action.command is not None:
        cwd = mask.relative(action.cwd or ".")
        return "<shell>", {"command": action.command.strip(), **({} if cwd == "." else {"cwd": cwd})}
    if action.tool not in shared or action.arguments is None:
        if action.edits:
            edits = msgspec.to_builtins(action.edits)
            return "<edit>", edits[0] if len(edits) == 1 else {"edits": edits}
        if action.effect == "read" and action.paths:
            return "<read>", {"path": action.paths[0] if len(action.paths) == 1 else list(action.paths)}
    return "<shell>" if action.effect == "shell" else action.tool, action.arguments


def _key(arguments: object) -> bytes:
    encoded = _encode(arguments)
    return _WHOLE_FLOAT.sub(lambda found: b"" if found[1] else found[0], encoded) if b".0" in encoded else encoded


def compare_steps(a: ComparedCalls, b: ComparedCalls, *, same_format: bool) -> tuple[list[StepDiff], int | None]:
    """The steps, and the first at which an equal call got another answer."""
    steps: list[StepDiff] = []
    other_output = None
    for i, j in align(a.keys, b.keys):
        if i is None or j is None:
            steps.append(_alone(a, i, is_a=True) if i is not None else _alone(b, j or 0, is_a=False))
            continue
        step = _paired(a, b, i, j, same_format)
        is_watched = same_format and step.op == "same" and other_output is None
        if is_watched and _answers_differ(a.calls[i], b.calls[j], a.mask, b.mask):
            other_output = len(steps)
        steps.append(step)
    return steps, other_output


def _paired(a: ComparedCalls, b: ComparedCalls, i: int, j: int, same_format: bool) -> StepDiff:
    left, right = a.calls[i], b.calls[j]
    fields = tuple(differences(a.compared[i], b.compared[j])) if a.keys[i] != b.keys[j] else ()
    if left.status != right.status or left.exit_code != right.exit_code:
        fields += tuple(_endings(left, right, same_format))
    tool, certain = left.action.tool, a.is_whole(i) and b.is_whole(j)
    if not fields:
        return StepDiff("same", tool, left.seq, right.seq, masked=a.given[i] != b.given[j], certain=certain)
    wrote_a, wrote_b = a.note_write(i), b.note_write(j)
    return StepDiff("changed", tool, left.seq, right.seq, fields, wrote_a or wrote_b, certain=certain)


def _alone(compared: ComparedCalls, index: int, *, is_a: bool) -> StepDiff:
    call, arguments = compared.calls[index], compared.compared[index]
    named = arguments if isinstance(arguments, dict) else {} if arguments is None else {"": arguments}
    tool, wrote, certain = call.action.tool, compared.note_write(index), compared.is_whole(index)
    if is_a:
        return StepDiff("only_a", tool, call.seq, None, tuple(differences(named, {})), wrote, certain=certain)
    return StepDiff("only_b", tool, None, call.seq, tuple(differences({}, named)), wrote, certain=certain)


def _endings(a: Call, b: Call, same_format: bool) -> Iterator[Field]:
    """A format that shows no exit code cannot tell a failed command from any other."""
    comparable = same_format or a.action.effect != "shell" or "denied" in (a.status, b.status)
    if a.exit_code is not None and b.exit_code is not None and a.exit_code != b.exit_code:
        yield Field("result.exit_code", a.exit_code, b.exit_code)
    elif a.status != b.status and a.status in _ENDED and b.status in _ENDED and comparable:
        yield Field("result.status", a.status, b.status)


def _answers_differ(a: Call, b: Call, mask_a: Mask, mask_b: Mask) -> bool:
    if a.output is None or b.output is None or a.output == b.output or "running" in (a.status, b.status):
        return False
    return mask_a.output(a.output) != mask_b.output(b.output)


class _Writes:
    def __init__(self, side: ComparedRun) -> None:
        self._run, self._project = side, Project(side.root)
        self._changes: dict[str, list[ArtifactChanged]] = {}  # By call.
        for record in side.own:
            if isinstance(record.event, ArtifactChanged) and record.event.call:
                self._changes.setdefault(record.event.call, []).append(record.event)

    def of(self, call: Call) -> tuple[Basis | None, list[str]]:
        """How it is known that a call wrote, and the project's files that it changed, where they are known."""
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


@lru_cache(maxsize=1024)
def is_named_as_a_write(tool: str) -> bool:
    """The first verb decides: `get_refund` reads, and `update_list` writes."""
    name = tool.rpartition("__")[2][:200]  # MCP tools are `mcp__SERVER__TOOL`.
    verbs = (word for word in map(str.lower, _WORDS.findall(name)) if _READS.fullmatch(word) or _WRITES.fullmatch(word))
    return not _TALK.search(name) and _WRITES.fullmatch(next(verbs, "")) is not None
