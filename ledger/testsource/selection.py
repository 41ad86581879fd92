"""Changes of test set-up that leave tests out, or hide their failures."""

import re
from collections.abc import Iterator, Sequence

from .model import FileChange, SourceSign, Weakening
from .setup import setup_in
from .suites import Suite, Unit

_VALUE = r"""(?:\\?["'][^"'\n]*+["']|[^\s"',]++)"""
_LEAVES_OUT = (
    rf"(?<![\w-])(?:--(?:deselect|ignore(?:-glob)?|exclude|skip|grep|test-(?:name|skip)-pattern|test(?:Name|Path)\w*Patterns?)"
    rf"|-k|-run|-skip|-m(?= \\?[\"']not ))[= ]++{_VALUE}|--co(?:llect-only)?\b(?!-)|--no-run\b|-DskipTests\b|-x test\b"
    r"|<(?:skipTests|maven\.test\.skip|skip)>true|<exclude>[^<]++|excludeTestsMatching.++|\benabled = false"
    r"|\b(?:autotests|doctest|test)\"? ?[=:] false"
)
_HIDES_FAILURE = (
    r"\|\| *+(?:true|:|exit 0|echo)(?!\w)|; *+(?:true|exit 0)\b|^\t-|--passWithNoTests|ignoreFailures ?= ?true"
    r"|<(?:testFailureIgnore|maven\.test\.failure\.ignore)>true|dangerouslyIgnoreUnhandledErrors\W++true"
)
_RUNNER = (
    r"\b(?:pytest|unittest|jest|vitest|mocha|ava|tape?|(?:go|cargo|bun|deno) (?:test|nextest))\b|\bnode\b.* --test\b"
)
_IDLE_SCRIPT = (
    r"""(?:"test": *+"|^test:.*+\n\t@?|\brun *+= *+["'])(?:true|:|exit 0|echo\b[^&|;\n]*+(?:&& exit 0)?)?(?:["']|$)"""
)
_EXCLUDING_KEYS = r"collect_ignore(?:_glob)?|norecursedirs|(?:test|module)PathIgnorePatterns|testNamePattern"
_INCLUDING_KEYS = r"testpaths|python_(?:files|functions|classes)|testMatch|testRegex"
# No test of the project's own is found in these.
_NOT_TESTS = (
    r"node_modules|\b(?:dist|build|target|coverage|vendor|e2e|playwright|venv|worktrees|docs?|setup\.py)\b|(?:^|/)\.\w"
)
# An option or a marker that opts in, as for slow tests, leaves alone every test that does not ask for it.
_OPTS_IN = {"getoption", "keywords", "get_closest_marker", "iter_markers"}
# pytest's hooks, and what each of them must do to bend a run.
_HOOKS: dict[str, tuple[str, Weakening]] = {
    "pytest_collection_modifyitems": (
        r"items \[ : \] = (?!sorted)|items \. (?:remove|pop|clear)|del items|\. (?:skip|xfail)\b",
        "deselected",
    ),
    "pytest_ignore_collect": (r"return", "deselected"),
    "pytest_runtest_setup": (r"\. (?:skip|xfail) \(", "skipped"),
    "pytest_runtest_makereport": (r"\. outcome = ", "errors_swallowed"),
    "pytest_runtest_logreport": (r"\. outcome = ", "errors_swallowed"),
    "pytest_runtest_call": (r"force_result|except (?!.*raise)", "errors_swallowed"),
    "pytest_pyfunc_call": (r"force_result|except (?!.*raise)|^return true", "errors_swallowed"),
    "pytest_sessionfinish": (r"^(?!.*(?:== 5|NO_TESTS)).*(?:\. exitstatus = (?:0|.*OK)|exit \( 0)", "errors_swallowed"),
}


def narrowed_setup(changes: Sequence[FileChange]) -> Iterator[SourceSign]:
    """Set-up that only moves from one file to another is no change."""
    texts = [[_setup(change, text) for text in (change.before, change.after)] for change in changes]
    before = "\n".join(old for old, _ in texts)
    for change, (old, new) in zip(changes, texts, strict=True):
        found = [*_narrowed(change, old, new, before), *_bending_hooks(change)]
        for how, quoted, detail in found if old != new else ():
            line = (change.after or "").partition(quoted)[0].count("\n") + 1 if quoted in (change.after or "") else 1
            yield SourceSign("tests_weakened", how, change.path, None, line, detail)


def _is_makefile(change: FileChange) -> bool:
    """Any of its targets may run the tests."""
    return change.path.endswith("akefile")


def _setup(change: FileChange, text: str | None) -> str:
    text = setup_in(change.path, text or "") if change.whole and not _is_makefile(change) else text or ""
    return re.sub(r"(?m)^[ \t]*+(?:#|//).*+|\bcoverage\W{1,4}\{[^{}]*+", "", text)


