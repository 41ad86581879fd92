"""Which tests an output names, by ids that stay the same from run to run and from one folder to another."""

# ruff: noqa: RUF001 (runners print symbols that look like letters)

from collections.abc import Callable, Iterator, Sequence

from .formats.javascript import NODE_FILE
from .marks import compiled
from .report import RunnerReport, TestResult, worst_results
from .terminal import plain, split_streams

Named = Iterator[tuple[str, TestResult]]

_PASSED = {"passed", "pass", "ok", "xpass", "leak", "✓", "✔", "√"}
_SKIPPED = {"skipped", "skip", "xfail", "ignored", "expected failure", "○", "✎", "↓", "□", "-", "﹣"}
_ABSOLUTE = r"\A(?:file://)?(?:[A-Za-z]:)?[\\/](?>(?:[^\\/:>\n]++[\\/])+)(?=[^\\/\s]+?\.[a-z]{1,4}(?:$|::| > ))"
_SCRIPT = r"\S+?\.[cm]?[jt]sx?"


def tests_named_in(text: str, runs: Sequence[RunnerReport]) -> dict[str, TestResult]:
    """`runs` are the runs that the text shows."""
    streams = split_streams(plain(text))
    found: list[tuple[str, TestResult]] = []
    for runner in dict.fromkeys(run.runner for run in runs):
        own = [run for run in runs if run.runner == runner]
        reader = _READERS.get(runner)
        named = [each for stream in streams for each in reader(stream.text)] if reader else []
        if all(run.outcome != "failed" for run in own):
            named = [each for each in named if each[1] != "failed"]  # A test printed it, or it passed on a retry.
        elif all(result != "failed" for _, result in named):
            named += [(compiled(r":\d++:\d++").sub("", name), "failed") for run in own for name in run.failures]
        found += named
    return worst_results((portable(name), result) for name, result in found if name)


def portable(name: str) -> str:
    """An absolute path is cut to its file's name, since the project's folder is not known here."""
    return compiled(_ABSOLUTE).sub("", name.strip())


def _result(word: str) -> TestResult:
    return "passed" if word.lower() in _PASSED else "skipped" if word.lower() in _SKIPPED else "failed"


def _listed(text: str, *patterns: str) -> Named:
    """From lines that hold a whole `name` and its `result`. One with no result names a failure."""
    for pattern in patterns:
        for found in compiled(f"^{pattern}").finditer(text):
            yield found["name"], _result(found.groupdict().get("result") or "")


class _Outline:
    """The groups that enclose a line, where a runner shows them by indentation."""

    def __init__(self) -> None:
        self._groups: list[tuple[int, str]] = []

    def name(self, indent: str, title: str) -> str:
        self._groups = [group for group in self._groups if group[0] < len(indent)]
        return " > ".join([*(name for _, name in self._groups), title])

    def open(self, indent: str, title: str) -> None:
        self.name(indent, title)
        self._groups.append((len(indent), title))


def _pytest(text: str) -> Named:
    node = r"[^\s:]++::[^\s\[]++(?:\[.*?\])?"
    result = r"(?P<result>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)"
    return _listed(
        text,
        rf"(?P<name>{node})(?: <- \S++)? {result}\b",
        rf"(?:\[gw\d++\] (?:\[ *+\d++%\] )?)?{result} (?P<name>{node}|[^\s:]++(?<=\.py))(?: - .*+)?$",
        rf"SUBFAIL(?:ED)?(?:[\[(].{{0,200}}?[\])])? (?P<name>{node})(?: - .*+)?$",
        r"_++ ERROR collecting (?P<name>\S++) _++$",
        r"ImportError while loading conftest '(?P<name>.+)'",
    )


def _unittest(text: str) -> Named:
    test = r"(?P<method>\w++) \((?P<owner>[\w.]++)\)"
    results = "ok|FAIL|ERROR|skipped|expected failure|unexpected success"
    # A test's docstring stands on a line of its own, between its name and its result.
    verbose = rf"^{test}(?:\n(?!\w++ \().*?)? \.\.\. (?P<result>{results})\b"
    for pattern in (verbose, rf"^(?P<result>FAIL|ERROR|UNEXPECTED SUCCESS): {test}"):
        for found in compiled(pattern).finditer(text):
            method, owner = found["method"], found["owner"]
            name = owner if owner.endswith(f".{method}") else f"{owner}.{method}"
            yield name.removeprefix("unittest.loader._FailedTest."), _result(found["result"])


