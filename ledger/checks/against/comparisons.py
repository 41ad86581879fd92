"""The comparisons that one check makes: with its base, and with the base of each hold that still waits."""

from collections.abc import Callable, Collection, Mapping

from msgspec.structs import replace

from ...base.errors import BadInput
from ...base.process import Command
from ...core.events import RUNTIME, BaseCompared, Concern
from ...core.paths import matches, outputs_of
from ...core.rules.evidence import failing
from ...core.rules.holds import Candidate, OpenHold, open_holds
from ...runs.git_names import as_recorded, name_of_files
from ...runs.journal import Journal
from ...runs.present_standing import holds_on, repository_of
from ...testsource.kinds import kind_of
from ...workspace import commits, git
from ...workspace.scan import Scan
from ..trials.base import BaseFiles, files_of_commit, files_of_moment
from .base import Base
from .mutation import Mutation


def compare_with(
    journal: Journal,
    scan: Scan,
    base: Base,
    *,
    was_asked: bool,
    typed: Mapping[str, Command],
    on_start: Callable[[str], object] | None,
    mutation: Mutation | None,
) -> None:
    """Records what it finds. Unless it `was_asked` for, a comparison that has nothing to say leaves no event."""
    state = journal.snapshot()
    files = _files_of(journal, scan, base)
    in_base = _states_in(files, scan.snapshot.artifacts())
    waiting: list[OpenHold] = []
    taken_in: list[OpenHold] = []
    with repository_of(journal) as repository:
        acceptances = repository.acceptances(state)
        if not failing(state):
            waiting = holds_on(repository, state, scan, to_ask_again=True)
            # On the default branch, a commit puts a held change into the base. That does not make it an old test.
            comparisons = repository.comparisons((), None, follow_branch=False)
            taken_in = open_holds(comparisons, acceptances, Candidate((), in_base))
    if not (was_asked or waiting or files.files or files.lost):
        return
    from .compare import Comparer  # It loads the parsers.

    comparer = Comparer(
        journal=journal, scan=scan, typed=typed, acceptances=acceptances, on_start=on_start, mutation=mutation
    )
    left_behind = [hold for hold in waiting if _has_moved_on(base, in_base, hold.concern)]
    for earlier, holds in _by_base([*left_behind, *taken_in]).items():
        found = _files_of_holds(journal, scan, holds)
        if found is None:
            continue
        compared = comparer.compare(earlier, found, in_full=False)
        _record(journal, scan, compared, [hold for hold in holds if hold in waiting], was_asked=False)
        for hold in holds:
            if hold in taken_in:
                files = _without(files, set(hold.concern.files))
    compared = comparer.compare(base, files, in_full=was_asked)
    _record(journal, scan, compared, [hold for hold in waiting if hold not in left_behind], was_asked=was_asked)


def _by_base(holds: list[OpenHold]) -> dict[Base, list[OpenHold]]:
    """A hold on one whole tree names no files, so it cannot be asked about again."""
    found: dict[Base, list[OpenHold]] = {}
    for hold in holds:
        base = hold.concern.base
        if hold.concern.files:
            found.setdefault(Base(base, name=base[:8]), []).append(hold)
    return found


def _states_in(files: BaseFiles, today: dict[str, str]) -> dict[str, str]:
    states = {path: state for path, state in today.items() if path not in files.files}
    return states | {path: version.state for path, version in files.files.items() if version}


def _without(files: BaseFiles, paths: set[str]) -> BaseFiles:
    kept = {path: old for path, old in files.files.items() if path not in paths}
    return BaseFiles(kept, files.lost)


def _has_moved_on(base: Base, in_base: dict[str, str], concern: Concern) -> bool:
    """The base no longer has those files as the hold's own base had them."""
    if not concern.files:
        return concern.base != base.id
    return any(in_base.get(path) != state for path, state in concern.before.items())


def _files_of_holds(journal: Journal, scan: Scan, holds: list[OpenHold]) -> BaseFiles | None:
    """Their base's version of those files alone. None if that base is gone, and then only a person can decide."""
    assert journal.workspace is not None
    base = Base(holds[0].concern.base, "")
    try:
        if base.seq is None:
            commits.resolve(journal.workspace, base.id)
        elif not all(journal.log.find(run=hold.comparison.run).first() for hold in holds):
            return None  # That moment is in another worktree's ledger.
    except BadInput:
        return None
    return _files_of(journal, scan, base, {path for hold in holds for path in hold.concern.files})


def _files_of(journal: Journal, scan: Scan, base: Base, only: Collection[str] | None = None) -> BaseFiles:
    """What a check has written, such as its report, is no part of the change."""
    assert journal.workspace is not None
    today = scan.snapshot.artifacts()
    if base.seq is None:
        found = files_of_commit(journal.log, journal.workspace, base.id, today)
    else:
        found = files_of_moment(journal.log, journal.workspace, base.seq, today)
    outputs = tuple(pattern for entry in journal.state().checks.values() for pattern in outputs_of(entry.check))

    def is_wanted(path: str) -> bool:
        return commits.could_be_committed(path, "file") and (only is None or path in only)

    files = {}
    for path, old in found.files.items():
        is_output = old is None and matches(outputs, path) and kind_of(path) == "code"
        if is_wanted(path) and not is_output:
            files[path] = old
    return BaseFiles(files, {path: why for path, why in found.lost.items() if is_wanted(path)})


def _has_news(compared: BaseCompared) -> bool:
    old = compared.old_tests
    has_touched_tests = old is not None and (old.result != "not_needed" or bool(old.unchecked))
    return has_touched_tests or bool(compared.findings or compared.lines)


def _record(
    journal: Journal, scan: Scan, compared: BaseCompared, asked_again: list[OpenHold], *, was_asked: bool
) -> None:
    """With each hold that was asked again, and not raised again, marked as clear for the files as they are."""
    if not (was_asked or asked_again or _has_news(compared)):
        return
    concerns, today = list(compared.concerns or ()), scan.snapshot.artifacts()
    raised = {(concern.base, frozenset(concern.files)) for concern in concerns}
    for earlier in (hold.concern for hold in asked_again):
        if (earlier.base, frozenset(earlier.files)) not in raised:
            states = {path: today.get(path) for path in earlier.files}
            concerns.append(Concern(result="clear", base=earlier.base, files=states))
    event = replace(compared, concerns=tuple(concerns), branch=git.head_of(journal.root)[1])
    if compared.result != "clear":
        name, tree = name_of_files(journal)
        journal.scan()
        if tree == scan.tree == journal.state().tree:
            event = replace(event, git_tree=as_recorded(journal.log, name, scan))
    journal.record([event], RUNTIME)
