"""The one way to a verdict. Whoever asks for it, it has been compared with the base, and it knows every hold."""

from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..base.process import Command
from ..core.events import Actor, Event, VerdictGiven
from ..core.rules.evidence import failing, is_settled
from ..core.rules.holds import OpenHold
from ..core.rules.state import RunState
from ..runs.git_names import as_recorded, name_of_files
from ..runs.journal import Decide, Journal
from ..runs.present_standing import holds_on, project_checks_lacking, repository_of
from ..workspace import git
from ..workspace.scan import Scan
from .against.base import Base, usual_base
from .against.comparisons import compare_with
from .against.mutation import Mutation


class Compared(Struct, frozen=True):
    base: str
    tree: str | None


def compare_if_due(
    journal: Journal,
    scan: Scan | None,
    base: Base | None = None,
    *,
    typed: Mapping[str, Command] | None = None,
    on_start: Callable[[str], object] | None = None,
    mutation: Mutation | None = None,
) -> Compared | None:
    """With the `base` that was asked for. Without one, with the usual base, if the checks have all passed."""
    state, was_asked = journal.snapshot(), base is not None or mutation is not None
    if scan is None or journal.blind_spots(scan) or state.closed:
        return None
    if base is None and _has_passed_its_checks(state, journal.log.clock()):
        base = usual_base(journal)
    if base is None:
        return None
    compare_with(journal, scan, base, was_asked=was_asked, typed=typed or {}, on_start=on_start, mutation=mutation)
    return Compared(base.id, state.candidate)


def _has_passed_its_checks(state: RunState, now_us: int) -> bool:
    executed = [entry for entry in state.checks.values() if entry.executed]
    return bool(executed) and not failing(state) and all(is_settled(state, entry, now_us) for entry in executed)


def knowing_the_holds(journal: Journal, scan: Scan | None, decide: Decide) -> Decide:
    """A rule sees one run's state, and a hold can come from any run or worktree. So they are looked up for it first."""
    holds: list[OpenHold] | None = None
    if scan:
        with repository_of(journal) as repository:
            holds = holds_on(repository, journal.snapshot(), scan)
    return lambda state, now_us: decide(replace(state, holds_in_repository=holds), now_us)


def give_verdict(
    journal: Journal, request: str, actor: Actor, decide: Decide, compared: Compared | None
) -> tuple[list[int], Scan | None]:
    """The events that were appended, and the scan that they are about.

    A verdict carries its base, and git's name for its files if it speaks for a commit of them.
    """
    name, tree = name_of_files(journal)
    speaks_for_a_commit = name is not None and _speaks_for(journal, name)
    scan = journal.scan_for_deciding()
    informed = knowing_the_holds(journal, scan, decide)

    def completed(event: Event, state: RunState) -> Event:
        if not isinstance(event, VerdictGiven):
            return event
        if compared and compared.tree == state.candidate:
            event = replace(event, compared=compared.base)
        if state.tree == tree and (speaks_for_a_commit or event.value != "pass"):
            event = replace(event, git_tree=as_recorded(journal.log, name, scan))
        return event

    def decide_in_full(state: RunState, now_us: int) -> list[Event]:
        return [completed(event, state) for event in informed(state, now_us)]

    return journal.commit(request, actor, decide_in_full), scan


def _speaks_for(journal: Journal, name: str) -> bool:
    """It is on the project's checks. And a sparse checkout cannot answer a failure of the whole."""
    workspace, state = journal.workspace, journal.state()
    if workspace is None or project_checks_lacking(journal.log, workspace, state):
        return False
    if not git.is_sparse(workspace.root):
        return True
    with repository_of(journal) as repository:
        others = repository.trees_like(None, name) - {state.candidate}
        return not any(repository.unanswered_failures(others))
