"""A new kind of event must not fall silently into a projection's default case.

Each `match` on events, and each tuple of event types, is listed here with the kinds that it knowingly leaves out.
"""

import ast
from pathlib import Path

import pytest

from runcard.ledger.core import events as ev
from runcard.ledger.core.rules import evolve

PROJECTIONS = Path(__file__).parents[2] / "projections"

# Kinds that most of them leave out, in groups.
WORKSPACE = "workspace.opened artifact.shared tree.quarantined tree.released owner.signed text.erased run.copied"
SESSION = "session.opened session.described session.noted subagent.started audit.configured"
APPROVALS = "call.approved call.rejected call.claimed"
AGAINST = (
    "base.compared change.accepted trial.finished bisect.finished inputs.recorded inputs.changed "
    "evidence.pushed evidence.withdrawn key.retired"
)
CHECK_SET_UP = f"check.added check.dropped check.started check.deferred {AGAINST}"
RUN = "run.started contract.adopted request.refused run.stopped run.closed run.annotated"
STEPS = "message.sent action.taken observation.made usage.reported"

LEFT_OUT = {
    "cards/rounds:_add_to_round": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} {RUN} message.sent usage.reported"
    ),
    "cards/scoring:_notes": (
        "artifact.shared "
        f"{SESSION} {APPROVALS} {AGAINST} workspace.opened artifact.changed verdict.given run.stopped check.added "
        "check.started check.finished check.judged check.deferred message.sent observation.made usage.reported "
        "owner.signed text.erased run.copied"
    ),
    "entries:_summary": (
        "artifact.shared "
        f"{APPROVALS} tree.quarantined tree.released contract.adopted request.refused run.stopped run.annotated "
        "check.dropped check.started check.deferred session.noted subagent.started audit.configured owner.signed "
        "text.erased run.copied evidence.pushed evidence.withdrawn key.retired"
    ),
    "exports/atif:_SYSTEM_STEPS": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} {STEPS} artifact.changed contract.adopted request.refused "
        "run.stopped run.annotated call.gated"
    ),
    "pages/inspecting:_texts": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} artifact.changed verdict.given request.refused "
        "run.stopped run.closed run.annotated check.judged call.gated action.taken observation.made usage.reported"
    ),
    "pages/outline:line_of": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} {RUN} artifact.changed observation.made usage.reported"
    ),
    "replay/gating:_WORK": (
        f"{WORKSPACE} {APPROVALS} {CHECK_SET_UP} {RUN} artifact.changed check.finished check.judged session.opened "
        "session.described audit.configured"
    ),
    "replay/gating:_SPENDING": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} {RUN} artifact.changed verdict.given call.gated "
        "message.sent action.taken observation.made"
    ),
    "run_view:_ABOUT_THE_WHOLE_RUN": (
        f"{WORKSPACE} {APPROVALS} {CHECK_SET_UP} {RUN} {STEPS} artifact.changed verdict.given check.finished "
        "check.judged call.gated session.noted subagent.started audit.configured"
    ),
    "run_view:_NOT_WORK": (
        "artifact.shared "
        f"{APPROVALS} {CHECK_SET_UP} {STEPS} workspace.opened artifact.changed run.started contract.adopted "
        "verdict.given run.stopped check.finished check.judged call.gated session.opened session.noted "
        "subagent.started owner.signed text.erased run.copied"
    ),
    "tables/rows:_add_event": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} {RUN} {STEPS} verdict.given artifact.changed"
    ),
    "timeline:POSITIONED": (
        f"{WORKSPACE} {APPROVALS} {CHECK_SET_UP} {RUN} verdict.given check.finished check.judged call.gated "
        "session.opened session.described audit.configured"
    ),
    "timeline:_CAUSED_BY_A_CALL": (
        f"{WORKSPACE} {SESSION} {APPROVALS} {CHECK_SET_UP} {RUN} verdict.given check.finished check.judged "
        "call.gated message.sent action.taken usage.reported"
    ),
}


def kinds_named_in(nodes):
    names = {getattr(inner, "attr", getattr(inner, "id", "")) for node in nodes for inner in ast.walk(node)}
    types = tuple(each for name in names if isinstance(each := getattr(ev, name, None), type))
    return {kind for kind, event in ev.KINDS.items() if issubclass(event, types)}


def places_that_sort_events():
    """The audit has tests of its own."""
    for path in sorted(set(PROJECTIONS.rglob("*.py")) - set(PROJECTIONS.glob("audit/**/*.py"))):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.FunctionDef):
                name, named = node.name, [each.pattern for each in ast.walk(node) if isinstance(each, ast.match_case)]
            elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple) and node.col_offset == 0:
                name, named = ast.unparse(node.targets[0]), node.value.elts
            else:
                continue
            if handled := kinds_named_in(named):
                yield f"{path.relative_to(PROJECTIONS).with_suffix('').as_posix()}:{name}", handled


PLACES = dict(places_that_sort_events())


def test_every_place_that_sorts_events_is_listed():
    assert set(PLACES) == set(LEFT_OUT)


@pytest.mark.parametrize("place", PLACES)
def test_every_kind_of_event_is_handled_or_knowingly_left_out(place):
    forgotten = set(ev.KINDS) - PLACES[place] - set(LEFT_OUT.get(place, "").split())

    assert not forgotten, f"Handle {sorted(forgotten)} in {place}, or add it to LEFT_OUT."


def test_the_fold_has_a_handler_for_every_kind_of_event():
    assert set(ev.KINDS.values()) <= set(evolve._HANDLERS)
