"""Adds up what model turns used, and keeps track of the counts that are missing."""

from ..events import UsageReported
from .state import Spending

TOKEN_COUNTS = ("input_tokens", "output_tokens", "cached_tokens")
_NO_USAGE = UsageReported()


def add_usage(spent: Spending, report: UsageReported) -> None:
    earlier = spent.last_turns.get(report.subagent)
    if earlier is None or report.turn is None or earlier.turn != report.turn:
        earlier = _NO_USAGE
    spent.last_turns[report.subagent] = report

    if report.input_tokens is not None:
        spent.input_tokens = (spent.input_tokens or 0) + report.input_tokens - (earlier.input_tokens or 0)
    output = _output_counted(report)
    if output is not None:
        spent.output_tokens = (spent.output_tokens or 0) + output - (_output_counted(earlier) or 0)
    if report.cached_tokens is not None:
        spent.cached_tokens = (spent.cached_tokens or 0) + report.cached_tokens - (earlier.cached_tokens or 0)
    if report.cost_usd is not None:
        spent.cost_usd = (spent.cost_usd or 0) + report.cost_usd - (earlier.cost_usd or 0)

    for name in _missing_from(earlier):
        spent.uncounted[name] -= 1
    for name in _missing_from(report):
        spent.uncounted[name] = spent.uncounted.get(name, 0) + 1


def _output_counted(report: UsageReported) -> int | None:
    if report.output_tokens is None:
        return report.output_tokens_at_least
    return report.output_tokens


def _missing_from(report: UsageReported) -> list[str]:
    """A report that names no turn may be of anything, such as a tool's fee, so it need not have every count."""
    if report.turn is None:
        return []
    return [name for name in TOKEN_COUNTS if getattr(report, name) is None]
