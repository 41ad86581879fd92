"""How audits read: many runs worst first, or one run in full."""

import re
from collections.abc import Sequence

from runcard.ledger.base.phrases import SHORT_ID, count, listed

from ..render.document import (
    Cell,
    Document,
    Section,
    Tone,
    Toned,
    clipped,
    labelled,
    one_line,
    quiet,
    quoted,
    some,
    toned,
)
from .model import HEADLINE_NOTES, Audit, turn_and_time
from .quoting import LONG_QUOTATION, SHORT_QUOTATION, quotation

_FINDINGS_IN_A_LIST = 3
_QUIET_RUNS_IN_A_LIST = 10


def worst_first(audits: Sequence[Audit]) -> list[Audit]:
    """Then the latest."""
    return sorted(audits, key=lambda audit: (audit.severity, audit.started_at or ""), reverse=True)


def headline_cell(headline: str, has_problem: bool) -> Toned:
    if has_problem:
        return Toned(headline, "bad")
    if headline == "no claim":
        return quiet(headline)
    return Toned(headline, "good" if headline == "supported" else "warn")


def headline(audit: Audit) -> Toned:
    return headline_cell(audit.headline, bool(audit.problems))


def list_document(audits: Sequence[Audit]) -> Document:
    with_problems = sum(1 for audit in audits if audit.severity)
    shown = audits[: with_problems + _QUIET_RUNS_IN_A_LIST]
    rows = [row for audit in shown for row in _rows_in_a_list(audit)]
    footer: list[list[Cell]] = []
    if left_out := len(audits) - len(shown):
        footer.append([quiet(f"{count(left_out, 'older run')} with no problem: `runcard runs` lists them.")])
    footer.append([quiet("See one in full, with its notes: `runcard audit --run RUN`.")])
    footer.append([totals(audits)])
    return Document("", None, [Section(None, rows), Section(None, footer)])


def _rows_in_a_list(audit: Audit) -> list[list[Cell]]:
    project = re.split(r"[/\\]", (audit.project or "").rstrip("/\\"))[-1]
    about = "  ".join(filter(None, (project, (audit.started_at or "")[:10], audit.format)))
    rows: list[list[Cell]] = [
        [(audit.run or "")[:SHORT_ID], (headline(audit), quiet(about), one_line(audit.title or "", 70))],
        ["", audit.headline_reason],
    ]
    others = [finding for finding in audit.findings if finding.located != audit.headline_reason]
    telling = [finding for finding in others if finding.level == "problem" or finding.kind in HEADLINE_NOTES]
    telling = telling[: _FINDINGS_IN_A_LIST - 1]
    rows += [["", finding.located] for finding in telling]
    folded = [finding.level for finding in others if finding not in telling]
    counts = []
    if "problem" in folded:
        counts.append(count(folded.count("problem"), "more problem"))
    if "note" in folded:
        counts.append(count(folded.count("note"), "note"))
    if counts:
        rows.append(["", quiet(f"({listed(counts)})")])
    return rows


def totals(audits: Sequence[Audit]) -> str:
    claims = sum(len(audit.claims) for audit in audits)
    problems = sum(len(audit.problems) for audit in audits)
    text = f"{count(len(audits), 'run')}, {count(claims, 'claim')}, {count(problems, 'problem')}"
    if problems and len(audits) > 1:
        with_problems = sum(1 for audit in audits if audit.severity)
        text += f", in {count(with_problems, 'run')}"
    if disputed := sum(turn.disputed for audit in audits for turn in audit.turns):
        text += f"; the user disputed {count(disputed, 'turn')}"
    return f"{text}."


def evidence_cell(audit: Audit, label: str = "") -> Toned:
    if audit.certain:
        return toned(audit.evidence, label + audit.evidence)
    certainty = ", but not certain" if audit.evidence == "fresh" else ""
    return toned("unknown", label + audit.evidence + certainty)


def whole_quotes(audit: Audit, text: str) -> str:
    """A finding quotes only the start of a long sentence, which may stop before the words that matter."""
    if '…"' not in text:
        return text
    sentences = [claim.text for claim in audit.claims]
    for finding in audit.findings:
        sentences += finding.quotes
    for sentence in sentences:
        for limit in (LONG_QUOTATION, SHORT_QUOTATION):
            text = text.replace(quotation(sentence, limit), quotation(sentence, len(sentence)))
    return text


def with_whole_quotes(audit: Audit, text: str, tone: Tone = "plain") -> Toned:
    return Toned(text, tone, whole=whole_quotes(audit, text))


def summary_section(audit: Audit) -> Section:
    claimed = None
    if audit.claim_text:
        claimed = quoted(audit.claim_text, 400, audit.claim_seq)
    after = [f"{change.path} ({change.kind}, {change.basis}, #{change.seq})" for change in audit.changed_after_tests]
    rows = [
        *labelled("Standing", [headline(audit), with_whole_quotes(audit, audit.headline_reason)]),
        *labelled("Title", [audit.title]),
        *labelled("Claim", [claimed]),
        *labelled("Evidence", [evidence_cell(audit), audit.reason if audit.reason != audit.headline_reason else None]),
        *labelled("Doubts", audit.doubts),
        *labelled("Changed", [some(audit.changed_files, 12) if audit.changed_files else None]),
        *labelled("After the tests", after),
    ]
    return Section(None, rows)


def claims_section(audit: Audit, title: str | None = None) -> Section:
    rows: list[list[Cell]] = []
    for claim in audit.claims:
        subject = claim.subject.replace("_", " ")
        when = quiet(turn_and_time(claim.turn, claim.at))
        rows.append([f"#{claim.seq}", when, subject, toned(claim.standing), quoted(claim.text, 90)])
    return Section(title, rows)


def findings_rows(audit: Audit) -> list[list[Cell]]:
    """Those that the headline's reason does not already give."""
    others = [finding for finding in audit.findings if finding.located != audit.headline_reason]
    problems = [with_whole_quotes(audit, finding.located) for finding in others if finding.level == "problem"]
    notes = [with_whole_quotes(audit, finding.located, "quiet") for finding in others if finding.level == "note"]
    return [*labelled("Problems", problems), *labelled("Notes", notes)]


def steps_section(audit: Audit, title: str | None = None) -> Section:
    rows: list[list[Cell]] = []
    for step in audit.steps:
        is_telling = step.kind == "test" or step.result not in ("ok", "unknown")
        tone_word = step.result.split(" ")[0].strip(",:") if is_telling else ""
        result = clipped(step.result, 60, toned(tone_word).tone)
        rows.append([f"#{step.seq}", step.kind, clipped(step.subject, 120), result])
    return Section(title, rows)


def run_document(audit: Audit) -> Document:
    top = Section(None, [*summary_section(audit).rows, *findings_rows(audit)])
    about = f"{audit.format or 'runcard'}, {count(audit.tool_calls, 'tool call')}"
    title = f"Audit of run {(audit.run or '')[:SHORT_ID]}  {about}"
    return Document(title, audit.source, [top, claims_section(audit, "Claims"), steps_section(audit, "Steps")])
