"""Each report's rows as bars, with its own numbers. Each count names its runs, as filters of the list of runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct

from runcard.ledger.base.phrases import count

from ..render.document import Tone, one_line
from ..reports.claimed import final_standings
from ..reports.contrast import leads_in, worded
from ..reports.model import ReportTable, share
from ..tables.schema import Row
from .filters import NONE

# The filters of the list of runs that a count links to. A part's or a fact's add to its bar's.
Lead = Mapping[str, object]
_STANDINGS: dict[str, Tone] = {
    "supported": "good",
    "stale": "warn",
    "overstated": "warn",
    "unsupported": "bad",
    "contradicted": "bad",
    "unknown": "quiet",
}
_GRADED = {"success": ["yes", "no"]}


class BarPart(Struct, frozen=True):
    name: str
    value: float
    tone: Tone = "plain"
    lead: Lead = {}


class BarFact(Struct, frozen=True):
    """Something said under a bar, and not drawn. It leads to runs, or to the event `seq`, or nowhere."""

    text: str
    lead: Lead | None = None
    tone: Tone = "quiet"
    seq: int | None = None


class Bar(Struct, frozen=True):
    """Without `text`, its parts are spelt out, from left to right."""

    label: str
    parts: Sequence[BarPart]
    lead: Lead = {}
    facts: Sequence[BarFact] = ()
    text: str | None = None
    interval: tuple[float, float] | None = None

    @property
    def total(self) -> float:
        return sum(part.value for part in self.parts)

    def spans(self, full: float) -> list[tuple[BarPart, float, float]]:
        """Each part that is there, with its start and its width as percentages of `full`."""
        spans = []
        start = 0.0
        for part in self.parts:
            if part.value > 0:
                spans.append((part, round(start, 3), round(100 * part.value / full, 3)))
                start += 100 * part.value / full
        return spans


class Chart(Struct, frozen=True):
    title: str
    bars: Sequence[Bar]
    full: float  # The value of the whole width.
    remark: str | None = None


_Drawing = Callable[[Sequence[Row], str | None], list[Chart]]


def chart(title: str, bars: Iterable[Bar], full: float | None = None, remark: str | None = None) -> Chart:
    drawn = [bar for bar in bars if not _is_blank(bar)]
    longest = max((bar.total for bar in drawn), default=0)
    return Chart(title, drawn, full or longest or 1, remark)


def _is_blank(bar: Bar) -> bool:
    return not (bar.total or bar.text or bar.facts)


def charts_of(name: str, report: ReportTable, by: str | None = None) -> list[Chart]:
    """`by` only changes where the counts lead, so a saved page needs none."""
    if name == "claims":
        charts = _claims(report)
    else:
        charts = _CHARTS[name](report.rows, by)
    return [each for each in charts if each.bars]


def _label(row: Row, *columns: str) -> str:
    return ", ".join(dict.fromkeys(str(row[column]) for column in columns if row[column] is not None))


def _lead(row: Row, *columns: str, by: str | None = None) -> Lead:
    """Each of these columns has a filter of its name."""
    lead = {column: _filter_value(row[column]) for column in columns}
    if by:
        lead["group"] = f"{by}={_filter_value(row['group'])}"
    return lead


def _filter_value(value: object) -> object:
    return NONE if value is None else value


def _counted(name: str, column: str) -> Lead:
    """For runs that no filter describes, the report is asked which they are."""
    return {"row": name, "count": column}


def _runs_fact(runs: int, which: str, lead: Lead, tone: Tone = "quiet") -> list[BarFact]:
    if not runs:
        return []
    return [BarFact(f"{count(runs, 'run')} {which}", lead, tone)]


def _final_claims(row: Row) -> list[BarPart]:
    doubted = row["supported_in_doubt"]
    parts = [
        BarPart("supported", row["supported"] - doubted, "good", {"final": "supported", "certain": "yes"}),
        BarPart("in doubt", doubted, "quiet", {"final": "supported", "certain": "no"}),
    ]
    for name, number in final_standings(row).items():
        if name != "supported":
            parts.append(BarPart(name, number, _STANDINGS[name], {"final": name}))
    return parts


def _with_problems(row: Row, lead: Lead) -> list[BarFact]:
    return _runs_fact(row["runs_with_problems"], "with a problem", lead, "bad")


def _results(row: Row) -> list[BarPart]:
    return [
        BarPart("succeeded", row["succeeded"], "good", {"success": "yes"}),
        BarPart("did not", row["graded"] - row["succeeded"], "bad", {"success": "no"}),
        BarPart("not graded", row["runs"] - row["graded"], "quiet", {"success": NONE}),
    ]


def _overview(rows: Sequence[Row], _by: str | None) -> list[Chart]:
    row = rows[0]
    if not row["runs"]:
        return []
    priced = _runs_fact(row["priced_runs"], "with a cost", {"priced": "yes"})
    passes = [
        BarPart("invalidated", row["invalidated"], "bad", {"pass": "invalidated"}),
        BarPart("not invalidated", row["passes"] - row["invalidated"], "quiet", {"pass": "valid"}),
    ]
    not_failed = ["ok", "denied", "unfinished", "unknown"]
    calls = [
        BarPart("failed", row["failed_calls"], "bad", {"call": "error"}),
        BarPart("others", row["tool_calls"] - row["failed_calls"], "quiet", {"call": not_failed}),
    ]
    gated = [
        BarPart("held or denied", row["stopped_calls"], "warn", {"decision": ["hold", "deny"]}),
        BarPart("allowed", row["gated_calls"] - row["stopped_calls"], "quiet", {"decision": "allow"}),
    ]
    bars = {
        "Runs": Bar("", _results(row), facts=priced),
        "Final claims of passing tests": Bar("", _final_claims(row), facts=_with_problems(row, {"needs": "problem"})),
        "PASS verdicts": Bar("", passes),
        "Tool calls": Bar("", calls),
        "Gated calls": Bar("", gated),
    }
    return [chart(title, [bar]) for title, bar in bars.items()]


def _claims(report: ReportTable) -> list[Chart]:
    """Each chart splits the same claims."""
    if "subject" in report.columns:
        return [chart("Every claim, by subject", map(_subject_bar, report.rows))]
    models = sorted(_summed_by(report.rows, ["model"]), key=_worst_first)
    weeks = sorted(_summed_by(report.rows, ["week"]), key=lambda row: row["week"] or "", reverse=True)
    return [
        chart("Every claim, by subject", map(_subject_bar, report.by_subject)),
        chart("Every claim, by model", _claim_bars(models, "model", "not recorded")),
        chart("Every claim, by week", _claim_bars(weeks, "week", "no date")),
    ]


def _worst_first(row: Row) -> tuple[int, int, int]:
    did_not_stand = row["all_claims"] - row["all_supported"] - row["all_unknown"]
    return -did_not_stand, -row["runs_with_problems"], -row["all_claims"]


def _claim_bars(groups: Sequence[Row], column: str, unnamed: str) -> list[Bar]:
    bars = []
    for row in groups:
        facts = _with_problems(row, {"needs": "problem"})
        if row["disputed"]:
            disputed = f"{row['disputed']:,} of {count(row['turns'], 'turn')} disputed"
            facts.append(BarFact(disputed, {"finding": "disputed"}))
        if not (row["all_claims"] or facts):
            continue
        parts = [BarPart(name, row[f"all_{name}"], tone, {"claim": name}) for name, tone in _STANDINGS.items()]
        lead = {**_lead(row, column), "audited": "yes"}
        bars.append(Bar(row[column] or unnamed, parts, lead, [BarFact(f"in {count(row['runs'], 'run')}", {}), *facts]))
    return bars


def _summed_by(rows: Sequence[Row], columns: Sequence[str]) -> list[Row]:
    """One row for each combination of the columns' values, with the sum of each count."""
    groups: dict[tuple[object, ...], Row] = {}
    for row in rows:
        shared = {column: row[column] for column in columns}
        group = groups.setdefault(tuple(shared.values()), shared)
        for name, value in row.items():
            if isinstance(value, int):
                group[name] = group.get(name, 0) + value
    return list(groups.values())


