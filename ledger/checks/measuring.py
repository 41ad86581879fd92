"""A function as a check, and a look at the goal that is recorded nowhere."""

import inspect
import os
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from ..base.errors import BadInput
from ..core.contract.model import Check
from ..core.events import Actor, CheckAdded, CheckJudged, Event, Result
from ..core.rules.checking import decide_addition, decide_judgement
from ..core.rules.evidence import unsettled
from ..core.rules.roles import without_ownership
from ..core.rules.state import CheckState, RunState
from ..runs.journal import Journal
from .outcome import Checked, conclude_judged
from .result import read_unrecorded

Measures = Mapping[str, Callable[[], object]]  # By check.


def measure(journal: Journal, actor: Actor, name: str, function: Callable[[], object]) -> Checked:
    journal.scan_for_verdict("check", actor)
    if name not in journal.state().checks:
        added = CheckAdded(check=Check(id=name, evidence="measurement"))
        adder = without_ownership(actor)
        journal.commit("check", adder, lambda state, _: decide_addition(state, adder, added, False))
    last_change = journal.state().last_change
    result, actual = _result_of(function)
    journal.scan_for_verdict("check", actor)
    called = f"the function {getattr(function, '__qualname__', type(function).__name__)}"
    measured = CheckJudged(check=name, result=result, evidence="measurement", measurement=called, actual=actual)

    def decide(state: RunState, now_us: int) -> list[Event]:
        judged = measured
        if state.last_change != last_change:
            why = "something that it depends on changed while it was measured"
            judged = replace(measured, result="unknown", actual=why)
        return decide_judgement(state, actor, now_us, judged, None)

    journal.commit("check", actor, decide)
    return conclude_judged(journal, actor, name)


def _result_of(function: Callable[[], object]) -> tuple[Result, str]:
    """Only a plain yes passes: an error message, a response or a coroutine is true to Python too."""
    try:
        value = function()
    except Exception as error:
        return "unknown", f"it raised {type(error).__name__}: {error}"
    if inspect.iscoroutine(value):
        value.close()
        raise BadInput("`measure` cannot await. Give it a plain function.")
    if not (type(value).__name__ in ("bool", "bool_") or (isinstance(value, int) and value in (0, 1))):
        return "unknown", f"it returned a {type(value).__name__}, and not True or False"
    return "pass" if value else "fail", f"it returned {value}"


def would_pass(journal: Journal, measures: Measures) -> bool:
    """Whether checking now would settle every check. It is no evidence, and so it spends no round."""
    journal.scan_for_deciding()
    state = journal.snapshot()

    def passes(entry: CheckState) -> bool:
        if entry.check.id in measures:
            return _result_of(measures[entry.check.id])[0] == "pass"
        if not entry.executed or not (command := journal.real_text(entry.command)):
            return False
        cwd = os.path.normpath(os.path.join(journal.root, entry.check.cwd))
        return read_unrecorded(journal.real_check(entry.check), command, cwd, {})[1].result == "pass"

    lacking = unsettled(state, journal.log.clock())
    return bool(lacking) and not state.closed and all(map(passes, sorted(lacking, key=lambda each: each.executed)))
