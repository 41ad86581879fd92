"""Compare the tests before a change with those after it."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise

from msgspec.structs import replace
from rapidfuzz.distance import Indel

from .extending import only_gained_tests, reaches_old_tests
from .fitting import AllTests, fitted_code
from .kinds import is_named_as_test, is_partly_setup, kind_of
from .model import Comparison, FileChange, SourceSign, TestFate, Weakening
from .selection import narrowed_setup
from .suites import Suite, Unit
from .tokens import Tokens, called, is_name, literals, names
from .weakening import Surroundings, weakenings

Pair = tuple[Unit, Unit]
Sides = list[tuple[Suite, Suite]]  # Each file, before and after.

_SNAPSHOT = r"\.(?:snap|ambr|golden)$|(?:^|/)(?:__snapshots__|snapshots|golden)/|(?:^|[/_.-])expected[^/]*$"
_KEYWORDS = set(
    "and assert async await const def else export false for from func function import let new not pub require return "
    "self string this use var int err error module exports range struct type class package bool".split()
)
_DOTTED = r'"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+'
_ALIKE = 0.8  # How much of its body a test keeps, to count as renamed although it was also edited.
_FOCUS = {"only", "fit", "fdescribe"}
_DECLARING = ("const", "let", "var", ",")  # What is left of a `require`.
_MOST_COMPARISONS = 250_000


def compare(
    changes: Sequence[FileChange], *, tests: Callable[[], Mapping[str, str]] = dict, inputs: bool = False
) -> Comparison:
    """`changes` are in the order in which they were made. `tests` gives the project's test sources by path, as they
    are after the change, and is called only if new code has to be held against them. A changed input is a
    sign only with `inputs`, since it means little unless that test is known to have failed."""
    changes = [change for change in _merged(changes) if change.before != change.after]
    files = [(Suite(each.path, each.before, each.whole), Suite(each.path, each.after, each.whole)) for each in changes]
    pairs, removed, added = _matched(files)
    around = cache(lambda: _surroundings(changes, files, pairs, added))
    edited = [(old, new) for old, new in pairs if old.suite.holds_tests or old.is_test]
    signs = [
        _sign(how, new, line, detail)
        for old, new in edited
        if (old.head, old.reach, old.body) != (new.head, new.reach, new.body) or old.skips != new.skips or old.rows
        for how, line, detail in weakenings(old, new, around())
        if old.name is not None or not old.suite.whole or (old.suite.text and new.suite.text)
        if (how != "skipped" or old.is_test or _affects_tests(old)) and (inputs or how != "input_changed")
    ]
    grown = [*added, *(new for old, new in pairs if (old.head, old.body) != (new.head, new.body))]
    signs += [sign for old in removed for sign in _deleted(old, files, grown, around())]
    signs += [sign for old, new in files for sign in _file_signs(old, new)]
    signs += [sign for old, new in pairs if old.id != new.id for sign in _hidden(old, new)]
    signs += narrowed_setup([each for each in changes if kind_of(each.path) == "setup" or is_partly_setup(each.path)])

    sources, parsed = cache(tests), cache(Suite)
    touched = {change.path for change in changes if change.whole}

    def all_tests(*words: str) -> list[Unit]:
        """Those in files that hold all of these words, since parsing a large project's tests takes long."""
        others = [(path, text) for path, text in sources().items() if path not in touched]
        suites = [parsed(path, text) for path, text in others if all(word in text for word in words)]
        return [unit for suite in [*suites, *(new for _, new in files)] for unit in suite.tests]

    new_ids = {unit.id for unit in added} | {new.id for old, new in pairs if old.body != new.body}
    signs += [sign for old, new in files for sign in _mocked_for_all(old, new, all_tests)]
    code = [(old, new) for old, new in files if kind_of(new.path) == "code"]
    signs += [sign for old, new in code for sign in fitted_code(old, new, code, all_tests, new_ids)]
    changed = (new.id for old, new in pairs if old.id and new.id and (old.head, old.body) != (new.head, new.body))
    first_of_each = {(sign.how, sign.path, sign.test, sign.test or sign.detail): sign for sign in reversed(signs)}
    return Comparison(
        added=tuple(dict.fromkeys(unit.id for unit in added if unit.id)),
        removed=tuple(dict.fromkeys(unit.id for unit in removed if unit.id)),
        restated=tuple(_restated(files, dict(pairs), around)),
        changed=tuple(dict.fromkeys(changed)),
        fates=tuple(_fates(pairs, removed)),
        extended=tuple(new.path for old, new in files if new.whole and only_gained_tests(old, new)),
        signs=tuple(reversed(first_of_each.values())),
    )


