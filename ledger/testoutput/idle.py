"""Output of a task runner that exits 0 although it ran nothing. Checks and the audit both ask here."""

import re

from .terminal import without_escapes

_REPLAYED = (
    r"cache hit(?: \(outputs already on disk\))?, (?:replaying|suppressing) (?:logs|output)"
    r"|^ *Cached: +[1-9]\d* cached, \d+ total|Nx read the output from the cache"
    r"|^> nx run \S+.* \[(?:local cache|remote cache|existing outputs match the cache)"
)
_NO_TASKS = r"^ *Tasks: +0 successful, 0 total|^\W*NX +No tasks were run|^No projects matched the filters"
_HOOK = r"(?m)^\S.*?\.{3,}+(?:\([\w ]++\))?(Passed|Failed|Skipped) *$"
_END = 200_000


def is_replay(output: str) -> bool:
    """Some of it is an earlier run's log, from a cache."""
    if "ache" not in output:
        return False
    return re.search(_REPLAYED, without_escapes(output[-_END:]), re.MULTILINE) is not None


def ran_nothing(output: str) -> str | None:
    """Says so in words, if it shows that."""
    end = without_escapes(output[-_END:])
    if re.search(_NO_TASKS, end, re.MULTILINE):
        return "no task ran"
    if "Skipped" in end and set(re.findall(_HOOK, end)) == {"Skipped"}:
        return "every hook was skipped"
    return None
