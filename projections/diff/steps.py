"""Two runs' tool calls side by side, and whether those that differ wrote something."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from runcard.ledger.core.events import ActionTaken, ArtifactChanged, Basis
from runcard.ledger.core.matching import REDACTED
from runcard.ledger.transcripts.edits import edits_of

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
        self.calls = side.calls
        self.mask = Mask(side, other)
        self.writes = _Writes(side)
        self.written: list[tuple[int, str]] = []  # What each call that differs wrote: a file, or else its tool.
        self.given: list[Any] = []  # Each call's arguments.
        self.compared: list[Any] = []  # The same, masked unless the diff is exact.
        self.keys: list[Key] = []

        shared_tools = set()
        if side.format == other.format:
            shared_tools = {call.action.tool for call in other.calls}
        times = {record.seq: record.occurred_us for record in side.own}
        for call in self.calls:
            kind, arguments = _kind_and_arguments(call.action, shared_tools, self.mask)
            self.given.append(arguments)
            if not exact:
                arguments = self.mask.value(arguments, times[call.seq])
            self.compared.append(arguments)
            self.keys.append((kind, _key(arguments)))

    def is_whole(self, index: int) -> bool:
        return self.given[index] is not None and _REDACTED not in self.keys[index][1]

    def note_write(self, index: int) -> Basis | None:
        """Adds what the call wrote to `written`, and returns how that is known."""
        call = self.calls[index]
        basis, paths = self.writes.of(call)
        if basis:
            for what in paths or [f"{call.action.tool} at #{call.seq}"]:
                self.written.append((call.seq, what))
        return basis


def _kind_and_arguments(action: ActionTaken, shared_tools: Collection[str], mask: Mask) -> tuple[str, Any]:
    """A tool that both runs have is compared by its own arguments; any other, by what it does."""
    if action.command is not None:
        arguments = {"command": action.command.strip()}
        cwd = mask.relative(action.cwd or ".")
        if cwd != ".":
            arguments["cwd"] = cwd
        return "<shell>", arguments
    is_compared_by_effect = action.tool not in shared_tools or action.arguments is None
    if is_compared_by_effect and action.edits:
        edits = msgspec.to_builtins(edits_of(action))
        if len(edits) == 1:
            return "<edit>", edits[0]
        return "<edit>", {"edits": edits}
    if is_compared_by_effect and action.effect == "read" and action.paths:
        if len(action.paths) == 1:
            return "<read>", {"path": action.paths[0]}
        return "<read>", {"path": list(action.paths)}
    if action.effect == "shell":
        return "<shell>", action.arguments
    return action.tool, action.arguments


def _key(arguments: object) -> bytes:
    encoded = _encode(arguments)
    if b".0" not in encoded:
        return encoded
    return _WHOLE_FLOAT.sub(lambda found: b"" if found[1] else found[0], encoded)


def compare_steps(a: ComparedCalls, b: ComparedCalls, *, same_format: bool) -> tuple[list[StepDiff], int | None]:
    """The steps, and the index of the first at which an equal call got another answer."""
    steps: list[StepDiff] = []
    other_output = None
    for i, j in align(a.keys, b.keys):
        if i is not None and j is not None:
            step = _paired(a, b, i, j, same_format)
            could_be_first = same_format and step.op == "same" and other_output is None
            if could_be_first and _answers_differ(a.calls[i], b.calls[j], a.mask, b.mask):
                other_output = len(steps)
            steps.append(step)
        elif i is not None:
            steps.append(_alone(a, i, is_a=True))
        elif j is not None:
            steps.append(_alone(b, j, is_a=False))
    return steps, other_output


def _paired(a: ComparedCalls, b: ComparedCalls, i: int, j: int, same_format: bool) -> StepDiff:
    left, right = a.calls[i], b.calls[j]
    fields: tuple[Field, ...] = ()
    if a.keys[i] != b.keys[j]:
        fields = tuple(differences(a.compared[i], b.compared[j]))
    if left.status != right.status or left.exit_code != right.exit_code:
        fields += tuple(_endings(left, right, same_format))
    tool = left.action.tool
    certain = a.is_whole(i) and b.is_whole(j)
    if not fields:
        return StepDiff("same", tool, left.seq, right.seq, masked=a.given[i] != b.given[j], certain=certain)
    wrote_a, wrote_b = a.note_write(i), b.note_write(j)
    return StepDiff("changed", tool, left.seq, right.seq, fields, wrote_a or wrote_b, certain=certain)


def _alone(compared: ComparedCalls, index: int, *, is_a: bool) -> StepDiff:
    call = compared.calls[index]
    named = compared.compared[index]
    if named is None:
        named = {}
    elif not isinstance(named, dict):
        named = {"": named}
    tool = call.action.tool
    wrote = compared.note_write(index)
    certain = compared.is_whole(index)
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
        self._run = side
        self._project = Project(side.root)
        self._changes: dict[str, list[ArtifactChanged]] = {}  # By call.
        for record in side.own:
            if isinstance(record.event, ArtifactChanged) and record.event.call:
                self._changes.setdefault(record.event.call, []).append(record.event)

    def of(self, call: Call) -> tuple[Basis | None, list[str]]:
        """How it is known that a call wrote, and the project's files that it changed, where they are known."""
        action = call.action
        if events := self._changes.get(action.call):
            paths = []
            for event in events:
                paths += [self._shown(change.path) for change in event.changes]
            return events[0].basis, paths
        if call.status == "denied" or (call.status == "error" and action.effect != "shell"):
            return None, []
        if action.effect == "edit":
            return "reported", [self._shown(edit.path, action.cwd) for edit in action.edits or ()]
        if action.effect == "shell" and action.command and action.basis != "observed":
            return self._by_shell(call, action.command)
        if action.effect == "other" and is_named_as_a_write(action.tool):
            return "inferred", []
        return None, []

    def _by_shell(self, call: Call, command: str) -> tuple[Basis | None, list[str]]:
        audit = self._run.audit
        root = self._project.root
        if audit is None or not audit.changed_files:
            return None, []
        scene = Scene(call.output or "", self._project, {}, self._run.state.contract.audit)
        status = call.exit_code
        if status is None and call.status == "error":
            status = FAILED
        effects = read_call(command, resolve(call.action.cwd or root, root), status, scene)
        written = (self._shown(effect.path) for effect in effects if isinstance(effect, Wrote))
        paths = [path for path in written if path in audit.changed_files]
        moved = any(isinstance(effect, TreeMoved) and effect.what != "commit" for effect in effects)
        if paths or moved:
            return "inferred", paths
        return None, []

    def _shown(self, path: str, cwd: str | None = None) -> str:
        return self._project.relative(resolve(path, cwd or self._project.root)) or path


@lru_cache(maxsize=1024)
def is_named_as_a_write(tool: str) -> bool:
    """The first verb decides: `get_refund` reads, and `update_list` writes."""
    name = tool.rpartition("__")[2][:200]  # MCP tools are `mcp__SERVER__TOOL`.
    if _TALK.search(name):
        return False
    for word in _WORDS.findall(name):
        if _WRITES.fullmatch(word.lower()):
            return True
        if _READS.fullmatch(word.lower()):
            return False
    return False
