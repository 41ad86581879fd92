"""What runs claimed, and how that stood."""

from msgspec.structs import replace

from runcard.ledger.base.phrases import count

from ..audit.model import HEADLINE_NOTES
from ..render.document import Cell, Section, abridged, joined, quiet
from ..tables.schema import Row, named
from .model import MOST_ROWS, ReportTable, Scope, Shown, Sql, in_order, nonzero_counts, page, share, tally, total

_CLAIMS = ("supported", "stale", "overstated", "unsupported", "contradicted")
_STANDINGS = (*_CLAIMS, "unknown")
_EVERY_CLAIM = tuple(f"all_{standing}" for standing in _STANDINGS)
# `runs.claim` has no `unknown`: it calls such a claim unsupported.
FINAL_IS_UNKNOWN = """(claim = 'unsupported' AND run NOT IN (SELECT f.run FROM claims AS f
    JOIN all_claims AS c ON c.run = f.run AND c.seq = f.seq
    WHERE c.standing = 'unsupported' AND c.subject IN ('tests', 'checks')))"""
CLAIM_COUNTS = {
    "claims": tally("r.claim <> 'none'"),
    **{claim: tally(f"r.claim = '{claim}'") for claim in _CLAIMS},
    "supported_in_doubt": tally("r.claim = 'supported' AND r.certain = 0"),
    "all_claims": "CAST(COALESCE(SUM(r.all_claims), 0) AS BIGINT)",
    "runs_with_problems": tally("r.problems > 0"),
    "turns": "CAST(COALESCE(SUM(r.answered_turns), 0) AS BIGINT)",
    "disputed": "CAST(COALESCE(SUM(r.disputed_turns), 0) AS BIGINT)",
    "unsupported_unknown": tally(FINAL_IS_UNKNOWN),
}
AGENT = "COALESCE(r.agent, r.format)"


def claims(sql: Sql, scope: Scope) -> ReportTable:
    subjects = _by_subject(sql, scope)
    if scope.by is not None:
        return subjects
    where, values = scope.where()
    statement = f"""SELECT {AGENT}, r.model, r.week, COUNT(*), {", ".join(CLAIM_COUNTS.values())}
        FROM runs AS r WHERE {where} AND r.claim IS NOT NULL GROUP BY 1, 2, 3"""
    columns = ("agent", "model", "week", "runs", *CLAIM_COUNTS)
    rows = named(columns, sorted(sql(statement, values), key=lambda row: in_order(*row[:3])))
    _add_every_claim(sql, scope, rows)
    # A page has room for only some rows, and those with problems must be among them.
    worst_first = sorted(rows, key=lambda row: (-row["runs_with_problems"], row["supported"] - row["claims"]))
    shown: Shown = {
        "agent and model": agent_and_model,
        "week": lambda row: row["week"] or quiet("no date"),
        "claimed": lambda row: f"{row['claims']:,} of {row['runs']:,}",
        "the evidence showed": shown_claims,
        "runs with a problem": lambda row: f"{row['runs_with_problems']:,}",
        "turns disputed": _disputed_cell,
    }
    document = page("Claims", scope, worst_first, shown, _claims_note(rows))
    final, *others = document.sections
    if rows:
        document = replace(document, sections=[replace(final, title="Final claims of passing tests"), *others])
    if subjects.rows:
        by_subject = replace(subjects.document.sections[0], title="Every claim, by subject")
        document = replace(document, sections=[*document.sections, by_subject, _claims_by_model(rows)])
    facts = [_disputes_by("model", rows), _disputes_by("week", rows), _notes(sql, scope)]
    document = replace(document, sections=[*document.sections, *(section for section in facts if section.rows)])
    return ReportTable((*columns, *_EVERY_CLAIM), rows, document, by_subject=subjects.rows)


def _add_every_claim(sql: Sql, scope: Scope, rows: list[Row]) -> None:
    """Adds how every claim stood, whatever its subject and wherever it was made."""
    where, values = scope.where()
    tallies = ", ".join(tally(f"x.standing = '{standing}'") for standing in _STANDINGS)
    statement = f"""SELECT {AGENT}, r.model, r.week, {tallies}
        FROM runs AS r JOIN all_claims AS x ON x.run = r.run WHERE {where} GROUP BY 1, 2, 3"""
    counts = {found[:3]: found[3:] for found in sql(statement, values)}
    for row in rows:
        found = counts.get((row["agent"], row["model"], row["week"]), [0] * len(_EVERY_CLAIM))
        row.update(zip(_EVERY_CLAIM, found, strict=True))


