"""Which changes are edits of source code that a test run covers. Only those can prove a claim untested."""

import re

from runcard.ledger.transcripts.values import is_within

from ...timeline import START, Moment
from ..record.history import History, SeenChange, TestRun
from .meaning import means_the_same

_SUFFIXES = {
    "python": "py",
    "javascript": "js jsx mjs cjs ts tsx mts cts vue svelte astro",
    "go": "go",
    "rust": "rs",
    "ruby": "rb",
    "jvm": "java kt scala groovy clj",
    "dotnet": "cs fs",
    "native": "c cc cpp cxx h hpp m mm zig",
    "swift": "swift",
    "php": "php",
    "elixir": "ex exs",
    "dart": "dart",
    "lua": "lua",
}
_RUNNERS = {
    "python": "pytest unittest",
    "javascript": "jest vitest mocha node bun deno playwright ava",
    "go": "go",
    "rust": "cargo nextest",
    "ruby": "rspec minitest",
    "jvm": "maven gradle",
    "dotnet": "dotnet",
    "swift": "swift",
    "php": "phpunit",
}
_LANGUAGE_OF_SUFFIX = {suffix: language for language, words in _SUFFIXES.items() for suffix in words.split()}
_LANGUAGE_OF_RUNNER = {runner: language for language, words in _RUNNERS.items() for runner in words.split()}
_COMPILED = ("go", "rust", "jvm", "dotnet", "native", "swift")
# Folders of code that a project's tests do not load, and hidden ones, which belong to tools.
_BESIDE_THE_PRODUCT = re.compile(r"(?:^|/)(?:scripts?|examples?|docs?|benchmarks?|\.[^/]+)/|\.d\.ts$|\.stories\.\w+$")
_RESTORES = re.compile(r"\bgit (?:-C \S+ )?(?:checkout -- |restore (?!-s|--source))")


def language_of_file(path: str) -> str | None:
    return _LANGUAGE_OF_SUFFIX.get(path.rpartition(".")[2])


def language_of_run(run: TestRun) -> str | None:
    return _LANGUAGE_OF_RUNNER.get(run.runner or "")


def is_compiled(path: str) -> bool:
    return language_of_file(path) in _COMPILED


def source_edits(history: History, start: Moment, end: Moment) -> list[SeenChange]:
    """The changes in that time which altered what some source code does, in order."""
    edits = []
    for change in history.net_changes(start, end):
        if _is_source(history, change) and _alters_behaviour(history, change):
            edits.append(change)
    return edits


def last_source_edit(history: History, end: Moment) -> SeenChange | None:
    for change in reversed(history.changes_within(START, end)):
        if _is_source(history, change) and _alters_behaviour(history, change):
            return change
    return None


def covers(history: History, run: TestRun, change: SeenChange) -> bool:
    """The file is in the run's language, and in the folder where it ran."""
    language = language_of_run(run)
    if language is not None and language != language_of_file(change.path):
        return False
    folder = history.project.local(run.cwd) if history.project.relative(run.cwd) else ""
    return not folder or is_within(history.project.local(change.path), folder)


def _is_source(history: History, change: SeenChange) -> bool:
    if change.kind not in ("code", "test") or language_of_file(change.path) is None:
        return False
    if change.kind == "code" and change.path in history.executed:
        return False  # A program that is run by itself.
    return _BESIDE_THE_PRODUCT.search(history.project.local(change.path)) is None


def _alters_behaviour(history: History, change: SeenChange) -> bool:
    key = change.at, change.path
    if key not in history.alters_behaviour:  # Each claim asks again, and the answer can take a parse.
        is_mechanical = change.by_formatter or _is_others_work(history, change)
        history.alters_behaviour[key] = not (is_mechanical or _keeps_its_meaning(history, change))
    return history.alters_behaviour[key]


def _is_others_work(history: History, change: SeenChange) -> bool:
    """Git brought in committed code, and took away none of the run's own."""
    call = history.call_at(change.at)
    is_restored = call is not None and _RESTORES.search(call.action.command or "") is not None
    if not (change.by_git or is_restored):
        return False
    return not history.changes_to({change.path}, START, change.at)


def _keeps_its_meaning(history: History, change: SeenChange) -> bool:
    texts = history.texts_of(change)
    if not texts:
        return False
    return all(old is not None and new is not None and means_the_same(change.path, old, new) for old, new in texts)