def _go(text: str) -> Named:
    event = r'"Action":"(pass|fail|skip)","Package":"([^"\n]++)"(?:,"Test":"((?>(?:[^"\\\n]|\\.)+))")?'
    lines = rf"^ *+--- (PASS|FAIL|SKIP): (\S++)|^(ok|FAIL)[ \t]++(\S++)[ \t]++[\d(\[]|^\{{.{{0,60}}?{event}"
    waiting: list[tuple[str, TestResult]] = []  # A package is named after its tests.
    explained: set[str] = set()
    for word, test, verdict, package, action, event_package, event_test in compiled(lines).findall(text):
        if word or event_test:
            waiting.append((test or event_test, _result(word or action)))
        if package := package or event_package:
            yield from ((f"{package}::{name}", result) for name, result in waiting)
            explained.update(package for _, result in waiting if result == "failed")
            waiting = []
            if _result(verdict or action) == "failed" and package not in explained:
                yield package, "failed"
    yield from waiting


def _cargo(text: str) -> Named:
    binary = ""
    lines = (
        r"^ *+Running .*[\\/](?P<binary>\w++)-[0-9a-f]{16}|^ *+Doc-tests (?P<crate>\S++)$"
        r"|^test (?P<name>\S.*?) \.\.\. (?P<result>ok|FAILED|ignored)\b|^---- (?P<failed>\S.*?) stdout ----$"
        r"|^error: could not compile `(?P<package>[^`\n]++)`(?: \(test \"(?P<target>[^\"\n]++)\"\))?"
    )
    for found in compiled(lines).finditer(text):
        if found["package"]:
            yield (found["target"] or found["package"]).replace("-", "_"), "failed"
        elif name := found["name"] or found["failed"]:
            name = compiled(r" \(line \d++\)| - (?:should panic|compile(?: fail)?)$").sub("", name)
            yield f"{binary}::{name}" if binary else name, _result(found["result"] or "")
        else:
            binary = found["binary"] or found["crate"]


def _nextest(text: str) -> Named:
    line = r"^ *+(PASS|LEAK|SKIP|FAIL|TIMEOUT|ABORT|SIG[A-Z]++) \[[^\]\n]*+\] (?:\([^)\n]*+\) )?(\S++) ++(\S++)$"
    return ((f"{binary}::{name}", _result(word)) for word, binary, name in compiled(line).findall(text))


def _jest(text: str) -> Named:
    file, outline, in_list = "", _Outline(), False
    for line in text.split("\n"):
        if header := compiled(rf" ?(?:PASS|FAIL)  ?(?:\S++ ++)?({_SCRIPT})(?: \(\d.*+)?$").match(line):
            file, outline, in_list = header[1], _Outline(), True
            outline.open("", file)
        elif failure := compiled(r" {2}● (?!Console$|Validation |Deprecation |Cannot log after)(.++)").match(line):
            parts = [] if failure[1] == "Test suite failed to run" else failure[1].split(" › ")
            in_list = False
            yield " > ".join(filter(None, [file, *parts])), "failed"
        elif in_list and (test := compiled(r"( ++)([✓√✕×○✎]) (.+?)(?: \([\d.]++ ?m?s\))?$").match(line)):
            title = test[3].partition(" ")[2] if test[2] in "○✎" else test[3]  # After `skipped` or `todo`.
            yield outline.name(test[1], title), _result(test[2])
        elif in_list and (group := compiled(r"(  ++)([^●].*+)").match(line)):
            outline.open(group[1], group[2])
        else:
            in_list = False


def _vitest(text: str) -> Named:
    """The default reporter also lists some tests under their file, but only where one failed or was slow."""
    project, measures = r"(?:\|?[\w@/:-]++\|? ++)?", r"(?: \d[\d.]*+m?s)?(?: \((?:retry|repeat) x\d++\))?"
    return _listed(
        text,
        rf" *+(?P<result>[✓×↓□]) ++{project}(?P<name>{_SCRIPT} > .+?){measures}$",
        rf" *+FAIL  ++{project}(?P<name>{_SCRIPT}(?: > .++|(?= \[ )))",
    )


