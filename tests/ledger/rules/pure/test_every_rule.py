"""A new rule or event cannot be forgotten."""

import ast
from pathlib import Path

from runcard.ledger.core import events, rules
from runcard.ledger.core.rules.evolve import _HANDLERS


def nodes_in(folder, kind):
    trees = (ast.parse(path.read_text()) for path in Path(folder).glob("*.py"))
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, kind)]


def test_each_decision_is_asked_for_by_a_test_in_this_folder():
    decisions = {each.name for each in nodes_in(rules.__path__[0], ast.FunctionDef) if each.name.startswith("decide_")}
    tests = [each for each in nodes_in(Path(__file__).parent, ast.FunctionDef) if each.name.startswith("test_")]
    asked = {node.id for test in tests for node in ast.walk(test) if isinstance(node, ast.Name)}
    assert "decide_call" in decisions and decisions - asked == set()


def test_each_kind_of_event_can_be_stored_and_has_a_handler():
    def kinds_below(base):
        return {each for kind in base.__subclasses__() for each in (kind, *kinds_below(kind))}

    defined = {kind for kind in kinds_below(events.Event) if kind.__module__.startswith("runcard.")} - {events.Step}
    assert defined == set(_HANDLERS) == {*events.KINDS.values(), events.UnknownEvent}
