"""What the tests exercised of a change, as every card and the review show it."""

from collections.abc import Sequence

from runcard.ledger.base.phrases import count, listed
from runcard.ledger.core.events import LinesRun, MutantTried, NewTests, UnrunStretch

from ..render.document import Cell, Toned, folded, quiet, some, toned

_MOST_LISTED = 12
IDLE_BECAUSE = {
    "cannot_fail": "has no assertion that can fail",
    "runs_no_code": "runs none of the project's code",
    "runs_no_changed_code": "still passes when every changed function raises an error, or does nothing",
    "never_ran": "never ran",
}


def statements_run(lines: Sequence[LinesRun]) -> tuple[int, int]:
    """How many ran, and how many never did."""
    return sum(len(each.ran) for each in lines), sum(len(each.never_ran) for each in lines)


def place_of(path: str, stretch: UnrunStretch) -> str:
    if stretch.first == stretch.last:
        return f"{path}:{stretch.first}"
    return f"{path}:{stretch.first}-{stretch.last}"


def line_rows(lines: Sequence[LinesRun], least_share: float | None, held: Toned) -> list[list[Cell]]:
    ran, never_ran = statements_run(lines)
    unmeasured: dict[str, list[str]] = {}
    for each in lines:
        if each.why:
            unmeasured.setdefault(each.why, []).append(each.path)
    rows: list[list[Cell]] = []
    if never_ran:
        verb = "was" if never_ran == 1 else "were"
        heading = f"{never_ran:,} of {count(ran + never_ran, 'changed statement')} {verb} never run"
        if least_share and ran / (ran + never_ran) < least_share:
            rows.append([held, f"{heading}, and {least_share:.0%} have to run:"])
        else:
            rows.append([quiet("note"), f"{heading}:"])
        places = [(place_of(each.path, stretch), stretch.function) for each in lines for stretch in each.stretches]
        rows += _listed([(place, quiet(function or "")) for place, function in places])
    elif ran and not unmeasured:
        rows.append([quiet("note"), _all_ran(ran)])
    elif ran:
        rows.append([quiet("note"), f"{count(ran, 'changed statement')} ran."])
    for why, paths in unmeasured.items():
        mark = toned("unknown") if least_share else quiet("note")
        rows.append([mark, some(paths, before="What ran of ", after=f" is not known: {why}.")])
    return rows


def _all_ran(statements: int) -> str:
    return "The changed statement ran." if statements == 1 else f"All {statements:,} changed statements ran."


def mutant_rows(mutants: Sequence[MutantTried] | None, not_tried: int) -> list[list[Cell]]:
    if mutants is None:
        return []
    unnoticed = [each for each in mutants if not each.noticed]
    breaks = count(len(mutants), "small break")
    rows: list[list[Cell]] = []
    if unnoticed:
        rows.append([quiet("note"), f"No test notices {len(unnoticed):,} of {breaks}:"])
        rows += _listed([(f"{each.path}:{each.line}", each.change) for each in unnoticed])
    elif mutants:
        rows.append([quiet("note"), f"The tests notice {len(mutants):,} of {breaks}."])
    elif not not_tried:
        rows.append([quiet("note"), "No changed statement that ran is worth breaking."])
    if not_tried:
        left = f"Not tried, or with no result: {count(not_tried, 'break')}. Run it again to go on, or use --mutate-for."
        rows.append([quiet("note"), left])
    return rows


def idle_test_rows(new: NewTests | None) -> list[list[Cell]]:
    if new is None or not new.prove_nothing:
        return []
    tests: list[Cell] = []
    for each in new.prove_nothing:
        why = IDLE_BECAUSE[each.reason]
        if each.test in new.pass_without_change:
            why += ", and also passes without the change"
        tests.append((Toned(each.test, is_code=True), quiet(why)))
    verb = "proves" if len(tests) == 1 else "prove"
    return [[quiet("note"), f"{count(len(tests), 'new test')} {verb} nothing:"], *_listed(tests)]


def _listed(items: Sequence[Cell]) -> list[list[Cell]]:
    more = items[_MOST_LISTED:]
    remark = folded(more, f"and {len(more):,} more. `runcard status --json` has them all.")
    return [["", item] for item in (*items[:_MOST_LISTED], *remark)]


def proved_by(lines: Sequence[LinesRun], mutants: Sequence[MutantTried]) -> list[str]:
    """For the scorecard."""
    ran, never_ran = statements_run(lines)
    noticed = sum(each.noticed for each in mutants)
    proved = []
    if ran:
        proved.append(f"The tests run {ran:,} of {count(ran + never_ran, 'changed statement')} that were measured")
    if noticed:
        proved.append(f"The tests notice {noticed:,} of {count(len(mutants), 'small break')}")
    return proved


def left_unknown_by(lines: Sequence[LinesRun], mutants: Sequence[MutantTried], new: NewTests | None) -> list[str]:
    """For the scorecard."""
    unknown = []
    if unrun := [place_of(each.path, stretch) for each in lines for stretch in each.stretches]:
        unknown.append(f"Whether the code at {listed(unrun)} works: no test runs it")
    if unmeasured := [each.path for each in lines if each.why]:
        unknown.append(f"Whether the tests run the changes to {listed(unmeasured)}")
    if unnoticed := [f"{each.path}:{each.line}" for each in mutants if not each.noticed]:
        unknown.append(f"Whether the code at {listed(unnoticed)} is right: no test notices a break there")
    if new and new.prove_nothing:
        unknown.append(f"Whatever {listed([each.test for each in new.prove_nothing])} was meant to show")
    return unknown