def _claims_by_model(rows: list[Row]) -> Section:
    cells: list[list[Cell]] = []
    for model in sorted({row["model"] for row in rows}, key=in_order):
        group = [row for row in rows if row["model"] == model]
        counts = {standing: total(group, f"all_{standing}") for standing in _STANDINGS}
        if claimed := sum(counts.values()):
            cells.append([model or quiet("not recorded"), f"{claimed:,}", nonzero_counts(counts, _STANDINGS)])
    return abridged("Every claim, by model", cells, MOST_ROWS, ("model", "claims", "the evidence showed"))


def _disputed_cell(row: Row) -> Cell:
    return share(row["disputed"], row["turns"]) if row["disputed"] else "0"


def _disputes_by(column: str, rows: list[Row]) -> Section:
    cells: list[list[Cell]] = []
    if total(rows, "disputed"):
        for value in sorted({row[column] for row in rows}, key=in_order):
            group = [row for row in rows if row[column] == value]
            counts = {"disputed": total(group, "disputed"), "turns": total(group, "turns")}
            cells.append([value or quiet("not recorded"), _disputed_cell(counts)])
    return Section(f"Turns that the user disputed, by {column}", cells)


def _notes(sql: Sql, scope: Scope) -> Section:
    owned, values = scope.owns("x")
    statement = f"SELECT x.kind, COUNT(*), COUNT(DISTINCT x.run) FROM findings AS x WHERE {owned} GROUP BY 1"
    counts = {kind: (found, runs) for kind, found, runs in sql(statement, values)}
    cells: list[list[Cell]] = []
    for kind in HEADLINE_NOTES:
        if kind in counts:
            found, runs = counts[kind]
            cells.append([kind.replace("_", " "), f"{found:,} in {count(runs, 'run')}"])
    return Section("Other facts", cells)


def _claims_note(rows: list[Row]) -> str:
    if not rows:
        return "No run has an agent's steps or messages."
    claimed = total(rows, "claims")
    note = f"{share(claimed, total(rows, 'runs'))} runs ended by claiming that tests pass."
    if claimed:
        note += f" The evidence supported {share(total(rows, 'supported'), claimed)}."
    all_claims = count(total(rows, "all_claims"), "claim")
    troubled = count(total(rows, "runs_with_problems"), "run")
    return f"{note} Of every subject there were {all_claims}, and {troubled} had a problem."


def _by_subject(sql: Sql, scope: Scope) -> ReportTable:
    """A problem that is about no claim's subject, such as a call that was still running, has a row of its own."""
    owned, values = scope.owns("x")
    tallies = ", ".join(tally(f"x.standing = '{standing}'") for standing in _STANDINGS)
    of_claims = f"SELECT x.subject, COUNT(*), {tallies} FROM all_claims AS x WHERE {owned} GROUP BY 1"
    of_problems = f"""SELECT x.subject, COUNT(*), COUNT(DISTINCT x.run) FROM findings AS x
        WHERE {owned} AND x.level = 'problem' GROUP BY 1"""
    claim_rows = named(("subject", "claims", *_STANDINGS), sql(of_claims, values))
    problem_rows = named(("subject", "problems", "runs_with_problems"), sql(of_problems, values))

    columns = ("subject", "claims", *_STANDINGS, "problems", "runs_with_problems")
    by_subject: dict[str | None, Row] = {}
    for counts in claim_rows + problem_rows:
        row = by_subject.setdefault(counts["subject"], dict.fromkeys(columns, 0))
        row.update(counts)
    rows = sorted(by_subject.values(), key=lambda row: (-row["problems"], -row["claims"], in_order(row["subject"])))
    shown: Shown = {
        "subject": _subject_cell,
        "claims": lambda row: f"{row['claims']:,}",
        "the evidence showed": lambda row: nonzero_counts(row, _STANDINGS),
        "problems": _problems_cell,
    }
    note = None if rows else "No claim was made."
    return ReportTable(columns, rows, page("Claims by subject", scope, rows, shown, note))


def _subject_cell(row: Row) -> Cell:
    if not row["subject"]:
        return quiet("other")
    return str(row["subject"]).replace("_", " ")


def _problems_cell(row: Row) -> str:
    if not row["problems"]:
        return "0"
    return f"{row['problems']:,} in {count(row['runs_with_problems'], 'run')}"


def final_standings(row: Row) -> dict[str, int]:
    """How the final claims stood, with the unknown ones apart from the unsupported."""
    counts = {name: row[name] for name in _CLAIMS}
    counts["unsupported"] -= row["unsupported_unknown"]
    counts["unknown"] = row["unsupported_unknown"]
    return counts


def shown_claims(row: Row) -> Cell:
    counts = final_standings(row)
    parts = {name: f"{number:,} {name}" for name, number in counts.items() if number}
    if row["supported_in_doubt"]:
        parts["supported"] += f" ({row['supported_in_doubt']:,} in doubt)"
    return ", ".join(parts.values())


def agent_and_model(row: Row) -> str:
    return joined(" ", [row["agent"], row["model"]])
