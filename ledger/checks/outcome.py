"""What a round of checking came to, and the verdict that follows from it."""

from msgspec import Struct
from msgspec.structs import replace

from ..core.events import RUNTIME, Actor, Event, Result
from ..core.rules.evidence import label
from ..core.rules.standing import Standing
from ..core.rules.state import CheckState, RunState
from ..core.rules.verdicts import decide_following
from ..runs.journal import Journal
from ..runs.present_standing import present
from .verdicts import Compared, compare_if_due, give_verdict


class CheckResult(Struct, frozen=True, kw_only=True):
    id: str
    label: str
    result: Result
    actual: str | None
    seq: int
    reused: bool = False


class Checked(Struct, frozen=True, kw_only=True):
    """What one round of checking did. True only if it ended in a full PASS."""

    run: str
    results: tuple[CheckResult, ...]
    verdict: str | None = None
    verdict_seq: int | None = None
    partial: bool = False
    interrupted: bool = False
    standing: Standing = "unknown"

    def __bool__(self) -> bool:
        return self.verdict == "pass" and self.standing == "passed"


def result_of(entry: CheckState, *, reused: bool = False) -> CheckResult:
    assert entry.outcome is not None
    name, actual, seq = entry.check.id, entry.outcome.event.actual, entry.outcome.seq
    return CheckResult(id=name, label=label(entry), result=entry.result, actual=actual, seq=seq, reused=reused)


def conclude(journal: Journal, actor: Actor, results: list[CheckResult], compared: Compared | None) -> Checked:
    """The verdict's transaction folds in any change since the checks began, which makes their results stale."""
    asked = [result.id for result in results]
    reused = tuple(result.id for result in results if result.reused)
    judge = actor if actor.role == "owner" else RUNTIME

    def decide(state: RunState, now_us: int) -> list[Event]:
        return decide_following(state, judge, now_us, asked, reused)

    given, scan = give_verdict(journal, "check", judge, decide, compared)
    said = present(journal, scan).answer
    state = journal.state()
    verdict = next((each for each in reversed(state.verdicts) if each.seq in given), None)
    if not given and state.closed and said:
        verdict = state.verdict  # It was closed on a PASS, and a recheck has just confirmed that.
    checked = Checked(run=journal.run, results=tuple(results), standing=said.standing)
    if verdict is None:
        return checked
    return replace(checked, verdict=verdict.event.value, verdict_seq=verdict.seq, partial=verdict.event.partial)


def conclude_judged(journal: Journal, actor: Actor, check: str) -> Checked:
    """After one result that someone judged or measured."""
    compared = compare_if_due(journal, journal.scan())
    return conclude(journal, actor, [result_of(journal.state().checks[check])], compared)
