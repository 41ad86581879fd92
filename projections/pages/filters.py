"""The ways to narrow the list of runs. A report's counts lead to their runs through these same filters."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import get_args

from msgspec import Struct

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import moment, nearest
from runcard.ledger.base.times import to_us
from runcard.ledger.core.rules.state import Phase
from runcard.ledger.store.log import Log

from ..audit.model import ClaimSubject, JudgedStanding, Level
from ..reports.claimed import FINAL_IS_UNKNOWN
from ..reports.model import Scope

Chosen = Mapping[str, Sequence[str]]  # By filter. A run must match every filter, and any of that filter's values.
SqlCondition = tuple[str, list[object]]

NONE = "(none)"
_MOST_CHOICES = 200
_MOST_VALUES = 200
_DAY_US = 86_400 * 10**6

# Every PASS ends some day. It needs attention only until a later run in its workspace gets a verdict.
_LATEST_VERDICTS = "SELECT max(first_seq) FROM runs WHERE verdict NOT NULL GROUP BY workspace"
_LATEST_RUNS = "SELECT max(first_seq) FROM runs WHERE format = 'runcard' GROUP BY workspace"
# An edit is not yet a fix, so a REVISE counts until another verdict. A run that was closed as failed is known to be.
_HAS_FAILED = (
    "standing = 'failed' OR state IN ('idle', 'running', 'waiting') AND (stands = 'failed' OR verdict = 'revise')"
)
NEEDS = {
    "waiting": "waiting > 0",
    "held": f"held_seq NOT NULL AND first_seq IN ({_LATEST_RUNS})",
    "failed": f"({_HAS_FAILED}) AND first_seq IN ({_LATEST_VERDICTS} UNION {_LATEST_RUNS})",
    "problem": "problems > 0",
    "invalidated": f"verdict = 'pass' AND standing = 'invalidated' AND first_seq IN ({_LATEST_VERDICTS})",
}
_RUNS_WITH_NEEDS = " UNION ALL ".join(
    f"SELECT run, '{need}' AS need FROM runs WHERE {term}" for need, term in NEEDS.items()
)
_PASSES = """SELECT run, ended.value AS path,
    CASE standing WHEN 'invalidated' THEN standing ELSE 'valid' END AS standing,
    CASE WHEN json_array_length(v.invalidated_paths) > 1 THEN 'no' ELSE 'yes' END AS alone
    FROM verdicts AS v LEFT JOIN json_each(v.invalidated_paths) AS ended WHERE v.value = 'pass'"""
_CLAIMS = """(SELECT run, seq, subject, standing, text, reason FROM all_claims
    UNION ALL SELECT run, NULL, NULL, CASE all_claims WHEN 0 THEN 'none' END, NULL, NULL
    FROM runs WHERE ifnull(all_claims, 0) = 0)"""
_FINAL = f"CASE WHEN {FINAL_IS_UNKNOWN} THEN 'unknown' ELSE claim END"
_VERDICT = """CASE WHEN verdict IS NULL THEN 'none' WHEN verdict <> 'pass' THEN 'not a pass'
    WHEN standing <> 'invalidated' THEN 'pass, not invalidated' ELSE 'pass, invalidated' END"""
_VERDICTS = ("pass, not invalidated", "pass, invalidated", "not a pass", "none")
_SUCCESS = "CASE success WHEN 1 THEN 'yes' WHEN 0 THEN 'no' END"
_ENDING = "CASE WHEN status IN ('ok', 'error', 'denied', 'unknown') THEN status ELSE 'unfinished' END"
_APPROVAL = """CASE WHEN status IN ('approved', 'claimed', 'done') THEN 'approved'
    WHEN status = 'waiting' THEN 'undecided' ELSE status END"""
_WORDS = "printf('%s %s %s %s %s %s %s %s', run, title, goal, task, model, agent, format, project)"


class RunFilter(Struct, frozen=True):
    """Filters on the same `rows` must hold of one row: `level` and `subject` are of the same finding."""

    title: str
    column: str
    rows: str = "runs"
    values: Sequence[str] = ()  # Without any, its values are names, and part of a name will do.


def _whether(title: str, condition: str) -> RunFilter:
    return RunFilter(title, f"CASE WHEN {condition} THEN 'yes' ELSE 'no' END", values=("yes", "no"))


OFFERED = {
    "project": RunFilter("Project", "project"),
    "level": RunFilter("Level", "level", "findings", get_args(Level)),
    "subject": RunFilter("Subject", "subject", "findings", (*get_args(ClaimSubject), NONE)),
    "finding": RunFilter("Finding", "kind", "findings"),
    "label": RunFilter("Label", "key || '=' || value", "labels"),
    "agent": RunFilter("Agent", "ifnull(agent, format)"),
    "model": RunFilter("Model", "model"),
    "verdict": RunFilter("Verdict", _VERDICT, values=_VERDICTS),
    "claim": RunFilter("Claim", "standing", _CLAIMS, (*get_args(JudgedStanding), "none", NONE)),
    "state": RunFilter("State", "state", values=get_args(Phase)),
}
FILTERS = OFFERED | {
    "needs": RunFilter("Needs attention", "need", f"({_RUNS_WITH_NEEDS})", tuple(NEEDS)),
    "run": RunFilter("Run", "run"),
    "format": RunFilter("Format", "format"),
    "week": RunFilter("Week", "week"),
    "suite": RunFilter("Suite", "suite"),
    "task": RunFilter("Task", "task"),
    "trial": RunFilter("Trial", "CAST(trial AS TEXT)"),
    "stop_reason": RunFilter("Stop reason", "stop_reason"),
    "success": RunFilter("Succeeded", _SUCCESS, values=("yes", "no", NONE)),
    "certain": _whether("Certain", "certain"),
    "priced": _whether("Has a cost", "cost_usd NOT NULL"),
    "tool": RunFilter("Called", "tool", "steps"),
    "call": RunFilter("A call ended", _ENDING, "steps", ("ok", "error", "denied", "unfinished", "unknown")),
    "pass": RunFilter("Has a PASS that is", "standing", f"({_PASSES})", ("valid", "invalidated")),
    "path": RunFilter("A PASS was ended by", "path", f"({_PASSES})"),
    "alone": RunFilter("By that alone", "alone", f"({_PASSES})", ("yes", "no")),
    "claimed": RunFilter("A claim about", "subject", _CLAIMS, get_args(ClaimSubject)),
    "final": RunFilter("Final claim of passing tests", _FINAL, values=(*get_args(JudgedStanding), "none", NONE)),
    "audited": _whether("Has an agent's steps", "claim NOT NULL"),
    "approval": RunFilter("A held call is", _APPROVAL, "gates", ("approved", "rejected", "undecided")),
    "check": RunFilter("Check", "id", "checks"),
    "tree": RunFilter("On the files", "tree", "checks"),
    "result": RunFilter("Result", "result", "checks"),
    "test": RunFilter("Test", "test", "tests"),
    "gated": RunFilter("Gated tool", "tool", "gates"),
    "decision": RunFilter("Decision", "decision", "gates"),
}
TYPED = {"name": "Words", "since": "Since", "until": "Until"}
# `group` is KEY=VALUE, as a report's `by` splits runs. `counted` names a count of a report, and its values are run ids.
TITLES = TYPED | {name: known.title for name, known in FILTERS.items()} | {"group": "Group", "counted": "Counted in"}


def condition(log: Log, chosen: Chosen, rows: str = "runs") -> SqlCondition:
    """A condition on `rows`, which is `runs` or another view."""
    by_view: dict[str, list[SqlCondition]] = {"runs": _typed(log, chosen)}
    subqueries: list[SqlCondition] = []
    for name, values in chosen.items():
        if name == "label":
            subqueries += _label_conditions(log, values)
        elif name in FILTERS:
            by_view.setdefault(FILTERS[name].rows, []).append(_any_of(log, name, values))
    direct = by_view.pop(rows, [])
    for view, terms in by_view.items():
        if terms:
            subqueries.append(_has_row(view, _all_of(terms)))
    return _all_of(direct + subqueries)


def mistakes_in(log: Log, chosen: Chosen) -> dict[str, str]:
    """For each filter that cannot be used, what is wrong with it."""
    mistakes = {}
    for name, values in chosen.items():
        try:
            condition(log, {name: values})
        except BadInput as error:
            mistakes[name] = str(error)
    return mistakes


def _label_conditions(log: Log, labels: Sequence[str]) -> list[SqlCondition]:
    """A run has one value for a key, so it must match every key that is given, with any of that key's values."""
    by_key: dict[str, list[str]] = {}
    for label in labels:
        by_key.setdefault(label.partition("=")[0], []).append(label)
    return [_has_row("labels", _any_of(log, "label", of_key)) for of_key in by_key.values()]