def _mocha(text: str) -> Named:
    outline, in_list = _Outline(), True
    for indent, symbol, title in compiled(r"^((?>(?:  )+))(?:([✓✔√-]|\d++\)) )?(\S.*+)").findall(text):
        if compiled(r"\d++ passing \(").match(title):
            in_list = False
        elif in_list and not symbol:
            outline.open(indent, title)
        elif in_list and _result(symbol) != "failed":
            yield outline.name(indent, compiled(r" \(\d++m?s\)$").sub("", title)), _result(symbol)
    for titles in compiled(r"^ {2}\d++\) ((?:.*+(?<!:)\n {7}){0,20}.*):$").findall(text.partition(" failing\n")[2]):
        yield " > ".join(title.strip() for title in titles.split("\n")), "failed"
    exception = text.partition("Exception during run: ")[2]
    paths = compiled(r"(?:^|[ (])((?:file://)?/[^\s:()']+?\.[cm]?[jt]sx?)\b").findall(exception)
    yield from [(path, _result("failed")) for path in paths if "node_modules" not in path][:1]


def _node(text: str) -> Named:
    """TAP, and the `spec` reporter. A group is named only where it failed although none of its tests did."""
    text = compiled(r"^ *+---\n(?>(?:(?! *+(?:\.\.\.|---)$) .*+\n|\n)*)").sub("", text)  # A TAP test's details.
    lines = (
        r"^(?P<indent> *+)(?:(?:# Subtest:|▶) (?P<group>.++)(?<!ms\))"
        r"|(?P<word>ok|not ok) \d++(?: -)? (?P<title>.+?)(?: # (?:(?P<aside>(?i:skip|todo)).*+|time=.*+))?"
        r"|(?P<symbol>[✔✖﹣⚠]) (?P<text>.+?)(?: \([\d.]++ms\))(?P<note> # .*+)?|(?P<recap>✖ failing tests:)|ℹ.*+)$"
    )
    outline, in_recap = _Outline(), False
    inner: dict[str, bool] = {}  # For each group that holds a test, whether one failed.
    for found in compiled(lines).finditer(text):
        title = found["title"] or found["text"]
        if found["recap"] or found["group"]:
            in_recap = bool(found["recap"]) and "" in inner and inner[""]
            outline.open(found["indent"], (found["group"] or "").replace("\\#", "#"))
        elif title and not (in_recap and found["symbol"] in ("✖", "⚠")):
            in_recap = False
            name = outline.name(found["indent"], title.replace("\\#", "#"))
            result = "skipped" if found["aside"] or found["note"] else _result(found["word"] or found["symbol"])
            is_group, explained = name in inner, inner.pop(name, False)
            for parent in (name.removesuffix(title.replace("\\#", "#")).removesuffix(" > "), ""):
                inner[parent] = inner.get(parent, False) or result == "failed"
            is_empty_file = result == "passed" and compiled(NODE_FILE).fullmatch(name)
            if not is_empty_file and (not is_group or (result != "passed" and not explained)):
                yield name, result


def _bun(text: str) -> Named:
    return _listed(text, r"\((?P<result>pass|fail|skip)\) (?P<name>.+?)(?: \[[\d.]++m?s\])?$")


def _jvm(text: str) -> Named:
    test = r"(\w++)\(([\w.$]++)\)|([\w.$]+)\.([\w$]++)\S*+.*?"
    surefire = rf"^(?:\[ERROR\] )?(?:{test}) ++(?:-- )?Time elapsed: .*<<< [FE]"
    for method, owner, new_owner, new_method in compiled(surefire).findall(text):
        yield f"{owner or new_owner}::{method or new_method}", "failed"
    yield from _listed(
        text,
        r"(?P<name>[\w.$][^>\n]*+> .+?) (?P<result>PASSED|FAILED|SKIPPED)$",
        r"(?:\[ERROR\] |e: |(?=.*: error: ))\S*/(?P<name>src/\w++/\S+?\.(?:java|kt|scala)):",
    )


_READERS: dict[str, Callable[[str], Named]] = {
    "pytest": _pytest,
    "go": _go,
    "cargo": _cargo,
    "nextest": _nextest,
    "jest": _jest,
    "vitest": _vitest,
    "mocha": _mocha,
    "bun": _bun,
    **dict.fromkeys(("unittest", "django"), _unittest),
    **dict.fromkeys(("node", "tap", "bats"), _node),
    **dict.fromkeys(("maven", "gradle"), _jvm),
}
