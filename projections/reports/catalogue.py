"""Every report, by name."""

from collections.abc import Callable

from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import count, listed, nearest

from ..render.document import remarks
from .claimed import claims
from .contrast import contrast
from .controls import gates, invalidations, tools
from .errors import errors
from .model import ReportTable, Scope, Sql
from .outcomes import overview, stops
from .spending import cost
from .suites import failing, flaky, slowest
from .trials import compare, reliability

_IN_ORDER = (
    overview,
    claims,
    stops,
    invalidations,
    flaky,
    failing,
    slowest,
    tools,
    errors,
    gates,
    cost,
    reliability,
    compare,
    contrast,
)
REPORTS: dict[str, Callable[[Sql, Scope], ReportTable]] = {report.__name__: report for report in _IN_ORDER}
READS_STANDINGS = ("overview", "invalidations")
READS_FINDINGS = ("claims", "contrast")
TAKES_BY = ("cost", "reliability", "compare", "contrast")
TAKES_SIDES = ("compare", "contrast")


def make_report(name: str, sql: Sql, scope: Scope) -> ReportTable:
    if name not in REPORTS:
        raise BadInput(f"There is no report '{name}'. {nearest(name, REPORTS)}")
    if (scope.a, scope.b) != (None, None) and name not in TAKES_SIDES:
        raise BadInput(f"Only {listed(TAKES_SIDES)} take --a and --b.")
    if scope.by is not None and name not in TAKES_BY and (name, scope.by) != ("claims", "subject"):
        raise BadInput(f"Only {listed(TAKES_BY)} take --by. Narrow `report {name}` with --label KEY=VALUE.")
    report = REPORTS[name](sql, scope)
    notes = [*scope.unmatched(sql)]
    if scope.since is not None:
        where, values = replace(scope, since=None).where()
        ((runs,),) = sql(f"SELECT COUNT(*) FROM runs AS r WHERE {where} AND r.started_at IS NULL", values)
        if runs:
            notes.append(f"Left out by --since, for lack of a clock: {count(runs, 'run')}.")
    if not notes:
        return report
    sections = [*report.document.sections, remarks(*notes)]
    return replace(report, document=replace(report.document, sections=sections))