def _subject_bar(row: Row) -> Bar:
    subject = row["subject"] or NONE
    parts = [BarPart(name, row[name], tone, {"claimed": subject, "claim": name}) for name, tone in _STANDINGS.items()]
    facts = _with_problems(row, {"claimed": None, "level": "problem", "subject": subject})
    lead = {"claimed": subject}
    if not row["claims"]:
        lead = {"level": "problem", "subject": subject}
    return Bar((row["subject"] or "other").replace("_", " "), parts, lead, facts)


def _bar_a_row(title: str, bar: Callable[[Row], Bar]) -> _Drawing:
    return lambda rows, _by: [chart(title, map(bar, rows))]


def _stops(row: Row) -> Bar:
    return Bar(_label(row, "state", "stop_reason"), _results(row), _lead(row, "state", "stop_reason"))


def _invalidations(row: Row) -> Bar:
    others = BarPart("with others", row["invalidated"] - row["alone"], "quiet", {"alone": "no"})
    parts = [BarPart("alone", row["alone"], lead={"alone": "yes"}), others]
    lead = {**_lead(row, "path"), "pass": "invalidated"}
    return Bar(row["path"] or "(the contract)", parts, lead, [BarFact("last at", seq=row["last_seq"])])


def _flaky(row: Row) -> Bar:
    passed = BarPart("passed", row["passed"], "good", {"result": "pass"})
    failed = BarPart("failed", row["failed"], "bad", {"result": "fail"})
    facts = [BarFact("last passed at", seq=row["pass_seq"]), BarFact("last failed at", seq=row["fail_seq"])]
    if row["test"]:
        return Bar(
            row["test"],
            [BarPart(part.name, part.value, part.tone) for part in (passed, failed)],
            _lead(row, "test"),
            facts,
        )
    return Bar(row["label"] or row["id"], [passed, failed], {"check": row["id"], "tree": row["tree"]}, facts)


