"""Each report's rows as bars. The numbers are the report's own, and are written beside each bar."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from ..render.document import Tone
from ..tables.schema import Row

_MOST_BARS = 24
_CLAIMS: dict[str, Tone] = {
    "supported": "good", "in doubt": "quiet", "stale": "warn", "overstated": "warn", "unsupported": "bad",
    "contradicted": "bad",
}  # fmt: skip


class BarPart(Struct, frozen=True):
    name: str
    value: float
    tone: Tone = "plain"


class Bar(Struct, frozen=True):
    """Without `text`, its parts are spelt out, from left to right."""

    label: str
    parts: Sequence[BarPart]
    text: str | None = None
    interval: tuple[float, float] | None = None

    @property
    def total(self) -> float:
        return sum(part.value for part in self.parts)

    def spans(self, full: float) -> list[tuple[BarPart, float, float]]:
        """Each part that is there, with its start and its width as percentages of `full`."""
        spans, start = [], 0.0
        for part in self.parts:
            if part.value > 0:
                spans.append((part, round(start, 3), round(100 * part.value / full, 3)))
                start += 100 * part.value / full
        return spans


class Chart(Struct, frozen=True):
    title: str
    bars: Sequence[Bar]
    full: float  # The value of the whole width.
    left_out: int


def charts_of(report: str, rows: Sequence[Row]) -> list[Chart]:
    return [chart for chart in _CHARTS[report](rows) if chart.bars]


def _chart(title: str, bars: Iterable[Bar], full: float | None = None) -> Chart:
    drawn = [bar for bar in bars if bar.total or bar.text]
    shown = drawn[:_MOST_BARS]
    return Chart(title, shown, full or max((bar.total for bar in shown), default=0) or 1, len(drawn) - len(shown))


def _label(row: Row, *columns: str) -> str:
    return ", ".join(dict.fromkeys(str(row[column]) for column in columns if row[column] is not None))


def _claim_parts(row: Row) -> list[BarPart]:
    doubted = row["supported_in_doubt"]
    counts = row | {"supported": row["supported"] - doubted, "in doubt": doubted}
    return [BarPart(name, counts[name], tone) for name, tone in _CLAIMS.items()]


def _split(whole: int, part: BarPart, rest: str) -> list[BarPart]:
    return [part, BarPart(rest, whole - part.value, "quiet")]


def _overview(rows: Sequence[Row]) -> list[Chart]:
    row = rows[0]
    parts = {
        "Claims of passing tests": _claim_parts(row),
        "Runs with a result": _split(row["graded"], BarPart("succeeded", row["succeeded"], "good"), "did not"),
        "PASS verdicts": _split(row["passes"], BarPart("invalidated", row["invalidated"], "bad"), "not invalidated"),
        "Tool calls": _split(row["tool_calls"], BarPart("failed", row["failed_calls"], "bad"), "others"),
        "Gated calls": _split(row["gated_calls"], BarPart("held or denied", row["stopped_calls"], "warn"), "allowed"),
    }
    return [_chart(title, [Bar("", each)]) for title, each in parts.items()]


def _claims(rows: Sequence[Row]) -> list[Chart]:
    def bars(*columns: str) -> list[Bar]:
        totals: dict[str, Counter[str]] = {}
        for row in rows:
            counts = {name: value for name, value in row.items() if isinstance(value, int)}
            totals.setdefault(_label(row, *columns), Counter()).update(counts)
        return [Bar(label, _claim_parts(dict(total))) for label, total in totals.items() if label]

    if rows and "subject" in rows[0]:
        tones: dict[str, Tone] = {name: tone for name, tone in _CLAIMS.items() if name in rows[0]}
        return _counted("Claims, by subject", "subject", **tones, unknown="quiet")(rows)
    return [
        _chart("By agent and model", sorted(bars("agent", "model"), key=lambda bar: -bar.total)),
        _chart("By week, the latest first", sorted(bars("week"), key=lambda bar: bar.label, reverse=True)),
    ]


def _stops(rows: Sequence[Row]) -> list[Chart]:
    def parts(row: Row) -> list[BarPart]:
        failed, ungraded = row["graded"] - row["succeeded"], row["runs"] - row["graded"]
        return [
            BarPart("succeeded", row["succeeded"], "good"),
            BarPart("did not", failed, "bad"),
            BarPart("not graded", ungraded, "quiet"),
        ]

    return [_chart("Runs, by how they stopped", (Bar(_label(r, "state", "stop_reason"), parts(r)) for r in rows))]


def _invalidations(rows: Sequence[Row]) -> list[Chart]:
    bars = (
        Bar(row["path"] or "(the contract)", _split(row["invalidated"], BarPart("alone", row["alone"]), "with others"))
        for row in rows
    )
    return [_chart("PASS verdicts that each file ended", bars)]


def _counted(title: str, label: str, **tones: Tone) -> Callable[[Sequence[Row]], list[Chart]]:
    def charts(rows: Sequence[Row]) -> list[Chart]:
        bars = (Bar(row[label] or "", [BarPart(name, row[name], tone) for name, tone in tones.items()]) for row in rows)
        return [_chart(title, bars)]

    return charts


def _tools(rows: Sequence[Row]) -> list[Chart]:
    counted = [
        row | {"failed": row["errors"], "ok": row["calls"] - row["errors"] - row["denied"] - row["unfinished"]}
        for row in rows
    ]
    return _counted("Calls, by tool", "tool", failed="bad", denied="warn", unfinished="plain", ok="quiet")(counted)


def _cost(rows: Sequence[Row]) -> list[Chart]:
    def bars(column: str, form: str) -> list[Bar]:
        known = sorted((row for row in rows if row[column] is not None), key=lambda row: -row[column])
        return [
            Bar(_label(r, "agent", "model", "group"), [BarPart("", r[column])], form.format(r[column])) for r in known
        ]

    return [_chart("Cost", bars("cost_usd", "{:,.4f} USD")), _chart("Tokens out", bars("output_tokens", "{:,}"))]


def _reliability(rows: Sequence[Row]) -> list[Chart]:
    set_ups: dict[str, list[Bar]] = {}
    for row in rows:
        bar = Bar(f"k = {row['k']}", [BarPart("", row["pass_k"])], f"{row['pass_k']:.3f}")
        set_ups.setdefault(_label(row, "format", "agent", "model", "suite", "group"), []).append(bar)
    return [_chart(f"pass^k of {set_up}", bars, 1) for set_up, bars in set_ups.items()]


def _compare(rows: Sequence[Row]) -> list[Chart]:
    def bar(row: Row, side: str) -> Bar:
        rate, low, high = (row[f"{side}_{name}"] for name in ("rate", "low", "high"))
        return Bar(row[side], [BarPart("", rate)], f"{rate:.1%} ({low:.1%} to {high:.1%})", (low, high))

    title = "Success on the same tasks, with 95% intervals"
    return [_chart(title, [bar(row, "a"), bar(row, "b")], 1) for row in rows if row["tasks"]]


def _contrast(rows: Sequence[Row]) -> list[Chart]:
    def bar(row: Row, side: str) -> Bar:
        part, whole = row[f"b_{side}"], row[f"runs_{side}"]
        return Bar(f"{side} it", [BarPart("", part / whole)], f"{row['b']}: {part:,} of {whole:,}")

    clear = [row for row in rows if row["stands_out"]][:_MOST_BARS]
    return [_chart(row["trait"], [bar(row, "with"), bar(row, "without")], 1) for row in clear]


_CHARTS: dict[str, Callable[[Sequence[Row]], list[Chart]]] = {
    "overview": _overview,
    "claims": _claims,
    "stops": _stops,
    "invalidations": _invalidations,
    "flaky": _counted("Results on the same bytes", "label", passed="good", failed="bad"),
    "tools": _tools,
    "gates": _counted("Gated calls, by tool", "tool", allowed="good", held="warn", denied="bad"),
    "cost": _cost,
    "reliability": _reliability,
    "compare": _compare,
    "errors": _counted("Runs that met each error", "error", runs="bad"),
    "contrast": _contrast,
}
