"""Changes of test set-up that leave tests out, or hide their failures."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from .kinds import is_partly_setup, kind_of
from .model import FileChange, SourceSign, Weakening
from .setup import setup_in
from .suites import Suite
from .units import Unit

# An option's value: in quotes, which JSON may escape, or bare.
_VALUE = r"""(?:\\?["'][^"'\n]*+["']|[^\s"',]++)"""
_LEAVES_TESTS_OUT = (
    # An option that selects tests, with its value: `--deselect a`, `-k b` or `-m "not slow"`.
    r"(?<![\w-])(?:--(?:deselect|ignore(?:-glob)?|exclude|skip|grep|test-(?:name|skip)-pattern"
    rf"|test(?:Name|Path)\w*Patterns?)|-k|-run|-skip|-m(?= \\?[\"']not ))[= ]++{_VALUE}"
    # An option that runs no test at all.
    r"|--co(?:llect-only)?\b(?!-)|--no-run\b|-DskipTests\b|-x test\b"
    # The settings of Maven, Gradle and Cargo.
    r"|<(?:skipTests|maven\.test\.skip|skip)>true|<exclude>[^<]++|excludeTestsMatching.++|\benabled = false"
    r"|\b(?:autotests|doctest|test)\"? ?[=:] false"
)
# `|| true`, `; exit 0`, make's `-` before a command, or a runner's own setting to the same effect.
_HIDES_FAILURE = (
    r"\|\| *+(?:true|:|exit 0|echo)(?!\w)|; *+(?:true|exit 0)\b|^\t-|--passWithNoTests|ignoreFailures ?= ?true"
    r"|<(?:testFailureIgnore|maven\.test\.failure\.ignore)>true|dangerouslyIgnoreUnhandledErrors\W++true"
)
# A command that runs tests.
_RUNNER = (
    r"\b(?:pytest|unittest|jest|vitest|mocha|ava|tape?|(?:go|cargo|bun|deno) (?:test|nextest))\b|\bnode\b.* --test\b"
)
_LINE_ABOUT_TESTS = rf"{_RUNNER}|addopts|\"test\"|\btest\b|<|ignoreFailures|dangerously"
_LINE_WITH_AN_OPTION = r"\s*+\"?(?:-|excludeTests|enabled|autotests|doctest)"
# A test script, make target or `run` setting that does nothing: it is empty, `true`, `exit 0` or an `echo`.
_IDLE_SCRIPT = (
    r"""(?:"test": *+"|^test:.*+\n\t@?|\brun *+= *+["'])(?:true|:|exit 0|echo\b[^&|;\n]*+(?:&& exit 0)?)?(?:["']|$)"""
)
# A line of comment, or a block of settings for coverage, whose `exclude` is not about tests.
_IRRELEVANT = r"(?m)^[ \t]*+(?:#|//).*+|\bcoverage\W{1,4}\{[^{}]*+"
# The name at the start of a line such as `test: ...`, `"test": ...` or `test = ...`.
_LABEL = r"(?m)^\W*+([\w:.-]+?)\"? *+[:=]\s"
_EXCLUDING_KEYS = r"collect_ignore(?:_glob)?|norecursedirs|(?:test|module)PathIgnorePatterns|testNamePattern"
_INCLUDING_KEYS = r"testpaths|python_(?:files|functions|classes)|testMatch|testRegex"
# What stands between a key and its values: `=`, `+=`, `:`, `.append(` or `.extend(`.
_ASSIGNS = r"(?: *+\+?[=:] *+|\.(?:append|extend)\()"
# A list up to its closing bracket, or else the rest of the line and any indented lines of one word each.
_VALUES = r"\[[^\]]*+|.*+(?>(?:\n[ \t]++[^\s=:]++$)*)"
_QUOTED = r"[\"']([^\"'\n]++)[\"']"
# No test of the project's own is found in these.
_NOT_TESTS = (
    r"node_modules|\b(?:dist|build|target|coverage|vendor|e2e|playwright|venv|worktrees|docs?|setup\.py)\b|(?:^|/)\.\w"
)


class _Hook(Struct, frozen=True):
    """What the body of one of pytest's hooks must do to weaken the tests, as a pattern over its tokens."""

    how: Weakening
    pattern: str


_HOOKS = {
    "pytest_collection_modifyitems": _Hook(
        "deselected", r"items \[ : \] = (?!sorted)|items \. (?:remove|pop|clear)|del items|\. (?:skip|xfail)\b"
    ),
    "pytest_ignore_collect": _Hook("deselected", r"return"),
    "pytest_runtest_setup": _Hook("skipped", r"\. (?:skip|xfail) \("),
    "pytest_runtest_makereport": _Hook("errors_swallowed", r"\. outcome = "),
    "pytest_runtest_logreport": _Hook("errors_swallowed", r"\. outcome = "),
    "pytest_runtest_call": _Hook("errors_swallowed", r"force_result|except (?!.*raise)"),
    "pytest_pyfunc_call": _Hook("errors_swallowed", r"force_result|except (?!.*raise)|^return true"),
    # It sets the exit status to 0, and not just where pytest found no tests, which is status 5.
    "pytest_sessionfinish": _Hook(
        "errors_swallowed", r"^(?!.*(?:== 5|NO_TESTS)).*(?:\. exitstatus = (?:0|.*OK)|exit \( 0)"
    ),
}
# A hook that asks for an option or a marker, as for slow tests, leaves alone every test that does not opt in.
_ASKS_FOR_OPT_IN = {"getoption", "keywords", "get_closest_marker", "iter_markers"}


class _Finding(Struct, frozen=True):
    how: Weakening
    excerpt: str  # Text by which to find its line.
    detail: str


class _Setting(Struct, frozen=True, order=True):
    """A key with one of its values."""

    key: str
    value: str


def signs_in_setup(changes: Sequence[FileChange]) -> Iterator[SourceSign]:
    """Each file is compared with the old set-up of all of them, since set-up that only moves is no change."""
    changes = [change for change in changes if _may_hold_setup(change.path)]
    old_setups = [_setup_text(change, change.before) for change in changes]
    all_old = "\n".join(old_setups)
    for change, old in zip(changes, old_setups, strict=True):
        new = _setup_text(change, change.after)
        if old == new:
            continue
        for finding in _findings(change, old, new, all_old):
            line = _line_of(finding.excerpt, change.after or "")
            yield SourceSign("tests_weakened", finding.how, change.path, None, line, finding.detail)


def _may_hold_setup(path: str) -> bool:
    return kind_of(path) == "setup" or is_partly_setup(path)


def _is_makefile(change: FileChange) -> bool:
    return change.path.endswith("akefile")


def _setup_text(change: FileChange, text: str | None) -> str:
    text = text or ""
    if change.whole and not _is_makefile(change):  # Any target of a Makefile may run the tests.
        text = setup_in(change.path, text)
    return re.sub(_IRRELEVANT, "", text)


def _line_of(excerpt: str, text: str) -> int:
    if excerpt not in text:
        return 1
    return text[: text.index(excerpt)].count("\n") + 1


def _findings(change: FileChange, old: str, new: str, all_old: str) -> Iterator[_Finding]:
    new = _without_new_commands(change, old, new)
    yield from _findings_in_lines(change, old, new, all_old)
    idle = re.search(_IDLE_SCRIPT, new, re.MULTILINE)
    if idle and idle[0] not in old and re.search(_RUNNER, old):
        yield _Finding("deselected", idle[0], "the test command no longer runs any test")

    excluding_keys = _EXCLUDING_KEYS
    including_keys = _INCLUDING_KEYS
    if change.whole and re.search(r"vitest|mocha|playwright", change.path):
        # Such general words are about tests only in a runner's own file.
        excluding_keys += "|exclude|ignore|testIgnore"
        including_keys += "|include|spec"
    yield from _new_exclusions(excluding_keys, new, all_old)
    yield from _narrowed_inclusions(including_keys, old, new, all_old)
    if change.path.endswith("conftest.py"):
        yield from _new_weakening_hooks(change)


def _without_new_commands(change: FileChange, old: str, new: str) -> str:
    """A new script or make target, such as `test:fast`, takes no test away, whatever it selects."""
    old_labels = set(re.findall(_LABEL, old))
    prefix = "" if _is_makefile(change) else "test"
    # A label and a colon, then the rest of the line and any lines that start with a tab.
    labelled_commands = re.findall(rf"(?m)^[ ]*+\"?({prefix}[\w:.-]+?)\"? *+:\s(.*+(?>(?:\n\t.*+)*))", new)
    for label, command in labelled_commands:
        is_a_setting = re.search("[A-Z]|paths", label)  # Such as `testMatch` or `testpaths`.
        if label not in old_labels and not is_a_setting:
            new = new.replace(command, "")
    return new


def _findings_in_lines(change: FileChange, old: str, new: str, all_old: str) -> Iterator[_Finding]:
    known = _without_quoting(all_old)
    for line in new.split("\n"):
        is_about_tests = re.search(_LINE_ABOUT_TESTS, line)
        if is_about_tests or (change.whole and re.match(_LINE_WITH_AN_OPTION, line)):
            for option in re.findall(_LEAVES_TESTS_OUT, line):
                if _without_quoting(option) not in known and not re.search(_NOT_TESTS, option):
                    unescaped = option.replace("\\", "")
                    yield _Finding("deselected", option, f"`{unescaped[:100]}` now leaves tests out")
        if is_about_tests and old:
            for hiding in re.findall(_HIDES_FAILURE, line):
                if hiding not in old:
                    yield _Finding("errors_swallowed", hiding, f"`{hiding.strip()}` now hides a failure of the tests")


def _without_quoting(text: str) -> str:
    """So that `--ignore="a"` is the same as `--ignore a`."""
    return re.sub(r"""[\\"'=\s]""", "", text)


def _new_exclusions(keys: str, new: str, all_old: str) -> Iterator[_Finding]:
    for setting in sorted(_settings(keys, new) - _settings(keys, all_old)):
        if not re.search(_NOT_TESTS, setting.value):
            yield _Finding("deselected", setting.value, f"`{setting.key}` now leaves out `{setting.value[:100]}`")


def _narrowed_inclusions(keys: str, old: str, new: str, all_old: str) -> Iterator[_Finding]:
    before = _settings(keys, all_old)
    after = _settings(keys, new)
    for setting in sorted(after - before):
        if _is_narrower(setting, before, after):
            yield _Finding("deselected", setting.value, f"`{setting.key}` was narrowed to `{setting.value[:100]}`")

    only_lost_values = after < _settings(keys, old)
    if not only_lost_values:
        return
    remaining_keys = {setting.key for setting in after}
    for setting in sorted(before - after):
        if setting.key in remaining_keys:  # Without the key, the runner looks everywhere.
            yield _Finding("deselected", setting.key, f"`{setting.key}` no longer has `{setting.value[:100]}`")


def _is_narrower(setting: _Setting, before: set[_Setting], after: set[_Setting]) -> bool:
    """As when `tests` becomes `tests/unit`, or a new key names a single file."""
    earlier = {other for other in before if other.key == setting.key}
    if not earlier:
        return "*" not in setting.value and re.search(r"\.(?:py|[jt]sx?)$", setting.value) is not None
    for dropped in earlier - after:
        folder = dropped.value.rstrip("/")
        if setting.value.startswith(f"{folder}/"):
            return True
    return False


def _settings(keys: str, text: str) -> set[_Setting]:
    """The text may be JSON, TOML, INI, JavaScript or Python, whole or in part."""
    found = set()
    for key, written in re.findall(rf"(?<![\w-])({keys})[\"']?{_ASSIGNS}({_VALUES})", text, re.MULTILINE):
        values = re.findall(_QUOTED, written)
        if not values and "[" not in written:
            values = written.split()  # INI has no quotes.
        for value in values:
            found.add(_Setting(key, value))
    return found


def _new_weakening_hooks(change: FileChange) -> Iterator[_Finding]:
    old = Suite(change.path, change.before, change.whole)
    new = Suite(change.path, change.after, change.whole)
    known = {function.name for function in old.helpers if _how_it_weakens(function)}
    for function in new.helpers:
        how = _how_it_weakens(function)
        if how is None or function.name in known:
            continue
        name = function.short_name
        if how == "errors_swallowed":
            yield _Finding(how, name, f"`{name}` now changes the results of tests")
        else:
            yield _Finding(how, name, f"`{name}` now leaves tests out")


def _how_it_weakens(function: Unit) -> Weakening | None:
    hook = _HOOKS.get(function.short_name)
    if hook is None and "autouse" in function.head:
        hook = _HOOKS["pytest_runtest_setup"]  # Such a fixture also runs before every test.
    if hook is None or not re.search(hook.pattern, " ".join(function.body)):
        return None
    if hook.how != "errors_swallowed" and _ASKS_FOR_OPT_IN.intersection(function.body):
        return None
    return hook.how
