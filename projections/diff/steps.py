"""Two runs' tool calls, side by side."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from runcard.ledger.core.events import ActionTaken, Basis
from runcard.ledger.core.matching import REDACTED

from ..timeline import Call
from .align import Key, align
from .fields import Field, differences
from .masking import Mask
from .sides import ComparedRun
from .view import StepDiff
from .writes import Writes

_encode = msgspec.json.Encoder(order="sorted").encode
# The `.0` of a number, so that 900.0 is 900. Strings are matched first, to be left as they are.
_WHOLE_FLOAT = re.compile(rb'"(?:[^"\\]|\\.)*"|(?<=\d)(\.0)(?![\deE])')
_REDACTED = REDACTED.encode()
_ENDED = ("ok", "error", "denied", "interrupted")


class ComparedCalls:
    """One run's calls in the form in which they are compared."""

    def __init__(self, side: ComparedRun, other: ComparedRun, exact: bool) -> None:
        self.calls, self.mask, self.writes = side.calls, Mask(side, other), Writes(side)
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
