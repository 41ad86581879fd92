"""`runs` and `log`."""

from collections import deque
from collections.abc import Iterable
from itertools import chain
from typing import Any

import click
import msgspec

from runcard.ledger.base.phrases import SHORT_ID, moment
from runcard.ledger.core.events import Recorded
from runcard.projections.render.document import Cell, Document, Section, one_line, quiet, toned

from .. import options
from ..context import Context
from ..output import emit_json, emit_json_list, line, projecting, show, tell, width

_NO_RUNS = "There are no runs yet. Try `runcard check -- COMMAND`, or `runcard audit`."


@options.command("runs")
@click.option("--waiting", is_flag=True, help="Only runs with a call that waits for approval.")
@options.limit()
@options.as_json
def runs(context: Context, waiting: bool, limit: int | None, as_json: bool) -> None:
    """List runs, the latest first.

    Example: runcard runs --waiting
    """
    from runcard.ledger.base.times import span_text
    from runcard.projections.cards.state import held_cell
    from runcard.projections.tables.runs import list_runs

    most = limit or (None if as_json or waiting else 30)
    ledgers = context.repository[:1] if waiting else context.repository  # A call is approved in its own worktree.
    lists = [list_runs(member.log, most, waiting=waiting, progress=projecting) for member in ledgers]
    every = {run["run"]: run for each, _ in reversed(lists) for run in each}
    found = sorted(every.values(), key=lambda run: run["started_at"] or "", reverse=True)[:most]
    total = sum(number - len(each) for each, number in lists) + len(every)
    if as_json:
        emit_json(found)
    elif not found:
        tell("Nothing is waiting." if waiting else _NO_RUNS)
    elif waiting:
        for run in found:
            for held in run["held_calls"]:
                age = quiet(span_text(held.age_s * 10**6))
                line(run["run"][:SHORT_ID], *filter(None, [run["key"]]), age, held_cell(held))
        tell("Decide with `runcard approve CALL --as NAME`, or `runcard reject CALL --as NAME`.")
    else:
        rows = [_run_row(run) for run in found]
        show(Document("", None, [Section(None, rows, ("run", "started (UTC)", "state", "outcome", "about"))]))
        if total > len(found):
            tell(f"{total - len(found):,} more. See them with --limit.")


def _outcome(run: dict[str, Any]) -> Cell:
    verdict, claim = run["verdict"], run["claim"]
    if run["stands"] == "held":
        return toned("held")
    if verdict == "pass" and run["unreadable"]:
        return toned("unknown")
    if verdict == "pass" and run["standing"] == "invalidated":
        return toned("invalidated")
    if verdict == "pass" and run["standing"] == "failed":
        return toned("fail", "failed since")
    if verdict == "pass" and run["overdue"]:
        return toned("expired", "recheck due")
    if run["standing"] == "unknown":
        return toned("unknown")
    if verdict:
        return toned("partial", f"{verdict.upper()} (partial)") if run["partial"] else toned(verdict, verdict.upper())
    if run["format"] == "runcard":
        return quiet("no verdict")
    return quiet("no claim") if claim in (None, "none") else toned(claim, f"{claim} claim")


def _run_row(run: dict[str, Any]) -> list[Cell]:
    from runcard.projections.cards.state import state_word

    started = (run["started_at"] or "")[:16].replace("T", " ")
    about = one_line(run["goal"] or run["task"] or run["project"] or "", max((width() or 140) - 60, 20))
    return [run["run"][:SHORT_ID], started, state_word(run["state"], run["format"] != "runcard"), _outcome(run), about]


@options.command("log")
@options.run_argument
@click.option("--kind", "kinds", multiple=True, metavar="KIND", help="Only this kind, such as verdict.given or check.")
@click.option("--since", metavar="TIME", help="Only from this time, or this long ago, such as 3d.")
@click.option("--until", metavar="TIME", help="Only up to this time.")
@click.option("--tool", metavar="PATTERN", help="Only calls of this tool.")
@click.option("--path", metavar="PATTERN", help="Only calls and changes that name this path.")
@options.pairs("--arg", "arguments", "Only calls with this argument.", "NAME=VALUE")
@options.limit("Only the last N.")
@click.option("--after", type=click.IntRange(0), default=0, metavar="SEQ", help="Only the events after this one.")
@click.option("--follow", "-f", is_flag=True, help="Go on printing events as they come. With --json, one on each line.")
@options.at
@options.as_json
def log(
    context: Context, /, run_name: str | None, limit: int | None, at: str | None, as_json: bool, **given: Any
) -> None:
    """Print events in order: the whole ledger's, or one run's.

    Example: runcard log --tool issue_refund --arg amount=900 --since 7d
    """
    from runcard.ledger.base.times import to_us
    from runcard.projections import entries
    from runcard.projections.moment import seq_at

    source = context.log_with(run_name)
    wanted = entries.Filter(
        run=context.journal(run_name).run if run_name else None,
        kinds=given["kinds"],
        since_us=given["since"] and to_us(given["since"], source.clock()),
        until_us=given["until"] and to_us(given["until"], source.clock()),
        tool=given["tool"],
        path=given["path"],
        arguments=list(given["arguments"].items()),
        until=source.head() if given["follow"] else seq_at(source, at or None),
        after=given["after"],
    )
    for hint in filter(None, (entries.hint_for(source, kind) for kind in wanted.kinds)):
        tell(hint)
    records = entries.matching(source, wanted)
    chosen: Iterable[Recorded] = deque(records, maxlen=limit) if limit else records
    if given["follow"]:
        if at or given["until"]:
            raise click.UsageError("--follow has no end. Leave out --at and --until.")
        chosen = chain(chosen, entries.following(source, wanted))
    if as_json and given["follow"]:
        for record in chosen:
            click.echo(msgspec.json.encode(entries.as_json(source, record)))
        return
    if as_json:
        emit_json_list(entries.as_json(source, record) for record in chosen)
        return
    digits, columns = len(str(source.head())), width()
    for record in chosen:
        clock = moment(record.occurred_us or record.recorded_us)[5:19].replace("T", " ")
        head = [f"#{record.seq:<{digits}}", *([clock] if (columns or 999) > 100 else [])]
        head += [] if wanted.run else [f"{(record.run or '')[:SHORT_ID]:8}"]
        room = max(columns - len("  ".join(head)) - 22, 10) if columns else 160
        line(quiet("  ".join(head)), f"{record.kind:17}", one_line(entries.summary(record), room))
