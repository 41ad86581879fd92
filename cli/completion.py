"""Completes run ids, check ids and held calls. Pressing Tab never scans, appends or prints an error."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import LedgerError
from runcard.ledger.base.phrases import SHORT_ID
from runcard.projections.render.document import inert

from .context import Context

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Offers = Iterable[tuple[str, str]]  # Each word, with what it stands for.
Finder = Callable[[Context, click.Context, str], Offers]
Completer = Callable[[click.Context, click.Parameter, str], "list[CompletionItem]"]

_MOST_RUNS = 50
_LONGEST_HELP = 60


def _completer(find: Finder) -> Completer:
    def complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        try:
            with closing(Context(ctx.find_root().params.get("ledger"))) as context:
                offers = dict(find(context, ctx, typed))
        except (LedgerError, OSError):
            return []
        already_given = _words_given(ctx, parameter)
        items = []
        for word, meaning in offers.items():
            if word.startswith(typed) and _needs_no_quotes(word) and word not in already_given:
                items.append(CompletionItem(word, help=_short_help(meaning)))
        return items

    return complete


def _words_given(ctx: click.Context, parameter: click.Parameter) -> tuple[str, ...]:
    """What the command line already has for a parameter that takes several values."""
    given = ctx.params.get(parameter.name or "")
    if isinstance(given, tuple):
        return given
    return ()


def _short_help(meaning: str) -> str | None:
    one_line = " ".join(inert(meaning).split())
    return one_line[:_LONGEST_HELP] or None


def _needs_no_quotes(word: str) -> bool:
    """Bash puts a completion on the command line as it is, and a contract's author chooses its ids."""
    return all(character.isalnum() or character in "-_.:/@+" for character in word)


@_completer
def runs(context: Context, _ctx: click.Context, typed: str) -> Iterator[tuple[str, str]]:
    from runcard.ledger.store.query import Prefix

    prefix = Prefix(typed.encode("ascii", "replace").decode())
    openings = context.log.by_kind("run.started", "session.opened", run=prefix)
    rows = openings.rows("run", "$.contract.goal", "$.format", latest_first=True, limit=_MOST_RUNS)
    for run, goal, client in rows:
        meaning = goal or client or ""
        if len(typed) < SHORT_ID:
            yield run[:SHORT_ID], meaning
        else:
            yield run, meaning


@_completer
def checks(context: Context, ctx: click.Context, _typed: str) -> Iterator[tuple[str, str]]:
    from runcard.ledger.runs import history, lookup

    named = ctx.params.get("run_name")
    run: str | None
    if named:
        run = context.run_id(named)
    else:
        run = lookup.current_run(context.log, context.workspace.id)
        for check in context.project.check:
            yield check.id, check.done or ""
    if run:
        for name, entry in history.state_of(context.log, run).checks.items():
            yield name, entry.check.done or ""


@_completer
def held_calls(context: Context, _ctx: click.Context, _typed: str) -> Iterator[tuple[str, str]]:
    from runcard.ledger.runs.history import state_of

    log = context.log
    with_holds = log.by_kind("call.gated", body={"decision": "hold"}).distinct("run")
    closed = log.by_kind("run.closed").distinct("run")
    for run in sorted(set(with_holds) - set(closed)):
        for call, hold in state_of(log, run).holds.items():
            if hold.status == "waiting" or hold.expired(log.clock()):
                yield call, f"{hold.event.tool}: {hold.event.why}"
