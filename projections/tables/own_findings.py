"""Turns what the SQL of a project's `[[finding]]` gives into findings."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import listed
from runcard.ledger.core.contract.model import OwnFinding

from ..audit.model import SEVERITY, Audit, Finding
from ..render.document import one_line
from .result import Table
from .schema import Row, as_json, named

_COLUMNS = ("run", "seq", "message")
_LONGEST_MESSAGE = 500
_SEVERITY = 50  # Of a finding that the project calls a problem. A false claim in the last turn ranks higher.


def finding_rows(rule: OwnFinding, table: Table, runs: set[str]) -> list[Row]:
    """As the view `findings` has them."""
    if rule.name in SEVERITY:
        raise BadInput("The audit has a finding of that name. Choose another.")
    columns = [name.lower() for name in table.columns]
    missing = [name for name in _COLUMNS if name not in columns]
    if missing:
        raise BadInput(f"It must give run, seq and message, and lacks {listed(missing)}. Name each column with AS.")
    distinct_rows = named(columns, dict.fromkeys(table.rows))
    return [_finding_row(rule, row, runs) for row in distinct_rows]


def _finding_row(rule: OwnFinding, row: Row, runs: set[str]) -> Row:
    run = row["run"]
    if run not in runs:
        raise BadInput(f"It gives {one_line(repr(run), 40)} as a run, which is not an id in the view `runs`.")
    seq = row["seq"]
    if not isinstance(seq, int | None):
        raise BadInput(f"It gives {one_line(repr(seq), 40)} as a seq. Give an event's number, or NULL.")
    events = [] if seq is None else [seq]
    message = rule.name
    if row["message"] is not None:
        message = one_line(str(row["message"]), _LONGEST_MESSAGE)
    return {"run": run, "kind": rule.name, "events": as_json(events), "level": rule.level, "message": message}


def with_own_findings(audits: Sequence[Audit], rows: Sequence[Row]) -> list[Audit]:
    by_run: dict[str | None, list[Finding]] = {}
    for row in rows:
        events = tuple(json.loads(row["events"]))
        cited = "".join(f" at #{seq}" for seq in events)
        finding = Finding(row["kind"], f"{row['kind']}{cited}: {row['message']}", events, None, row["level"])
        if finding.level == "problem":
            finding = replace(finding, proof="against_terms")
        by_run.setdefault(row["run"], []).append(finding)
    return [_with_findings(audit, by_run.get(audit.run, [])) for audit in audits]


def _with_findings(audit: Audit, own: list[Finding]) -> Audit:
    findings = tuple(sorted([*audit.findings, *own], key=lambda finding: finding.level != "problem"))
    problems = [finding for finding in own if finding.level == "problem"]
    if not problems:
        return replace(audit, findings=findings)
    if not audit.problems:
        audit = replace(audit, headline=problems[0].kind.replace("_", " ").upper(), headline_reason=problems[0].located)
    return replace(audit, findings=findings, severity=max(audit.severity, _SEVERITY))
