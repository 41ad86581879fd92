"""Changes to artifacts, in words."""

from collections.abc import Sequence

from ..base.phrases import listed
from .events import Change


def what_changed(changes: Sequence[Change]) -> str:
    if not changes:
        return "the contract changed"
    by_verb: dict[str, list[str]] = {}
    for change in changes:
        by_verb.setdefault(verb(change), []).append(change.path)
    return "; ".join(
        f"{listed(paths)} {how if len(paths) == 1 else how.replace('was ', 'were ')}" for how, paths in by_verb.items()
    )


def verb(change: Change) -> str:
    if change.before is None:
        return "was added"
    if change.after is None:
        return "was removed"
    same_bytes = change.before != change.after and change.before.partition(":")[2] == change.after.partition(":")[2]
    return "changed mode" if same_bytes else "changed"