def _failing(row: Row) -> Bar:
    facts = [BarFact("last passed at", seq=row["pass_seq"]), BarFact("fails since", seq=row["first_fail_seq"])]
    return Bar(row["test"], [BarPart("failed", row["failed"], "bad")], _lead(row, "test"), facts)


def _slowest(row: Row) -> Bar:
    facts = [BarFact("last run at", seq=row["last_seq"])]
    return Bar(
        row["test"], [BarPart("", row["mean_seconds"])], _lead(row, "test"), facts, f"{row['mean_seconds']:,.2f} s"
    )


def _tools(row: Row) -> Bar:
    parts = [
        BarPart("failed", row["errors"], "bad", {"call": "error"}),
        BarPart("denied", row["denied"], "warn", {"call": "denied"}),
        BarPart("unfinished", row["unfinished"], "plain", {"call": "unfinished"}),
        BarPart("outcome unknown", row["unknown"], "plain", {"call": "unknown"}),
    ]
    parts.append(BarPart("ok", row["calls"] - sum(part.value for part in parts), "quiet", {"call": "ok"}))
    facts = []
    if error := row["commonest_error"]:
        facts.append(BarFact(f"commonest: {one_line(error, 70)}", seq=row["commonest_seq"]))
    return Bar(row["tool"], parts, _lead(row, "tool"), facts)


def _errors(row: Row) -> Bar:
    lead = _counted(row["error"], "runs")
    facts = [BarFact(count(row["calls"], "call"), {}), BarFact("last at", seq=row["example_seq"])]
    if row["graded"]:
        return Bar(row["error"], _results(row), lead, facts)
    noun = "run" if row["runs"] == 1 else "runs"
    return Bar(row["error"], [BarPart(noun, row["runs"])], lead, facts)


def _gates(row: Row) -> Bar:
    parts = [
        BarPart("allowed", row["allowed"], "good", {"decision": "allow"}),
        BarPart("held", row["held"], "warn", {"decision": "hold"}),
        BarPart("denied", row["denied"], "bad", {"decision": "deny"}),
    ]
    fates = ("approved", "rejected", "undecided")
    facts = [BarFact(f"{row[fate]:,} {fate}", {"approval": fate}) for fate in fates if row[fate]]
    return Bar(row["tool"], parts, {"gated": row["tool"]}, facts)


