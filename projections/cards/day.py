"""Several runs on one screen: what each was asked, changed, left failing and was sent back for."""

from msgspec import Struct

from runcard.ledger.base.phrases import listed
from runcard.ledger.core import events as ev
from runcard.ledger.core.rules.evidence import failing, label

from ..render.document import Cell, Toned, labelled, one_line, some
from ..run_view import RunView

_MOST_SHOWN = 3


class Digest(Struct, frozen=True, kw_only=True):
    asked: tuple[str, ...]
    changed: tuple[str, ...]
    checks: tuple[str, ...]
    left_failing: tuple[str, ...]
    sent_back: tuple[str, ...]  # By the guard, or by a user who said that the work did not work.


def digest_of(view: RunView) -> Digest:
    audit, state = view.audit, view.state
    turns = audit.turns if audit else ()
    findings = audit.findings if audit else ()
    asked = [state.contract.goal, *(turn.asked for turn in turns)]

    left_failing = [finding.message for finding in findings if finding.kind == "left_red"]
    for entry in failing(state):
        failures = entry.execution.failures if entry.execution else None
        left_failing.append(f"{label(entry)}: {listed(failures)}" if failures else label(entry))

    sent_back = [finding.message for finding in findings if finding.kind == "disputed"]
    for record in view.own:
        if isinstance(record.event, ev.SessionNoted) and record.event.what == "blocked":
            sent_back.append(record.event.detail or "(erased)")

    return Digest(
        asked=tuple(dict.fromkeys(filter(None, asked))),
        changed=audit.changed_files if audit else (),
        checks=tuple(label(entry) for entry in state.checks.values() if entry.outcome),
        left_failing=tuple(left_failing),
        sent_back=tuple(dict.fromkeys(sent_back)),
    )


def digest_rows(digest: Digest, room: int) -> list[list[Cell]]:
    return [
        *labelled("Asked", _first_few(digest.asked, room)),
        *labelled("Changed", [some(digest.changed, 6)] if digest.changed else []),
        *labelled("Checked", [some(digest.checks, 6)] if digest.checks else []),
        *labelled("Left failing", _first_few(digest.left_failing, room)),
        *labelled("Sent back", _first_few(digest.sent_back, room)),
    ]


def _first_few(texts: tuple[str, ...], room: int) -> list[Cell]:
    cells: list[Cell] = [one_line(text, room) for text in texts[:_MOST_SHOWN]]
    if more := texts[_MOST_SHOWN:]:
        cells.append(Toned(f"and {len(more):,} more", "quiet"))
    return cells