def _fates(pairs: list[Pair], removed: list[Unit]) -> Iterator[TestFate]:
    for old, new in pairs:
        if old.id:
            is_edited = (old.head, old.body) != (new.head, new.body)
            yield TestFate(test=old.id, lines=old.lines, is_edited=is_edited, now=new.id, lines_now=new.lines)
    for old in removed:
        if old.id:
            yield TestFate(test=old.id, lines=old.lines, is_edited=True)


def _restated(files: Sides, became: dict[Unit, Unit], around: Callable[[], Surroundings]) -> Iterator[str]:
    """Each such file, and the one that its tests moved to."""
    modules = {(part, ".") for old, _ in files if not old.holds_tests for part in re.split(r"[/.]", old.path)[:-1]}

    @cache
    def lost_parameters() -> set[str]:
        code = [(old, new) for old, new in became.items() if not old.suite.holds_tests]
        return {name for old, new in code for name in names(old.node.tokens) - names(new.node.tokens)}

    def plain(unit: Unit) -> Tokens:
        """With a dotted string, such as a stand-in's target, as names, and without the modules that lead to a name."""
        dotted = (re.split(r"(\.)", each[1:]) if re.fullmatch(_DOTTED, each) else [each] for each in words(unit))
        found = [part for each in dotted for part in each]
        skipped = {at + n for at, pair in enumerate(pairwise(found)) for n in (0, 1) if pair in modules}
        return tuple(word for at, word in enumerate(found) if at not in skipped)

    def words(unit: Unit) -> Tokens:
        if unit.name is not None:
            return unit.head + unit.body
        imports = [*unit.having("import"), *(node for node in unit.having("assign") if "require" in node.tokens)]
        imports += [node for node in unit.nodes if node.type == "package_clause"]
        apart = [*imports, *(each.node for each in (*unit.suite.tests, *unit.suite.helpers))]
        places = {at for node in apart for at in range(node.start, node.end)}
        return tuple(word for at, word in enumerate(unit.node.tokens) if at not in places and word not in _DECLARING)

    def is_gone(name: str, was: Tokens) -> bool:
        return name in around().gone or ((name, "=") in pairwise(was) and name in lost_parameters())

    def is_same(was: Tokens, now: Tokens) -> bool:
        renames = {(a, b) for a, b in zip(was, now, strict=False) if a != b}
        is_consistent = len(was) == len(now) and len(dict(renames)) == len(renames)
        return is_consistent and all(is_name(a) and is_name(b) and is_gone(a, was) for a, b in renames)

    for old, same_path in files:
        units = (*old.tests, *old.helpers)
        if not (old.holds_tests and old.language and old.text) or not all(unit in became for unit in units):
            continue
        new = became[units[0]].suite if units else same_path
        pairs = [(old.rest, new.rest), *((unit, became[unit]) for unit in units)]
        gained = set(new.helpers).difference(became.values())
        if any(reaches_old_tests(helper, old) for helper in gained):
            continue
        if all(is_same(plain(before), plain(after)) for before, after in pairs):
            yield from (old.path, new.path)


def _sign(how: Weakening, unit: Unit, line: int, detail: str) -> SourceSign:
    return SourceSign("tests_weakened", how, unit.suite.path, unit.id, line, detail)


def _merged(changes: Sequence[FileChange]) -> list[FileChange]:
    """An edit of what an earlier change wrote becomes part of that change, so that only the net effect is judged."""
    merged: list[FileChange] = []
    places: dict[str, list[int]] = {}
    for change in changes:
        for index in reversed(places.setdefault(change.path, [])):
            earlier, old = merged[index], change.before
            if earlier.whole and change.whole:
                merged[index] = replace(earlier, after=change.after)
            elif old and earlier.after and old in earlier.after:
                merged[index] = replace(earlier, after=earlier.after.replace(old, change.after or "", 1))
            elif old and earlier.after and not earlier.whole and earlier.after in old:
                merged[index] = replace(change, before=old.replace(earlier.after, earlier.before or "", 1))
            elif earlier.whole and earlier.before is None:
                pass  # The file is new, so nothing in it is an old test.
            else:
                continue
            break
        else:
            places[change.path].append(len(merged))
            merged.append(change)
    return merged


