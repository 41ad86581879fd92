"""The parts of a chart. Each count says which runs it is of, as filters of the list of runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from ..render.document import Tone

Lead = Mapping[str, object]  # By filter. Those of a part or a fact narrow those of its bar.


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
    remark: str | None = None


def chart(title: str, bars: Iterable[Bar], full: float | None = None, remark: str | None = None) -> Chart:
    drawn = [bar for bar in bars if bar.total or bar.text or bar.facts]
    return Chart(title, drawn, full or max((bar.total for bar in drawn), default=0) or 1, remark)
