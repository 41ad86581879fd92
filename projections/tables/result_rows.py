"""A run's rows in the view `tests`: each test's result in each execution that named it."""

from hashlib import sha256

from runcard.ledger.core import events as ev
from runcard.ledger.testoutput import read_output

from ..run_view import RunView
from .schema import Row


def rows_of_check(event: ev.CheckFinished, check: Row) -> list[Row]:
    """`check` is its row in the view `checks`. A result that was reused is no further execution."""
    if event.reused or not event.tests:
        return []
    milliseconds = dict(zip(sorted(event.tests), event.test_ms, strict=False))
    shared = {
        "seq": check["seq"],
        "check_id": event.check,
        "tree": check["tree"],
        "definition": check.get("definition"),
    }
    rows = []
    for test, result in event.tests.items():
        took_ms = milliseconds.get(test)
        seconds = None if took_ms is None else took_ms / 1000
        if test in (event.retried or ()):
            result = "flaky"
        rows.append(shared | {"test": test, "result": result, "seconds": seconds})
    return rows


def rows_of_own_runs(view: RunView, trees: dict[int, str | None]) -> list[Row]:
    """Of the tests that the agent ran. `trees` has the files that each call found, where a scan saw them."""
    if view.audit is None:
        return []
    test_runs = {each.seq: each for each in view.audit.test_runs}
    writing = {record.event.call for record in view.own if isinstance(record.event, ev.ArtifactChanged)}
    rows = []
    for call in view.calls:
        test_run = test_runs.get(call.seq)
        if test_run is None or not call.output:
            continue
        report = read_output(call.output, with_tests=True)
        if report is None:
            continue
        is_of_that_tree = test_run.note is None and call.action.call not in writing
        shared = {
            "seq": call.seq,
            "tree": trees.get(call.seq) if is_of_that_tree else None,
            "definition": sha256(ascii(call.action.arguments).encode()).hexdigest()[:12],
        }
        for test, result in report.tests.items():
            rows.append(shared | {"test": test, "result": result, "seconds": report.seconds.get(test)})
    return rows
