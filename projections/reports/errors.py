"""The commonest errors, with those that differ only in numbers, paths and ids counted as one."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from runcard.ledger.base.phrases import SHORT_ID, count

from ..render.document import Toned, one_line, quiet
from ..tables.schema import Row
from .model import ReportTable, Scope, Shown, Sql, own_id, page, share, tally

_PARTICULARS = [
    (re.compile(pattern), stand_in)
    for pattern, stand_in in (
        (r"\b[a-z][a-z+]*://[^\s'\"`)]+", "URL"),
        # With a slash at its start, two slashes, or an extension: "and/or" is no path.
        (r"(?<![\w/\\])(?:[A-Z]:|~|\.{1,2})?(?:[/\\][\w.@*+~-]+)+/?|[\w.@+-]+(?:[/\\][\w.@*+-]+){2,}/?", "PATH"),
        (r"[\w.@+-]+/[\w.@+-]+\.\w{1,5}\b", "PATH"),
        (r"[\w.-]+\.(?:py|go|[jt]sx?|rs|java|kt|rb|c|cc|cpp|h|sh|md|txt|json|toml|ya?ml|lock|log|csv)\b", "PATH"),
        (r"\b(?:0x[\da-f]+|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,})\b", "ID"),
        # As HAT030 or card_481. A compiler's code, such as E0308 or TS2345, says which error it is.
        (r"\b(?!(?:E|TS|CS)\d{3,4}\b)(?=[A-Za-z])[\w-]*?(?:\d{3}|[_-]\d)[\w-]*", "ID"),
        (r"\b(?=\w*\d)(?=\w*[A-Z])[A-Z\d]{6}\b(?<!TS\d{4})", "ID"),
        (r"(?<![\w.])-?\d+(?:[.,:-]\d+)*", "N"),
    )
]
# Calls that may have gone wrong but have no error line: a condition on `steps AS s`, what to call one, and why not.
_LEFT_OUT = (
    ("s.status = 'error'", "failed call", "no recorded output names an error"),
    ("s.status = 'ok' AND s.tests = 'failed'", "failing test run", "the command exited 0"),
    ("s.status = 'denied'", "denied call", "nothing ran"),
    ("COALESCE(s.status, 'unknown') IN ('unknown', 'running', 'interrupted')", "call", "the result is not known"),
)
_COLUMNS = ("error", "calls", "runs", "graded", "succeeded", "tools", "example", "example_run", "example_seq")


@lru_cache(4096)
def error_pattern(line: str) -> str:
    for particular, stand_in in _PARTICULARS:
        line = particular.sub(stand_in, line)
    return line


class _FailedCall(NamedTuple):
    seq: int
    run: str
    line: str
    tool: str
    run_succeeded: int | None


def errors(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    steps = f"FROM steps AS s JOIN runs AS r ON r.run = s.run WHERE {where}"
    found = sql(f"SELECT s.seq, s.run, s.error_line, s.tool, r.success {steps} AND s.error_line IS NOT NULL", values)
    groups: dict[str, list[_FailedCall]] = {}
    for call in map(_FailedCall._make, sorted(found)):
        groups.setdefault(error_pattern(call.line).lower(), []).append(call)
    rows = [_row(calls) for calls in groups.values()]
    rows.sort(key=lambda row: (-row["runs"], -row["calls"], row["error"]))

    notes = ["No call gave an error."]
    if rows:
        notes = [f"{count(len(found), 'call')} gave {count(len(rows), 'distinct error')}."]
    notes += _left_out(sql, steps, values)
    shown: Shown = {
        "runs": lambda row: f"{row['runs']:,}",
        "calls": lambda row: f"{row['calls']:,}",
        "error": lambda row: one_line(row["error"], 110),
        "latest": _example_cell,
        "succeeded": lambda row: share(row["succeeded"], row["graded"]) if row["graded"] else quiet("-"),
    }

    def runs_counted(error: str, _column: str) -> list[str]:
        return [call.run for call in groups.get(error.lower(), ())]

    return ReportTable(_COLUMNS, rows, page("Commonest errors", scope, rows, shown, *notes), runs_counted)


def _left_out(sql: Sql, steps: str, values: list[object]) -> list[str]:
    tallies = ", ".join(tally(condition) for condition, _, _ in _LEFT_OUT)
    (counts,) = sql(f"SELECT {tallies} {steps} AND s.error_line IS NULL", values)
    notes = []
    for calls, (_, noun, reason) in zip(counts, _LEFT_OUT, strict=True):
        if calls:
            notes.append(f"Left out, since {reason}: {count(calls, noun)}.")
    notes.append("If a command exits 0, as in a pipe, only a Python traceback counts. The view `outputs` has the rest.")
    return notes


def _row(calls: list[_FailedCall]) -> Row:
    latest = calls[-1]
    success_by_run = {call.run: call.run_succeeded for call in calls}
    results = Counter(success_by_run.values())
    return {
        "error": error_pattern(latest.line),
        "calls": len(calls),
        "runs": len(success_by_run),
        "graded": results[0] + results[1],
        "succeeded": results[1],
        "tools": sorted({call.tool for call in calls}),
        "example": latest.line,
        "example_run": own_id(latest.run),
        "example_seq": latest.seq,
    }


def _example_cell(row: Row) -> Toned:
    return Toned(f"{row['example_run'][:SHORT_ID]} #{row['example_seq']}", "quiet", row["example_seq"])
