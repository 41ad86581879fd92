"""`runcard search`."""

from itertools import islice

import click

from runcard.ledger.base.phrases import SHORT_ID
from runcard.projections.render.document import one_line, text_of

from .. import options
from ..context import Context
from ..output import UNLIMITED_WIDTH, emit_json, line, tell, wants_colour, width

_MOST_HITS = 30


@options.command("search", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("phrases", nargs=-1, required=True, metavar="TEXT...")
@options.named_run("Only this run. Default: the whole ledger.")
@options.limit()
@options.as_json
def search(context: Context, phrases: tuple[str, ...], run_name: str | None, limit: int | None, as_json: bool) -> None:
    """Find the events that contain some text, the latest first.

    Each TEXT is taken as typed, in any case, and also inside a word. An event must contain them all.

    Example: runcard search "connection refused" refunds.py
    """
    from runcard.projections.tables.search import search as find

    log = context.existing_log
    run = context.run_id(run_name) if run_name else None
    hits = find(log, phrases, run)
    if as_json:
        emit_json(list(islice(hits, limit)))
        return
    shown = list(islice(hits, limit or _MOST_HITS))
    if not shown:
        tell("No event contains that. To find words that may stand apart, give each as its own argument.")
        return
    digits = len(str(max(hit.seq for hit in shown)))
    for hit in shown:
        short_run = (hit.run or "")[:SHORT_ID]
        _show_hit(f"#{hit.seq:<{digits}}  {short_run:8}", hit.kind, hit.snippet, *hit.match)
    if next(hits, None):
        tell("There are more. See them with --limit.")


def _show_hit(head: str, kind: str, snippet: str, start: int, end: int) -> None:
    columns = width() or UNLIMITED_WIDTH
    room = max(columns - len(head) - 21, 12)
    text = _around_match(snippet, start, end, room)
    if not wants_colour():
        line(head, f"{kind:17}", text)
        return
    before, match, after = text.partition(text_of(snippet[start:end]))
    prefix = click.style(head, dim=True) + f"  {text_of(kind):17}  "
    click.echo(prefix + before + click.style(match, bold=True) + after, color=True)


def _around_match(snippet: str, start: int, end: int, room: int) -> str:
    """The text before the match gets a third of the spare room, or all that the text after it does not need."""
    spare = room - (end - start)
    after_match = len(snippet) - end
    lead = max(spare // 3, spare - after_match, 1)
    if start > lead:
        snippet = "…" + snippet[start - lead + 1 :]
    return one_line(snippet, room)