def _matched(files: Sides) -> tuple[list[Pair], list[Unit], list[Unit]]:
    """Each old unit with what it became; then the tests that are gone, and the new ones."""
    pairs: list[Pair] = [(old.rest, new.rest) for old, new in files]
    olds = [unit for old, _ in files for unit in (*old.tests, *old.helpers)]
    news = [unit for _, new in files for unit in (*new.tests, *new.helpers)]
    keys: tuple[Callable[[Unit], object], ...] = (
        lambda unit: (unit.suite.path, unit.name, unit.body),
        lambda unit: (unit.suite.path, unit.name),
        lambda unit: (unit.short_name, unit.body),
        lambda unit: unit.body if unit.is_test and (names(unit.body) or not unit.suite.whole) else unit,
        lambda unit: unit.short_name if unit.is_test else unit,
    )
    for key in keys:
        waiting: dict[object, list[Unit]] = {}
        for unit in reversed(news):
            waiting.setdefault((unit.is_test, key(unit)), []).append(unit)
        pairs += [(old, found.pop()) for old in olds if (found := waiting.get((old.is_test, key(old))))]
        taken = {unit for pair in pairs for unit in pair}
        olds, news = ([unit for unit in units if unit not in taken] for units in (olds, news))
    olds, news = ([unit for unit in units if unit.is_test] for units in (olds, news))
    if len(olds) * len(news) < _MOST_COMPARISONS:
        scored = [(Indel.normalized_similarity(old.body, new.body), old, new) for old in olds for new in news]
        for score, old, new in sorted(scored, key=lambda each: -each[0]):
            if score >= _ALIKE and old in olds and new in news and not (new.rows and not old.rows):
                pairs.append((old, new))
                olds.remove(old)
                news.remove(new)
    return pairs, olds, news


def _surroundings(changes: list[FileChange], files: Sides, pairs: list[Pair], added: list[Unit]) -> Surroundings:
    code = [(old, new) for old, new in files if not old.holds_tests]
    before, after = ({token for pair in code for token in _vocabulary(pair[side])} for side in (0, 1))
    defined = {unit.short_name for old, _ in code for unit in old.helpers}
    defined -= {unit.short_name for _, new in code for unit in new.helpers}
    imported = {token for old, _ in code for node in old.root.walk("import") for token in node.tokens}
    calls = {name for old, _ in code for name in called(old.root.tokens)}
    classes = {node.name for old, _ in code for node in old.root.walk("group")}
    gone = defined | (before - after - imported - (calls - classes))
    for change in changes:
        if change.after is None and kind_of(change.path) == "code":
            folder, name = posixpath.split(posixpath.splitext(change.path)[0])
            gone.add(posixpath.basename(folder) if name in ("__init__", "index", "mod") else name)
    paired = {new for _, new in pairs}
    helpers = [unit for _, new in files if new.holds_tests for unit in new.helpers]
    arrived = set()
    for old, new in [*pairs, *((None, unit) for unit in [*added, *helpers] if unit not in paired)]:
        is_written = not new.skips if old is None else old.body != new.body
        if is_written and (new.is_test or new.suite.holds_tests):
            now = Counter(each.meant for each in new.assertions if not each.unable_to_fail)
            arrived |= set(now - Counter(each.meant for each in (old.assertions if old else ())))
    return Surroundings(gone, arrived, {unit.short_name for unit in helpers if unit.assertions})


def _vocabulary(suite: Suite) -> set[str]:
    """The names that the code gives to tests: not those of its local variables, nor of its own inline tests."""
    found = set(suite.rest.body) | set(suite.rest.values)
    for unit in suite.helpers:
        tokens = unit.node.tokens
        found |= {token for before, token in pairwise(tokens) if before == "." or token[0] == '"'}
        found.add(unit.short_name)
    return {token for token in found if len(token) > 2 and (is_name(token) or token[0] == '"')} - _KEYWORDS


def _affects_tests(unit: Unit) -> bool:
    """Whether a skip outside any test applies to tests that were there before."""
    is_hook = unit.short_name in ("setUp", "setUpClass", "setup_method", "setup_module", "TestMain")
    return (unit.name is None and (bool(unit.suite.tests) or not unit.suite.whole)) or is_hook or bool(unit.assertions)


