"""The commonest errors, with those that differ only in numbers, paths and ids counted as one."""

import re
from collections import Counter
from functools import lru_cache

from runcard.ledger.base.phrases import SHORT_ID, count

from ..render.document import Toned, one_line, quiet
from ..tables.schema import Row
from .model import ReportTable, Scope, Shown, Sql, own_id, page, share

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
]  # fmt: skip
_COLUMNS = ("error", "calls", "runs", "graded", "succeeded", "tools", "example", "example_run", "example_seq")


@lru_cache(4096)
def error_pattern(line: str) -> str:
    for particular, stand_in in _PARTICULARS:
        line = particular.sub(stand_in, line)
    return line


def errors(sql: Sql, scope: Scope) -> ReportTable:
    where, values = scope.where()
    steps = f"FROM steps AS s JOIN runs AS r ON r.run = s.run WHERE {where}"
    found = sql(f"SELECT s.seq, s.run, s.error_line, s.tool, r.success {steps} AND s.error_line IS NOT NULL", values)
    groups: dict[str, list[tuple[int, str, str, str, int | None]]] = {}
    for call in sorted(found):
        groups.setdefault(error_pattern(call[2]).lower(), []).append(call)
    rows: list[Row] = []
    for calls in groups.values():
        (seq, run, line, *_), results = calls[-1], Counter({call[1]: call[4] for call in calls}.values())
        counts = (len(calls), results.total(), results[0] + results[1], results[1])
        tools = sorted({call[3] for call in calls})
        rows.append(dict(zip(_COLUMNS, (error_pattern(line), *counts, tools, line, own_id(run), seq), strict=True)))
    rows.sort(key=lambda row: (-row["runs"], -row["calls"], row["error"]))
    shown: Shown = {
        "runs": lambda row: f"{row['runs']:,}",
        "calls": lambda row: f"{row['calls']:,}",
        "error": lambda row: one_line(row["error"], 110),
        "latest": lambda r: Toned(f"{r['example_run'][:SHORT_ID]} #{r['example_seq']}", "quiet", r["example_seq"]),
        "succeeded": lambda row: share(row["succeeded"], row["graded"]) if row["graded"] else quiet("-"),
    }
    ((silent,),) = sql(f"SELECT COUNT(*) {steps} AND s.status = 'error' AND s.error_line IS NULL", values)
    note = f"{count(len(found), 'call')} gave {count(len(rows), 'distinct error')}."
    left_out = f"Left out, since no recorded output names an error: {count(silent, 'failed call')}." if silent else None
    document = page("Commonest errors", scope, rows, shown, note if rows else "No call gave an error.", left_out)
    return ReportTable(_COLUMNS, rows, document, lambda error, _: [call[1] for call in groups.get(error.lower(), ())])