def _cost(rows: Sequence[Row], by: str | None) -> list[Chart]:
    def bar(row: Row, column: str, form: str) -> Bar:
        facts = [BarFact(count(row["runs"], "run"), {})]
        if column == "cost_usd":
            facts += [BarFact(f"{row['priced_runs']:,} priced, at {row['mean_usd']:,.4f} each", {"priced": "yes"})]
        label = _label(row, "agent", "model", "group")
        lead = _lead(row, "agent", "model", by=by)
        return Bar(label, [BarPart("", row[column])], lead, facts, form.format(row[column]))

    def bars(column: str, form: str) -> list[Bar]:
        known = sorted((row for row in rows if row[column] is not None), key=lambda row: -row[column])
        return [bar(row, column, form) for row in known]

    return [chart("Cost", bars("cost_usd", "{:,.4f} USD")), chart("Tokens out", bars("output_tokens", "{:,}"))]


def _reliability(rows: Sequence[Row], by: str | None) -> list[Chart]:
    set_ups: dict[str, list[Bar]] = {}
    for row in rows:
        lead = {**_lead(row, "format", "model", "suite", by=by), "agent": row["agent"] or row["format"], **_GRADED}
        facts = [BarFact(count(row["tasks"], "task"), {})]
        bar = Bar(f"k = {row['k']}", [BarPart("", row["pass_k"])], lead, facts, f"{row['pass_k']:.3f}")
        set_ups.setdefault(_label(row, "format", "agent", "model", "suite", "group"), []).append(bar)
    return [chart(f"pass^k of {set_up}", bars, 1) for set_up, bars in set_ups.items()]


def _compare(rows: Sequence[Row], by: str | None) -> list[Chart]:
    def bar(row: Row, side: str) -> Bar:
        rate = row[f"{side}_rate"]
        low = row[f"{side}_low"]
        high = row[f"{side}_high"]
        lead = {"group": f"{by}={row[side]}", **_GRADED}
        part = BarPart("", rate, lead={"success": "yes"})
        return Bar(row[side], [part], lead, text=f"{rate:.1%} ({low:.1%} to {high:.1%})", interval=(low, high))

    title = "Success on the same tasks, with 95% intervals"
    return [chart(title, [bar(row, "a"), bar(row, "b")], 1) for row in rows if row["tasks"]]


def _contrast(rows: Sequence[Row], _by: str | None) -> list[Chart]:
    def bar(row: Row, which: str) -> Bar:
        name = f"{row['trait']}; {row['b']}"
        runs = row[f"runs_{which}"]
        in_b = row[f"b_{which}"]
        part = BarPart("", in_b / runs if runs else 0, lead=_counted(name, f"b_{which}"))
        return Bar(f"{which} it", [part], _counted(name, f"runs_{which}"), text=f"{row['b']}: {share(in_b, runs)}")

    def of_trait(row: Row) -> Chart:
        finding = "Stands out" if row["stands_out"] else "Could be chance"
        title = f"{finding}: {one_line(row['trait'], 120)}"
        difference, interval, support = worded(row)
        return chart(title, [bar(row, "with"), bar(row, "without")], 1, f"{difference} ({interval}), {support}")

    standing_out = [row for row in rows if row["stands_out"]]
    return [of_trait(row) for row in standing_out + leads_in(rows)]


_CHARTS: dict[str, _Drawing] = {
    "overview": _overview,
    "stops": _bar_a_row("Runs, by how they stopped", _stops),
    "invalidations": _bar_a_row("PASS verdicts that each file ended", _invalidations),
    "flaky": _bar_a_row("Results on the same bytes", _flaky),
    "failing": _bar_a_row("Failures since each test last passed", _failing),
    "slowest": _bar_a_row("Mean time of each test", _slowest),
    "tools": _bar_a_row("Calls, by tool", _tools),
    "errors": _bar_a_row("Runs that met each error", _errors),
    "gates": _bar_a_row("Gated calls, by tool", _gates),
    "cost": _cost,
    "reliability": _reliability,
    "compare": _compare,
    "contrast": _contrast,
}