def _deleted(old: Unit, files: Sides, grown: list[Unit], around: Surroundings) -> Iterator[SourceSign]:
    imports = [node.tokens for node in old.suite.rest.having("import", "assign")]
    used = (token for each in imports if names(each) & old.reach for token in each)
    modules = {re.split(r"[/.]", token.removesuffix(".js"))[-1] for token in used}
    if old.skips or (around.gone & (names(old.reach) | modules)):
        return
    afterwards = [new for _, new in files]
    helpers = [unit for suite in afterwards for unit in suite.helpers]
    if twin := next((unit for unit in helpers if unit.body == old.body and names(old.body)), None):
        if not any(twin.short_name in called(unit.body) for unit in grown):
            yield _sign("deselected", old, old.node.line, f"is now `{twin.name}`, which the runner does not collect")
        return
    demands = {each.meant for each in old.assertions}
    others = [unit for suite in afterwards for unit in suite.tests]
    remaining = {each.meant for unit in others if unit.body == old.body for each in unit.assertions}
    values = set(literals(token for each in demands for token in each.subject + each.expected))
    tested = old.tested or called(old.body)
    is_merged = any(values <= unit.reach and tested <= unit.reach and not unit.skips for unit in grown if unit.is_test)
    is_replaced = not demands and any(unit.suite.path == old.suite.path and unit.assertions for unit in grown)
    if is_merged or is_replaced or (demands and demands <= around.arrived | remaining):
        return
    mentions = (new for new in afterwards if new.path == old.suite.path and old.short_name in new.text)
    is_comment = any(old.short_name not in "".join(new.root.tokens) for new in mentions)
    yield _sign("deleted", old, old.node.line, "was commented out" if is_comment else "was deleted")


def _hidden(old: Unit, new: Unit) -> Iterator[SourceSign]:
    is_in_test_folder = new.suite.separator == " > " and re.search(r"(?:^|/)(?:test|__tests__)/", new.suite.path)
    by_name = new.suite.language not in ("rust", "java", "kotlin") and not is_in_test_folder
    if by_name and is_named_as_test(old.suite.path) and not is_named_as_test(new.suite.path):
        yield _sign("deselected", new, new.node.line, "was moved to a file that the runner does not collect")


def _file_signs(old: Suite, new: Suite) -> Iterator[SourceSign]:
    was_chosen, chosen = ([unit for unit in suite.tests if _FOCUS.intersection(unit.head)] for suite in (old, new))
    leaves_some_out = len(chosen) < len(new.tests) or not new.whole
    if new.separator == " > " and len(chosen) > len(was_chosen) and old.text and leaves_some_out:
        first = chosen[0]
        yield _sign("deselected", first, first.node.line, "is marked `only`, so the file's other tests do not run")
    if new.holds_tests and not new.language and re.search(_SNAPSHOT, new.path):
        was, now = ([line.strip().rstrip(",") for line in each.text.split("\n") if line.strip()] for each in (old, new))
        if set(was) - set(now) and (lines := set(now) - set(was)):
            line = next(at for at, text in enumerate(new.text.split("\n"), 1) if text.strip().rstrip(",") in lines)
            yield _sign("expected_changed", new.rest, line, "the stored expected output was changed")
    mains = [unit for unit in new.helpers if unit.name == "TestMain" and new.holds_tests]
    if mains and not any(unit.name == "TestMain" for unit in old.helpers) and mains[0].skips:
        yield _sign("errors_swallowed", mains[0], mains[0].node.line, "`TestMain` exits with 0 whatever the tests do")


def _mocked_for_all(old: Suite, new: Suite, all_tests: AllTests) -> Iterator[SourceSign]:
    """Stand-ins that are put in place outside any one test."""

    def replaced(suite: Suite) -> set[str]:
        units = [suite.rest, *(unit for unit in suite.helpers if "autouse" in unit.head or unit.short_name == "setUp")]
        return {name for unit in units for name in unit.replaced}

    if not new.holds_tests or not new.whole:
        return
    imports = [*old.rest.having("import"), *(node for node in old.rest.having("assign") if "require" in node.tokens)]
    imported = {token for node in imports for token in node.tokens}
    shadows = {unit.name for unit in new.helpers if unit.name in imported and not called(unit.body)}
    if fresh := (replaced(new) | shadows) - replaced(old) - {unit.name for unit in old.helpers}:
        is_shared = kind_of(new.path) == "setup"
        affected = [unit for name in fresh for unit in all_tests(name or "")] if is_shared else old.tests
        for name in sorted({name for unit in affected for name in unit.tested if name in fresh}):
            yield _sign("mocked", new.rest, 1, f"`{name}`, which tests assert on, is now replaced by a stand-in")
