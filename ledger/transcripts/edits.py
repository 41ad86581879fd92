"""Whether a file tool was told to replace every occurrence of a text. Each client has its own name for that."""

from collections.abc import Mapping

from msgspec.structs import replace

from ..core.events import ActionTaken, Edit
from .values import mapping, sequence

_SWITCHES = ("replace_all", "replaceAll", "allow_multiple")
_LISTS = ("edits", "replacements")


def replaces_all(arguments: Mapping[str, object]) -> bool:
    if any(arguments.get(name) in (True, "true") for name in _SWITCHES):
        return True
    expected = arguments.get("expected_replacements")  # The call fails unless that is how many there are.
    return isinstance(expected, int) and expected > 1


def edits_of(action: ActionTaken) -> tuple[Edit, ...]:
    """A call's edits. An older ledger has `replace_all` only among the call's arguments."""
    edits = action.edits or ()
    arguments = mapping(action.arguments)
    parts: list[object] = [arguments]
    for name in _LISTS:
        parts = sequence(arguments.get(name)) or parts
    if len(parts) != len(edits):
        return edits
    completed = []
    for edit, part in zip(edits, parts, strict=True):
        if edit.op == "replace" and replaces_all(mapping(part)):
            completed.append(replace(edit, replace_all=True))
        else:
            completed.append(edit)
    return tuple(completed)