def _has_row(view: str, term: SqlCondition) -> SqlCondition:
    sql, values = term
    return f"run IN (SELECT run FROM {view} WHERE {sql})", values


def choices(log: Log, name: str, chosen: Chosen) -> list[tuple[str, int]]:
    """A filter's values, each with the number of runs that it would show beside the other filters."""
    known = FILTERS[name]
    where, values = condition(log, {other: given for other, given in chosen.items() if other != name}, known.rows)
    counted = "count(*)" if known.rows == "runs" else "count(DISTINCT run)"
    sql = f"SELECT {_value(known)}, {counted} FROM {known.rows} WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ?"
    return log.database.rows(sql, (*values, _MOST_CHOICES))


def matching_names(log: Log, name: str, typed: str) -> list[str]:
    """That very name if there is one, or else the names that contain it."""
    known = FILTERS[name]
    where, values = _any_of(log, name, [typed])
    sql = f"SELECT DISTINCT {known.column} FROM {known.rows} WHERE {known.column} NOT NULL AND {where} ORDER BY 1"
    return [found for (found,) in log.database.rows(sql, values)]


def _value(known: RunFilter) -> str:
    return f"ifnull({known.column}, '{NONE}')"


def _all_of(terms: list[SqlCondition]) -> SqlCondition:
    parts = []
    parameters = []
    for sql, values in terms:
        parts.append(sql)
        parameters += values
    return " AND ".join(parts) or "1", parameters


