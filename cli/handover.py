"""The options that make up a handover, for `close` and `annotate`."""

from functools import wraps
from typing import Any

import click

from runcard.ledger.core.events import Handover

from .options import Handler, flag_of, together

_PARTS = {
    "uncertainty": "What is still not known.",
    "human_decision": "The decision that stayed with a person.",
    "next_owner": "Who takes it from here.",
    "plan_missed": "Postmortem: what the first plan missed.",
    "evidence_changed": "Postmortem: what evidence changed the work.",
    "outside_authority": "Postmortem: what stays outside the system's authority.",
}


def handover_options(handler: Handler) -> Handler:
    """Adds an option for each part. The handler gets them all as one argument, `handover`."""

    @wraps(handler)
    def merged(*given: Any, **named: Any) -> Any:
        parts = {}
        for part in _PARTS:
            parts[part] = named.pop(part)
        return handler(*given, handover=Handover(**parts), **named)

    flags = [click.option(flag_of(part), metavar="TEXT", help=meaning) for part, meaning in _PARTS.items()]
    return together(*flags)(merged)


def blank_flags(handover: Handover) -> list[str]:
    return [flag_of(part) for part in _PARTS if not getattr(handover, part)]
