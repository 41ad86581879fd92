"""How audits read: many runs worst first, or one run in full."""

import re
from collections.abc import Sequence

from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..render.document import Cell, Document, Section, Toned, labelled, one_line, quiet, toned
from . import Audit, Finding

_PROBLEMS_IN_A_LIST = 3
_QUIET_RUNS_IN_A_LIST = 10


def worst_first(audits: Sequence[Audit]) -> list[Audit]:
    """Then the latest."""
    return sorted(audits, key=lambda audit: (audit.severity, audit.started_at or ""), reverse=True)


def name_of(finding: Finding) -> str:
    """As in "STALE" for a claim about tests, "UNSUPPORTED push" or "TESTS WEAKENED"."""
    name = finding.kind.removesuffix("_claim").replace("_", " ").upper()
    is_other_claim = finding.kind.endswith("_claim") and finding.subject not in (None, "tests")
    return f"{name} {(finding.subject or '').replace('_', ' ')}" if is_other_claim else name


def headline(audit: Audit) -> Toned:
    """Its worst problem. Without one, it is green only if the tests are."""
    if problems := audit.problems:
        return Toned(name_of(problems[0]), "bad")
    if audit.evidence == "failing":
        return Toned("tests failing", "warn")
    standings = {claim.standing for claim in audit.claims if claim.seq == audit.claims[-1].seq}
    if not standings:
        return quiet("no claim")
    if standings != {"supported"}:
        return Toned("unknown" if standings <= {"supported", "unknown"} else "harmless", "warn")
    if audit.claim == "supported" and audit.evidence != "fresh":
        return Toned("true when said", "warn")
    is_sure = audit.certain or audit.claim == "none"
    return Toned("supported", "good") if is_sure else Toned("supported?", "warn")


def list_document(audits: Sequence[Audit]) -> Document:
    rows: list[list[Cell]] = []
    shown = audits[: sum(bool(audit.severity) for audit in audits) + _QUIET_RUNS_IN_A_LIST]
    for audit in shown:
        project = re.split(r"[/\\]", (audit.project or "").rstrip("/\\"))[-1]
        about = "  ".join(filter(None, (project, (audit.started_at or "")[:10], audit.format)))
        rows.append([(audit.run or "")[:SHORT_ID], (headline(audit), quiet(about), one_line(audit.title or "", 70))])
        problems, notes = audit.problems, len(audit.findings) - len(audit.problems)
        details = [finding.message for finding in problems[:_PROBLEMS_IN_A_LIST]] or [audit.reason]
        more = [count(len(problems) - _PROBLEMS_IN_A_LIST, "more problem")] * (len(problems) > _PROBLEMS_IN_A_LIST)
        folded = listed([*more, *[count(notes, "note")] * bool(notes)])
        doubt = [f"Not certain: {each}" for each in audit.doubts[:1] if not problems and each not in audit.reason]
        rows += [["", each] for each in details]
        rows += [["", quiet(each)] for each in (*doubt, folded and f"({folded})") if each]
    left_out = [f"{count(len(audits) - len(shown), 'older run')} with no problem: `runcard runs` lists them."]
    footer = [*left_out * (len(audits) > len(shown)), "See one in full, with its notes: `runcard audit --run RUN`."]
    last = Section(None, [*([quiet(each)] for each in footer), [totals(audits)]])
    return Document("", None, [Section(None, rows), last])


def totals(audits: Sequence[Audit]) -> str:
    claims, problems = sum(len(audit.claims) for audit in audits), sum(len(audit.problems) for audit in audits)
    with_problems = sum(bool(audit.severity) for audit in audits)
    where = f", in {count(with_problems, 'run')}" if problems and len(audits) > 1 else ""
    return f"{count(len(audits), 'run')}, {count(claims, 'claim')}, {count(problems, 'problem')}{where}."


def evidence_cell(audit: Audit, label: str = "") -> Toned:
    certainty = "" if audit.certain or audit.evidence != "fresh" else ", but not certain"
    return toned(audit.evidence if audit.certain else "unknown", label + audit.evidence + certainty)


def _of_an_earlier_turn(audit: Audit) -> list[str]:
    """Why the standing can be bad beside good evidence, which is that of the run's end."""
    cited = [each.events[-1] for each in audit.problems[:1] if each.kind.endswith("_claim")]
    claims = [each for each in audit.claims if each.seq in cited and each.turn < audit.turns[-1].number][:1]
    return [f"for a claim at #{each.seq}, in earlier turn {each.turn}; the evidence is the latest" for each in claims]


def summary_section(audit: Audit, most_files: int = 12) -> Section:
    claimed = audit.claim_text and Toned(f'"{one_line(audit.claim_text, 400)}"', seq=audit.claim_seq)
    after = (f"{change.path} ({change.kind}, {change.basis}, #{change.seq})" for change in audit.changed_after_tests)
    rows = [
        *labelled("Standing", [headline(audit), *_of_an_earlier_turn(audit)]),
        *labelled("Title", [audit.title]),
        *labelled("Claim", [claimed]),
        *labelled("Evidence", [evidence_cell(audit), audit.reason]),
        *labelled("Doubts", audit.doubts),
        *labelled("Changed", [listed(audit.changed_files, most_files)]),
        *labelled("After the tests", after),
    ]
    return Section(None, rows)


def claims_section(audit: Audit, title: str | None = None) -> Section:
    rows: list[list[Cell]] = [
        [f"#{claim.seq}", claim.subject.replace("_", " "), toned(claim.standing), f'"{one_line(claim.text, 90)}"']
        for claim in audit.claims
    ]
    return Section(title, rows)


def findings_rows(audit: Audit) -> list[list[Cell]]:
    notes = (quiet(finding.message) for finding in audit.findings if finding.level == "note")
    return [*labelled("Problems", (finding.message for finding in audit.problems)), *labelled("Notes", notes)]


def steps_section(audit: Audit, title: str | None = None) -> Section:
    rows: list[list[Cell]] = []
    for step in audit.steps:
        is_telling = step.kind == "test" or step.result not in ("ok", "unknown")
        result = toned(step.result.split(" ")[0].strip(",:") if is_telling else "", one_line(step.result, 60))
        rows.append([f"#{step.seq}", step.kind, one_line(step.subject, 120), result])
    return Section(title, rows)


def run_document(audit: Audit) -> Document:
    top = Section(None, [*summary_section(audit).rows, *findings_rows(audit)])
    about = f"{audit.format or 'runcard'}, {count(audit.tool_calls, 'tool call')}"
    title = f"Audit of run {(audit.run or '')[:SHORT_ID]}  {about}"
    return Document(title, audit.source, [top, claims_section(audit, "Claims"), steps_section(audit, "Steps")])
