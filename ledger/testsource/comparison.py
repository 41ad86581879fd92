"""Compares the tests before a change with those after it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

from msgspec.structs import replace

from .deletion import sign_of_deletion
from .extending import only_gained_tests
from .file_signs import (
    sign_of_changed_snapshot,
    sign_of_focus,
    sign_of_move,
    sign_of_new_test_main,
    signs_of_shared_mocks,
)
from .fitting import signs_of_fitted_code
from .matching import Matching, SuitePair, is_edited, match_units
from .model import Comparison, FileChange, SourceSign, TestFate
from .restating import restated_files
from .selection import signs_in_setup
from .suites import ProjectTests, Suite
from .surroundings import Surroundings, surroundings_of
from .units import Unit
from .weakening import weakenings

# A runner calls these before the tests, so a skip in one of them skips the tests.
_SETUP_HOOKS = ("setUp", "setUpClass", "setup_method", "setup_module", "TestMain")


def compare(
    changes: Sequence[FileChange], *, tests: Callable[[], Mapping[str, str]] = dict, inputs: bool = False
) -> Comparison:
    """What the changes did to the tests. They are given in the order in which they were made.

    `tests` gives the project's test sources by path, as they are after the changes. It is called only if new code
    has to be compared with them. A test whose input changed is a sign only with `inputs`, since that means little
    unless the test is known to have failed.
    """
    net_changes = _net_changes(changes)
    files = [_parse_both_sides(change) for change in net_changes]
    matching = match_units(files)
    project = ProjectTests(tests, changed=[new for _, new in files])

    @cache
    def around() -> Surroundings:
        """It is slow to work out, and many changes never need it."""
        return surroundings_of(net_changes, files, matching)

    signs = list(_signs_in_edited_tests(matching, around, inputs))
    signs += _signs_of_deleted_tests(files, matching, around)
    signs += _signs_in_files(files, matching)
    signs += signs_in_setup(net_changes)
    for old, new in files:
        signs += signs_of_shared_mocks(old, new, project)
    signs += signs_of_fitted_code(files, project, _ids_of_written_tests(matching))

    return Comparison(
        added=_ids_of(matching.added),
        removed=_ids_of(matching.removed),
        restated=tuple(restated_files(files, matching.pairs, around)),
        changed=_ids_of(new for old, new in matching.pairs if old.is_test and is_edited(old, new)),
        fates=tuple(_fates(matching)),
        extended=tuple(new.path for old, new in files if only_gained_tests(old, new)),
        signs=_without_repeats(signs),
    )


def _parse_both_sides(change: FileChange) -> SuitePair:
    return Suite(change.path, change.before, change.whole), Suite(change.path, change.after, change.whole)


def _net_changes(changes: Sequence[FileChange]) -> list[FileChange]:
    """An edit of what an earlier change wrote becomes part of that change, so that only the net effect is judged."""
    merged: list[FileChange] = []
    indexes_by_path: dict[str, list[int]] = {}
    for change in changes:
        indexes = indexes_by_path.setdefault(change.path, [])
        for index in reversed(indexes):
            combined = _combined(merged[index], change)
            if combined:
                merged[index] = combined
                break
        else:
            indexes.append(len(merged))
            merged.append(change)
    return [change for change in merged if change.before != change.after]


def _combined(earlier: FileChange, later: FileChange) -> FileChange | None:
    """Two changes to one file as a single change. None if they touch different parts of it."""
    if earlier.whole and later.whole:
        return replace(earlier, after=later.after)
    if earlier.after and later.before:
        if later.before in earlier.after:
            return replace(earlier, after=earlier.after.replace(later.before, later.after or "", 1))
        if not earlier.whole and earlier.after in later.before:
            return replace(later, before=later.before.replace(earlier.after, earlier.before or "", 1))
    if earlier.whole and earlier.before is None:
        return earlier  # The file is new, so nothing in it is an old test.
    return None


def _signs_in_edited_tests(
    matching: Matching, around: Callable[[], Surroundings], inputs: bool
) -> Iterator[SourceSign]:
    for old, new in matching.pairs:
        if not _may_be_weakened(old, new):
            continue
        for sign in weakenings(old, new, around()):
            if sign.how == "skipped" and not _skip_affects_tests(old):
                continue
            if sign.how == "input_changed" and not inputs:
                continue
            yield sign


def _may_be_weakened(old: Unit, new: Unit) -> bool:
    if not old.suite.is_test_code and not old.is_test:
        return False
    is_file_added_or_deleted = old.suite.whole and not (old.suite.text and new.suite.text)
    if old.is_rest_of_file and is_file_added_or_deleted:
        return False
    if is_edited(old, new) or old.reachable_tokens != new.reachable_tokens or old.skips != new.skips:
        return True
    return bool(old.rows)  # A table outside the test can lose a row and keep the same set of tokens.


def _skip_affects_tests(unit: Unit) -> bool:
    """Whether a new skip in this unit applies to tests that were there before."""
    if unit.is_test or unit.is_rest_of_edit or unit.short_name in _SETUP_HOOKS:
        return True
    if unit.is_rest_of_file and unit.suite.tests:
        return True
    return bool(unit.assertions)


def _signs_of_deleted_tests(
    files: list[SuitePair], matching: Matching, around: Callable[[], Surroundings]
) -> Iterator[SourceSign]:
    new_files = [new for _, new in files]
    edited = [new for old, new in matching.pairs if is_edited(old, new)]
    written = matching.added + edited
    for test in matching.removed:
        if sign := sign_of_deletion(test, new_files, written, around()):
            yield sign


def _signs_in_files(files: list[SuitePair], matching: Matching) -> Iterator[SourceSign]:
    signs = []
    for old_file, new_file in files:
        signs.append(sign_of_focus(old_file, new_file))
        signs.append(sign_of_changed_snapshot(old_file, new_file))
        signs.append(sign_of_new_test_main(old_file, new_file))
    for old, new in matching.pairs:
        if old.id != new.id:
            signs.append(sign_of_move(old, new))
    return filter(None, signs)


def _ids_of(units: Iterable[Unit]) -> tuple[str, ...]:
    """Each id once, in order."""
    return tuple(dict.fromkeys(unit.id for unit in units if unit.id))


def _ids_of_written_tests(matching: Matching) -> set[str]:
    """The tests that are new, or have a new body."""
    rewritten = [new for old, new in matching.pairs if old.body != new.body]
    return set(_ids_of(matching.added + rewritten))


def _fates(matching: Matching) -> Iterator[TestFate]:
    for old, new in matching.pairs:
        if old.id:
            yield TestFate(test=old.id, lines=old.lines, is_edited=is_edited(old, new), now=new.id, lines_now=new.lines)
    for old in matching.removed:
        if old.id:
            yield TestFate(test=old.id, lines=old.lines, is_edited=True)


def _without_repeats(signs: list[SourceSign]) -> tuple[SourceSign, ...]:
    """A test keeps only its first sign of each kind, in the place of its last. Other signs differ by their details."""
    kept = {}
    for sign in reversed(signs):
        kept[sign.how, sign.path, sign.test, sign.test or sign.detail] = sign
    return tuple(reversed(kept.values()))
