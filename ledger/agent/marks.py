"""How an effect is known again: by a mark in the key of its `action.taken`, which no erasure takes away.

A mark is `kKEY.DIGEST`, where KEY says which key made the digest. Format 1 also has plain ones, made with the run's id.
"""

import json
from collections.abc import Collection
from decimal import Decimal
from hashlib import sha256
from weakref import WeakKeyDictionary

from ..base.errors import BadInput
from ..runs.journal import Journal
from ..store import raw
from ..store.log import Log
from ..store.query import Prefix

_PLAIN_MARKS: WeakKeyDictionary[Log, dict[str, set[str]]] = WeakKeyDictionary()


def fingerprint(salt: str, tool: str, arguments: object) -> str:
    """Of the real arguments, before redaction. Key order does not matter, and 900 is 900.0. It is not yet keyed."""
    try:
        return sha256(json.dumps([salt, tool, canonical(arguments)], sort_keys=True).encode()).hexdigest()
    except RecursionError:
        raise BadInput("The arguments are nested too deeply. Pass plainer data.") from None


def canonical(value: object) -> object:
    if isinstance(value, dict):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return str(value) if isinstance(value, Decimal) else value


def keyed(log: Log, plain: str) -> str:
    return f"k{log.key.id}.{log.key.digest(plain)[:32]}"


def mark_under_once(log: Log, tool: str, identity: object) -> str:
    """The same in every run, so that the whole ledger can be asked."""
    return keyed(log, fingerprint("once", tool, identity))


def last_under_once(log: Log, tool: str, identity: object, runs: Collection[str] | None) -> int | None:
    """The last call with that effect, in those runs or else in any."""
    mark = mark_under_once(log, tool, identity)
    seqs = [seq for seq, run, _ in raw.effects(log, f"effect:{mark}:") if runs is None or run in runs]
    for run in _runs_with_plain_marks(log, tool) if runs is None else runs:
        seqs.append(log.last_with_key(run, Prefix(f"effect:{fingerprint(run, tool, identity)}:")) or 0)
    return max(seqs, default=0) or None


def last_with_all_arguments(journal: Journal, tool: str, arguments: object, runs: Collection[str]) -> int | None:
    """For a tool without `once`. Its marks are salted with what an erasure takes, since they need not outlast one."""
    log = journal.log
    seqs = []
    for run in runs:
        salt = (journal if run == journal.run else Journal(log, run)).digest_salt
        plain = fingerprint(salt, tool, arguments)
        seqs += [log.last_with_key(run, Prefix(f"effect:{mark}:")) or 0 for mark in (keyed(log, plain), plain)]
    return max(seqs, default=0) or None


def has_marks_of_another_key(log: Log, tool: str, runs: Collection[str] | None) -> bool:
    """Those calls cannot be told from this one."""
    foreign = raw.effects(log, "effect:k", apart_from=f"effect:k{log.key.id}.")
    return any(called == tool and (runs is None or run in runs) for _, run, called in foreign)


def _runs_with_plain_marks(log: Log, tool: str) -> set[str]:
    """It is read once, since no more are written."""
    if log not in _PLAIN_MARKS:
        by_tool: dict[str, set[str]] = {}
        for _, run, called in raw.effects(log, "effect:", apart_from="effect:k"):
            by_tool.setdefault(called, set()).add(run)
        _PLAIN_MARKS[log] = by_tool
    return _PLAIN_MARKS[log].get(tool, set())
