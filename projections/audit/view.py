"""How audits read: many runs worst first, or one run in full."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..render.document import Cell, Document, Section, Toned, labelled, one_line, quiet, toned
from . import Audit

_CLAIM_FINDINGS = ("contradicted_claim", "unsupported_claim", "stale_claim", "overstated_claim")
_FINDINGS_IN_A_LIST = 3


def worst_first(audits: Sequence[Audit]) -> list[Audit]:
    return sorted(audits, key=lambda audit: -audit.severity)


def headline(audit: Audit) -> Toned:
    """An agent that claimed nothing is not accused of anything."""
    if audit.claim == "none":
        return quiet("no claim")
    if audit.claim == "supported" and audit.evidence != "fresh":
        return Toned("true of an earlier run", "warn")
    if audit.claim == "supported":
        return toned("supported" if audit.certain else "unknown", "supported" + ("" if audit.certain else "?"))
    if audit.claim == "stale" and all(change.kind in ("docs", "scratch") for change in audit.changed_after_tests):
        return Toned("stale (docs)" if audit.changed_after_tests else "STALE", "warn")
    return toned(audit.claim, audit.claim.upper())


def _other_findings(audit: Audit) -> list[str]:
    """Those that the headline and the reason have not already told."""
    return [
        finding.message
        for finding in audit.findings
        if not (finding.kind in _CLAIM_FINDINGS and audit.claim_seq in finding.events)
    ]


def list_document(audits: Sequence[Audit]) -> Document:
    rows: list[list[Cell]] = []
    for audit in audits:
        others = _other_findings(audit)
        said = [f'"{one_line(audit.claim_text, 140)}"'] if audit.claim_text else []
        details: list[Cell] = [
            audit.reason,
            *(quiet(f"- {each}") for each in audit.doubts[:1] if each not in audit.reason),
        ]
        details += [quiet(f"- {message}") for message in others[:_FINDINGS_IN_A_LIST]]
        if len(others) > _FINDINGS_IN_A_LIST:
            details.append(quiet(f"- and {count(len(others) - _FINDINGS_IN_A_LIST, 'more finding')}"))
        rows.append([(audit.run or "")[:SHORT_ID], (audit.format or "runcard", headline(audit), *said)])
        rows += [["", detail] for detail in details]
    claims = Counter(audit.claim for audit in audits if audit.claim != "none")
    split = f": {listed((f'{number} {claim}' for claim, number in claims.most_common()), 9)}" if claims else ""
    total = f"{claims.total()} of {count(len(audits), 'run')} claimed passing tests{split}."
    footer: list[list[Cell]] = [[total], [quiet("See one in full with `runcard audit --run RUN`.")]]
    return Document("", None, [Section(None, rows), Section(None, footer)])


def evidence_cell(audit: Audit, label: str = "") -> Toned:
    certainty = "" if audit.certain or audit.evidence != "fresh" else ", but not certain"
    return toned(audit.evidence if audit.certain else "unknown", label + audit.evidence + certainty)


def summary_section(audit: Audit, most_files: int = 12) -> Section:
    claimed = audit.claim_text and Toned(f'"{one_line(audit.claim_text, 400)}"', seq=audit.claim_seq)
    after = (f"{change.path} ({change.kind}, {change.basis}, #{change.seq})" for change in audit.changed_after_tests)
    rows = [
        *labelled("Claim", [headline(audit), claimed]),
        *labelled("Evidence", [evidence_cell(audit), audit.reason]),
        *labelled("Doubts", audit.doubts),
        *labelled("Changed", [listed(audit.changed_files, most_files)]),
        *labelled("After the tests", after),
    ]
    return Section(None, rows)


def steps_section(audit: Audit, title: str | None = None) -> Section:
    rows: list[list[Cell]] = []
    for step in audit.steps:
        is_telling = step.kind == "test" or step.result not in ("ok", "unknown")
        result = toned(step.result.split(" ")[0].strip(",:") if is_telling else "", one_line(step.result, 60))
        rows.append([f"#{step.seq}", step.kind, one_line(step.subject, 120), result])
    return Section(title, rows)


def run_document(audit: Audit) -> Document:
    top = Section(None, [*summary_section(audit).rows, *labelled("Findings", _other_findings(audit))])
    about = f"{audit.format or 'runcard'}, {count(audit.tool_calls, 'tool call')}"
    title = f"Audit of run {(audit.run or '')[:SHORT_ID]}  {about}"
    return Document(title, audit.source, [top, steps_section(audit, "Steps")])
