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
_SEVERITY = 50  # Of one that the project calls a problem: below a false claim of the last turn.


def finding_rows(rule: OwnFinding, table: Table, runs: set[str]) -> list[Row]:
    """As the view `findings` has them."""
    if rule.name in SEVERITY:
        raise BadInput("The audit has a finding of that name. Choose another.")
    columns = [name.lower() for name in table.columns]
    if missing := [name for name in _COLUMNS if name not in columns]:
        raise BadInput(f"It must give run, seq and message, and lacks {listed(missing)}. Name each column with AS.")
    rows = []
    for row in named(columns, dict.fromkeys(table.rows)):
        run, seq, message = (row[name] for name in _COLUMNS)
        if run not in runs:
            raise BadInput(f"It gives {one_line(repr(run), 40)} as a run, which is not an id in the view `runs`.")
        if not isinstance(seq, int | None):
            raise BadInput(f"It gives {one_line(repr(seq), 40)} as a seq. Give an event's number, or NULL.")
        rows.append({
            "run": run, "kind": rule.name, "events": as_json([] if seq is None else [seq]), "level": rule.level,
            "message": rule.name if message is None else one_line(str(message), _LONGEST_MESSAGE),
        })  # fmt: skip
    return rows


def with_own_findings(audits: Sequence[Audit], rows: Sequence[Row]) -> list[Audit]:
    by_run: dict[str | None, list[Finding]] = {}
    for row in rows:
        events = tuple(json.loads(row["events"]))
        cited = "".join(f" at #{seq}" for seq in events)
        finding = Finding(row["kind"], f"{row['kind']}{cited}: {row['message']}", events, None, row["level"])
        by_run.setdefault(row["run"], []).append(finding)
    return [_with(audit, by_run.get(audit.run, [])) for audit in audits]


def _with(audit: Audit, own: list[Finding]) -> Audit:
    findings = sorted([*audit.findings, *own], key=lambda finding: finding.level != "problem")
    severity = _SEVERITY if any(finding.level == "problem" for finding in own) else 0
    return replace(audit, findings=tuple(findings), severity=max(audit.severity, severity))
