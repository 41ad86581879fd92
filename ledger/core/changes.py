"""Changes to artifacts, in words."""

from collections.abc import Sequence

from ..base.phrases import listed
from .events import Change


def what_changed(changes: Sequence[Change]) -> str:
    if not changes:
        return "the contract changed"
    upgrades = []
    by_verb: dict[str, list[str]] = {}
    for change in changes:
        before, after = _version_in(change.before), _version_in(change.after)
        if before and after:
            upgrades.append(f"{change.path} {before} became {after}")
        else:
            by_verb.setdefault(verb(change), []).append(change.path)
    phrases = [listed(upgrades)] if upgrades else []
    for how, paths in by_verb.items():
        agreeing = how if len(paths) == 1 else how.replace("was ", "were ")
        phrases.append(f"{listed(paths)} {agreeing}")
    return "; ".join(phrases)


def _version_in(state: str | None) -> str | None:
    kind, _, version = (state or "").partition(":")
    return version if kind == "version" else None


def verb(change: Change) -> str:
    if change.before is None:
        return "was added"
    if change.after is None:
        return "was removed"
    same_bytes = change.before != change.after and change.before.partition(":")[2] == change.after.partition(":")[2]
    return "changed mode" if same_bytes else "changed"