def _any_of(log: Log, name: str, values: Sequence[str]) -> SqlCondition:
    known = FILTERS[name]
    terms = []
    if len(values) > _MOST_VALUES:
        raise BadInput(f"{len(values):,} values were given for `{name}`. Give at most {_MOST_VALUES}.")
    for value in values:
        if known.values and value not in known.values:
            raise BadInput(f"'{value}' is not a value for `{name}`. {nearest(value, known.values)}")
        exactly = f"{_value(known)} = ?"
        is_whole = known.values or log.database.rows(f"SELECT 1 FROM {known.rows} WHERE {exactly} LIMIT 1", (value,))
        if is_whole:
            terms.append(exactly)
        else:
            terms.append(f"instr(lower({known.column}), lower(?))")
    return f"({' OR '.join(terms)})", list(values)


def _typed(log: Log, chosen: Chosen) -> list[SqlCondition]:
    """The conditions on `runs` that come from outside `FILTERS`."""
    terms: list[SqlCondition] = []
    for word in " ".join(chosen.get("name", ())).split()[:20]:
        terms.append((f"instr(lower({_WORDS}), lower(?))", [word]))
    if since := chosen.get("since"):
        terms.append(("started_at >= ?", [time_named(log, since[0])]))
    if until := chosen.get("until"):
        terms.append(("started_at <= ?", [time_named(log, until[0], is_end=True)]))
    for pair in chosen.get("group", ())[:20]:
        key, _, value = pair.partition("=")
        group, join, join_values = Scope(by=key).split(log.database.rows)
        members = f"SELECT r.run FROM runs AS r {join} WHERE ifnull({group}, '{NONE}') = ?"
        terms.append((f"run IN ({members})", [*join_values, value]))
    if "counted" in chosen:
        terms.append(("run IN (SELECT value FROM json_each(?))", [json.dumps(list(chosen["counted"]))]))
    return terms


def time_named(log: Log, when: str, *, is_end: bool = False) -> str:
    """A date is a whole day in UTC, as the pages show their times."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", when):
        return moment(to_us(when, log.clock()))
    midnight_us = to_us(f"{when}T00:00Z", 0)
    if is_end:
        return moment(midnight_us + _DAY_US - 1)
    return moment(midnight_us)
