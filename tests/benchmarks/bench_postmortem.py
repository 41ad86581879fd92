"""A diff against reading its two runs, and each report over 10,000 runs against the same over 100."""

import random

from measuring import Row, best, command, ms

from runcard.ledger import Ledger
from runcard.ledger.api import log_of
from runcard.ledger.core import events as ev
from runcard.ledger.recording.ingest import ingest
from runcard.ledger.runs.history import records_of
from runcard.ledger.transcripts.transcript import Entry, Transcript
from runcard.projections import diff_runs, scorecard
from runcard.projections.reports.catalogue import REPORTS, make_report
from runcard.projections.reports.model import Scope
from runcard.projections.tables.catch_up import catch_up

STEPS = 5000
CALLS_A_RUN = 10


def measure(bench):
    yield from _diffs(bench)
    yield from _reports(bench)


def _coding_step(chance):
    path, kind = f"/srv/shop/src/module_{chance.randrange(300)}.py", chance.random()
    output = "".join(f"{line}\tvalue_{chance.randrange(9999)} = compute({line})\n" for line in range(30))
    if kind < 0.4:
        return {"tool": "Read", "effect": "read", "arguments": {"file_path": path}, "paths": (path,)}, output
    if kind < 0.6:
        old, new = (f"limit = {chance.randrange(9999)}" for _ in range(2))
        arguments, edit = (
            {"file_path": path, "old": old, "new": new},
            ev.Edit(path=path, op="replace", old=old, new=new),
        )
        return {"tool": "Edit", "effect": "edit", "arguments": arguments, "edits": (edit,)}, "Updated."
    text = "pytest -q" if kind < 0.65 else f"grep -n value_{chance.randrange(9999)} {path}"
    output = "....\n4 passed in 0.12s" if kind < 0.65 else output
    return {"tool": "Bash", "effect": "shell", "arguments": {"command": text}, "command": text}, output


def _service_step(chance):
    tool = chance.choice(("get_order", "get_user", "search_orders", "issue_refund"))
    arguments = {"order_id": f"A-{chance.randrange(9999)}", "amount": chance.randrange(9999) / 100}
    return {"tool": tool, "arguments": arguments}, "Error: not found" if chance.random() < 0.05 else '{"status": "ok"}'


def _add(ledger, name, steps, **described):
    entries = []
    for number, (action, output) in enumerate(steps):
        status = "error" if output.startswith("Error") else "ok"
        result = ev.ObservationMade(call=str(number), status=status, output=output, position=number)
        entries += [
            Entry(f"a{number}", ev.ActionTaken(call=str(number), position=number, **action)),
            Entry(f"o{number}", result),
        ]
    opened = ev.SessionOpened(format="atif", session=name, cwd="/srv/shop")
    return ingest(
        log_of(ledger), Transcript(opened=opened, described=ev.SessionDescribed(**described), entries=entries)
    ).run


def _diffs(bench):
    chance, path = random.Random(1), bench.folder / "diff.db"
    first = [_coding_step(chance) for _ in range(STEPS)]
    second = list(first)
    for _ in range(STEPS // 20):
        second.pop(chance.randrange(STEPS))
        second.insert(chance.randrange(STEPS), _coding_step(chance))
    with Ledger.open(path, workspace=bench.folder, durability="normal") as ledger:
        ids = _add(ledger, "a", first), _add(ledger, "b", second)
        runs, runcard = [ledger.resume(run) for run in ids], (bench.runcard, "--ledger", path)
        reads = [command(*runcard, "log", run, "--json") for run in ids]
        diffed, read = best(command(*runcard, "diff", *ids, "--json"), lambda: [work() for work in reads], rounds=3)
        yield Row("`diff` of two 5,000-step runs, against `log` of both", diffed / read, ms(diffed, read), at_most=3)
        diffed, scored, decoded = best(
            lambda: diff_runs(*runs),
            lambda: [scorecard(run) for run in runs],
            lambda: [records_of(log_of(ledger), run) for run in ids],
            rounds=3,
        )
        yield Row("`diff_runs`, against both scorecards", diffed / scored, ms(diffed, scored), at_most=3)
        yield Row("`diff_runs`, against only decoding their events", diffed / decoded, ms(diffed, decoded))


def _ledger_of(bench, runs):
    chance, ledger = (
        random.Random(2),
        Ledger.open(bench.folder / f"{runs}.db", workspace=bench.folder, durability="normal"),
    )
    with log_of(ledger).database:
        for number in range(runs):
            steps = [_service_step(chance) for _ in range(CALLS_A_RUN)]
            described = {"task": str(number // 10), "reward": float(chance.random() < 0.6), "cost_usd": chance.random()}
            _add(
                ledger,
                str(number),
                steps,
                model=f"model-{number % 2}",
                labels={"prompt": "ab"[number % 2]},
                **described,
            )
    catch_up(log_of(ledger))
    return ledger


def _reports(bench):
    with _ledger_of(bench, 10_000) as large, _ledger_of(bench, 100) as small:
        for name in REPORTS:
            scope = Scope(by="prompt" if name == "compare" else None)
            words = ("report", name, *(("--by", scope.by) if scope.by else ()))
            whole = best(*(command(bench.runcard, "--ledger", each.path, *words) for each in (large, small)), rounds=3)
            inner = best(*(_in_process(each, name, scope) for each in (large, small)), rounds=3)
            detail = f"{ms(*whole)}; its queries alone, {ms(*inner)}"
            yield Row(f"`report {name}`, 10,000 runs against 100", whole[0] / whole[1], detail, at_most=3)


def _in_process(ledger, name, scope):
    return lambda: make_report(name, log_of(ledger).database.rows, scope)