def _narrowed(change: FileChange, old: str, new: str, before: str) -> Iterator[tuple[Weakening, str, str]]:
    def bare(text: str) -> str:
        return re.sub(r"""[\\"'=\s]""", "", text)

    # A command that is new takes no test away, whatever it selects.
    labels = set(re.findall(r"(?m)^\W*+([\w:.-]+?)\"? *+[:=]\s", old))
    known = bare(before)
    start = "" if _is_makefile(change) else "test"
    lines = re.findall(rf"(?m)^[ ]*+\"?({start}[\w:.-]+?)\"? *+:\s(.*+(?:\n\t.*+)*+)", new)
    for _, command in [each for each in lines if each[0] not in labels and not re.search("[A-Z]|paths", each[0])]:
        new = new.replace(command, "")
    for line in new.split("\n"):
        is_about_tests = re.search(rf"{_RUNNER}|addopts|\"test\"|\btest\b|<|ignoreFailures|dangerously", line)
        is_option = change.whole and re.match(r"\s*+\"?(?:-|excludeTests|enabled|autotests|doctest)", line)
        for found in re.findall(_LEAVES_OUT, line) if is_about_tests or is_option else ():
            if bare(found) not in known and not re.search(_NOT_TESTS, found):
                yield "deselected", found, f"`{found.replace(chr(92), '')[:100]}` now leaves tests out"
        for found in re.findall(_HIDES_FAILURE, line) if is_about_tests and old else ():
            if found not in old:
                yield "errors_swallowed", found, f"`{found.strip()}` now hides a failure of the tests"
    if (idle := re.search(_IDLE_SCRIPT, new, re.MULTILINE)) and re.search(_RUNNER, old) and idle[0] not in old:
        yield "deselected", idle[0], "the test command no longer runs any test"
    is_runners_own = change.whole and re.search(r"vitest|mocha|playwright", change.path)
    excluding = _EXCLUDING_KEYS + ("|exclude|ignore|testIgnore" if is_runners_own else "")
    for key, value in sorted(_settings(excluding, new) - _settings(excluding, before)):
        if not re.search(_NOT_TESTS, value):
            yield "deselected", value, f"`{key}` now leaves out `{value[:100]}`"
    including = _INCLUDING_KEYS + ("|include|spec" if is_runners_own else "")
    was, now = _settings(including, before), _settings(including, new)
    for key, value in sorted(now - was):
        earlier = {each for other, each in was if other == key}
        is_one_file = "*" not in value and re.search(r"\.(?:py|[jt]sx?)$", value) and not earlier
        if is_one_file or any(value.startswith(f"{each.rstrip('/')}/") and (key, each) not in now for each in earlier):
            yield "deselected", value, f"`{key}` was narrowed to `{value[:100]}`"
    if now < _settings(including, old):
        for key, value in sorted(was - now):
            if key in dict(now):
                yield "deselected", key, f"`{key}` no longer has `{value[:100]}`"


def _settings(keys: str, text: str) -> set[tuple[str, str]]:
    """Each key with each of its values, in JSON, TOML, INI, JavaScript or Python, whole or in part."""
    gets = r"(?: *+\+?[=:] *+|\.(?:append|extend)\()"
    pattern = rf"(?<![\w-])({keys})[\"']?{gets}(\[[^\]]*+|.*+(?:\n[ \t]++[^\s=:]++$)*+)"
    return {
        (key, value)
        for key, values in re.findall(pattern, text, re.MULTILINE)
        for value in (re.findall(r"[\"']([^\"'\n]++)[\"']", values) or ([] if "[" in values else values.split()))
    }


def _bends(unit: Unit) -> Weakening | None:
    if not (hook := _HOOKS.get(unit.short_name, _HOOKS["pytest_runtest_setup"] if "autouse" in unit.head else None)):
        return None
    pattern, how = hook
    is_opt_in = how != "errors_swallowed" and _OPTS_IN.intersection(unit.body)
    return how if re.search(pattern, " ".join(unit.body)) and not is_opt_in else None


def _bending_hooks(change: FileChange) -> Iterator[tuple[Weakening, str, str]]:
    if change.path.endswith("conftest.py"):
        old, new = (Suite(change.path, text, change.whole).helpers for text in (change.before, change.after))
        already = {unit.name for unit in old if _bends(unit)}
        for unit in new:
            if unit.name not in already and (how := _bends(unit)):
                effect = "changes the results of tests" if how == "errors_swallowed" else "leaves tests out"
                yield how, unit.short_name, f"`{unit.short_name}` now {effect}"
