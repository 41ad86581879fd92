"""Which changes to the tests wait for a person.

A hold belongs to the change, and not to the tree in which it was found. It applies to any files that have that change,
and it follows its branch through further edits, until a comparison clears it or a person accepts it.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from ..events import BaseCompared, ChangeAccepted, Concern

Place = tuple[str, tuple[str, ...]]  # A base and some paths. A later concern there replaces an earlier one.


class RecordedComparison(Struct, frozen=True):
    seq: int
    event: BaseCompared
    run: str | None = None
    is_on_this_branch: bool = True


class Acceptance(Struct, frozen=True):
    by: str
    event: ChangeAccepted
    seq: int = 0


class Candidate(Struct, frozen=True):
    """The files that are asked about."""

    trees: Collection[str | None]  # The same files can have several digests, as when only a report differs.
    states: Mapping[str, str] | None = None  # By path. History knows only the tree.
    cleared_against: str | None = None  # The base of a comparison that these very files have come through.


class OpenHold(Struct, frozen=True):
    comparison: RecordedComparison
    concern: Concern


def open_holds(
    comparisons: Sequence[RecordedComparison], acceptances: Sequence[Acceptance], files: Candidate
) -> list[OpenHold]:
    """What bars these files from a PASS. `comparisons` are in the order in which they were made."""
    unanswered = holds_to_ask_again(comparisons, acceptances, files)
    return [hold for hold in unanswered if not _is_put_back(hold.concern, files)]


def holds_to_ask_again(
    comparisons: Sequence[RecordedComparison], acceptances: Sequence[Acceptance], files: Candidate
) -> list[OpenHold]:
    """The open holds, and those whose change has been put back, which the next comparison will clear.

    What was found on these very files outweighs what was found on the same change, which outweighs the branch's last.
    """
    last_word: dict[Place, OpenHold] = {}
    for hold in _each_concern(comparisons):
        if hold.comparison.is_on_this_branch and _can_follow(hold.concern, files):
            last_word[_place_of(hold.concern)] = hold
    for hold in _each_concern(comparisons):
        if _can_follow(hold.concern, files) and _has_states(files, hold.concern.files):
            last_word[_place_of(hold.concern)] = hold
    for hold in _each_concern(comparisons):
        if hold.comparison.event.tree in files.trees:
            last_word[_place_of(hold.concern)] = hold
    raised = [hold for hold in last_word.values() if hold.concern.result != "clear" and not hold.concern.accepted_by]
    return [hold for hold in raised if acceptance_of(hold.concern, acceptances, files.trees) is None]


def concerns_of(event: BaseCompared) -> tuple[Concern, ...]:
    """An event without any is about its own tree alone."""
    if event.concerns is not None:
        return event.concerns
    if event.result == "unknown":
        return ()
    return (Concern(result=event.result, base=event.base, subjects=(f"tree:{event.tree}",)),)


def runs_too_few_lines(event: BaseCompared) -> bool:
    """Of the changed statements that were measured, fewer ran than the contract asks."""
    ran = sum(len(each.ran) for each in event.lines or ())
    never_ran = sum(len(each.never_ran) for each in event.lines or ())
    return bool(never_ran) and ran / (ran + never_ran) < (event.min_lines_run or 0)


def acceptance_of(
    concern: Concern, acceptances: Iterable[Acceptance], trees: Collection[str | None]
) -> Acceptance | None:
    """The acceptance with which all of its subjects came to be covered."""
    waiting = set(concern.subjects)
    for acceptance in acceptances:
        event = acceptance.event
        if event.subjects is None:
            is_complete = event.tree in trees
        else:
            waiting -= set(event.subjects)
            is_complete = not waiting
        if is_complete:
            return acceptance
    return None


def _each_concern(comparisons: Sequence[RecordedComparison]) -> Iterable[OpenHold]:
    for comparison in comparisons:
        for concern in concerns_of(comparison.event):
            yield OpenHold(comparison, concern)


def _can_follow(concern: Concern, files: Candidate) -> bool:
    """From the tree in which it was found, to other files."""
    return bool(concern.files) and concern.base != files.cleared_against


def _is_put_back(concern: Concern, files: Candidate) -> bool:
    return concern.before != concern.files and _has_states(files, concern.before)


def _has_states(files: Candidate, wanted: Mapping[str, str | None]) -> bool:
    states = files.states
    return states is not None and all(states.get(path) == state for path, state in wanted.items())


def _place_of(concern: Concern) -> Place:
    return concern.base, tuple(sorted(concern.files))
