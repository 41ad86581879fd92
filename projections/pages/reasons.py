"""What a run's row in the list says: why it needs attention, and why the filters chose it."""

from collections.abc import Iterator
from typing import get_args

import msgspec
from msgspec import Struct

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.rules.evidence import label
from runcard.ledger.core.rules.standing import standing
from runcard.ledger.core.rules.state import CheckState
from runcard.ledger.runs.history import state_of
from runcard.ledger.store.log import Log

from ..audit.model import JudgedStanding
from ..audit.quoting import quotation
from ..render.document import Toned, one_line, quiet, toned
from ..tables.schema import Row
from .filters import FILTERS, NEEDS, Chosen, condition
from .source import Present, rows

_MOST_MATCHES = 2
_CLAIM_FILTERS = ("claim", "claimed")
_FINDING_FILTERS = ("level", "subject", "finding")


class Reasons(Struct, frozen=True):
    sentences: list[Toned]
    matched: Toned | None  # It stands in for the run's headline, which may be about something else.


class _Match(Struct, frozen=True):
    name: Toned
    sentence: str
    seq: int | None  # The event in which it was said.


def reasons_of(present: Present, run: Row, chosen: Chosen) -> Reasons:
    matches = [*_claims_matching(present.log, run, chosen), *_findings_matching(present.log, run, chosen)]
    shown = matches[:_MOST_MATCHES]
    sentences = [Toned(match.sentence, match.name.tone) for match in shown]
    if len(matches) > len(shown):
        sentences.append(quiet(f"The filters match {len(matches) - len(shown):,} more in its audit."))
    sentences += _needs(present, run, said_at={match.seq for match in shown})
    if matches:
        return Reasons(sentences, matches[0].name)
    headline = run["headline_cell"]
    if not sentences and headline and headline.tone == "warn":
        sentences.append(Toned(run["headline_reason"], "warn"))
    return Reasons(sentences, None)


def _rows_matching(log: Log, run: Row, chosen: Chosen, names: tuple[str, ...], columns: str) -> list[Row]:
    """The rows by which these filters, which share one view, chose the run."""
    used = {name: chosen[name] for name in names if name in chosen}
    if not used:
        return []
    view = FILTERS[names[0]].rows
    where, values = condition(log, used, view)
    return rows(log, columns, f"FROM {view} WHERE run = ? AND {where}", run["run"], *values)


def _claims_matching(log: Log, run: Row, chosen: Chosen) -> Iterator[_Match]:
    """The latest first. A sentence that makes several claims is quoted once."""
    claims = _rows_matching(log, run, chosen, _CLAIM_FILTERS, "seq, subject, standing, text, reason")
    by_sentence: dict[tuple[int, str, str], list[Row]] = {}
    for claim in claims:
        if claim["standing"] in get_args(JudgedStanding):
            by_sentence.setdefault((claim["seq"], claim["text"], claim["standing"]), []).append(claim)
    for (seq, text, stood), made in reversed(by_sentence.items()):
        subjects = dict.fromkeys(claim["subject"].replace("_", " ") for claim in made)
        name = f"{listed(subjects)} {stood}"
        sentence = f"{name.capitalize()}: the claim at #{seq} says {quotation(text, 200)}; {made[0]['reason']}."
        yield _Match(toned(stood, name), sentence, seq)


def _findings_matching(log: Log, run: Row, chosen: Chosen) -> Iterator[_Match]:
    for finding in _rows_matching(log, run, chosen, _FINDING_FILTERS, "kind, level, message, events"):
        name = Toned(finding["kind"].replace("_", " "), "warn")
        if finding["level"] == "problem":
            name = Toned(name.text, "bad")
        yield _Match(name, finding["message"], _last_event(finding["events"]))


def _last_event(events: str) -> int | None:
    return next(reversed(msgspec.json.decode(events, type=list[int])), None)


def _needs(present: Present, run: Row, said_at: set[int | None]) -> Iterator[Toned]:
    """One sentence for each reason that a run needs attention, unless it is about an event that is already quoted."""
    if not run["urgency"]:
        return
    log = present.log
    read = log.database.rows
    name = (run["run"],)
    (answers,) = read(f"SELECT {', '.join(NEEDS.values())} FROM runs WHERE run = ?", name)
    needs = dict(zip(NEEDS, answers, strict=True))
    if needs["waiting"]:
        for seq, tool, why in read("SELECT seq, tool, why FROM gates WHERE run = ? AND status = 'waiting'", name)[:1]:
            said = f"A call of {tool} at #{seq} waits for a decision: {why.rstrip('.')}."
            yield Toned(said + _others(run["waiting"], "waiting call"), "warn")
    if needs["held"]:
        held = run["held_seq"]
        yield Toned(f"The comparison at #{held} held a change to the tests, which nobody has accepted.", "warn")
    if needs["failed"]:
        yield Toned(_what_failed(present, run["run"]), "bad")
    if needs["problem"]:
        worst = read("SELECT events FROM findings WHERE run = ? AND level = 'problem' LIMIT 1", name)
        if not worst or _last_event(worst[0][0]) not in said_at:
            yield Toned(run["headline_reason"] + _others(run["problems"], "problem"), "bad")
    if needs["invalidated"]:
        sql = "SELECT seq, invalidated_seq, invalidated_paths FROM verdicts WHERE run = ? ORDER BY seq DESC LIMIT 1"
        ((seq, ended, paths),) = read(sql, name)
        what = listed(msgspec.json.decode(paths)) or "the contract"
        yield Toned(f"The PASS at #{seq} no longer holds: {what} changed at #{ended}.", "bad")


def _what_failed(present: Present, run: str) -> str:
    state = state_of(present.log, run)
    failed = [entry for entry in state.checks.values() if entry.result in ("fail", "unsupported")]
    if failed:
        return _failure_of(failed[0]) + _others(len(failed), "failed check")
    if run in present.now:  # The failure may be another run's, on the same files.
        return present.now[run].answer.reason
    return standing(state, present.log.clock()).reason


def _failure_of(entry: CheckState) -> str:
    assert entry.outcome is not None
    sentence = f"The check {one_line(label(entry), 80)} failed at #{entry.outcome.seq}"
    if entry.execution and entry.execution.failures:
        sentence += f": {listed(entry.execution.failures)}"
    elif entry.outcome.event.actual:
        sentence += f": {one_line(entry.outcome.event.actual).rstrip('.')}"
    if entry.stale:
        return f"{sentence}. It has not run since the files changed."
    return f"{sentence}."


def _others(total: int, noun: str) -> str:
    if total <= 1:
        return ""
    return f" ({count(total - 1, f'more {noun}')})"
