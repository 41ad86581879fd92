"""What every route needs: the ledger, the request's parameters, and a way to answer."""

from flask import abort, g, request

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import moment
from runcard.ledger.runs import lookup

from .rendering import phrases_in, render
from .source import Present, ViewerLedger

MARK_HEADER = "Runcard-Mark"  # A live page sends its `Present.mark`, and gets 204 while that is current.


class Unchanged(Exception):
    """The page that asks is still up to date."""


def source() -> ViewerLedger:
    ledger: ViewerLedger = g.source
    return ledger


def served(template: str, /, **values: object) -> str:
    return render(template, served=True, made_at=moment(source().log.clock()), query=request.args, **values)


def stop_if_unchanged(present: Present) -> None:
    if request.headers.get(MARK_HEADER) == present.mark:
        raise Unchanged


def run_named(name: str) -> str:
    try:
        return lookup.find_run(source().log, name)
    except BadInput as error:
        abort(404, str(error))


def given(*names: str) -> dict[str, str]:
    """Those of these query parameters that are not blank."""
    values = {}
    for name in names:
        if value := request.args.get(name, "").strip():
            values[name] = value
    return values


def phrases() -> list[str]:
    return phrases_in(request.args.get("q", ""))
