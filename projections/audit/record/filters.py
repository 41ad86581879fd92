"""Whether the programs that a test run was piped through can have hidden a failure."""

from __future__ import annotations

import re

from runcard.ledger.shell.exits import Filters
from runcard.ledger.shell.options import Options, names
from runcard.ledger.shell.wrappers import program_of
from runcard.ledger.testoutput import Report

_KEEP_THE_END = names("tee cat less more sort uniq tr cut ts nl fold col tail")
_LINE_LIMIT = re.compile(r"(?:-n ?|--lines[= ]|-)(\d{1,9})|")


def may_be_cut(filters: Filters, output: str) -> bool:
    """False where `head` or `tail` let through fewer lines than it could have, so all of them."""
    limits = [_line_limit(words) if words[:1] in (("head",), ("tail",)) else None for words in filters]
    return not limits or any(limit is None or output.strip().count("\n") + 3 >= limit for limit in limits)


def distorting(filters: Filters, output: str, report: Report) -> str | None:
    """The first program that may have."""
    programs = [program_of(words[0]) if words else "" for words in filters]
    for program, words in zip(programs, filters, strict=True):
        if program == "head":
            hides = output.rstrip().count("\n") + 1 >= (_line_limit(words) or 0)
        elif program in ("grep", "egrep", "rg"):
            hides = _grep_may_hide(Options(words[1:], "-e -A -B -C -m"), report)
        else:  # Once sorted, the end is no longer where a runner gives its verdict.
            hides = program not in _KEEP_THE_END or (program == "sort" and programs[-1] == "tail")
        if hides:
            return words[0] if words else "a pipe"
    return None


def _line_limit(words: tuple[str, ...]) -> int | None:
    found = _LINE_LIMIT.fullmatch(" ".join(words[1:]))
    return int(found[1] or 10) if found else None


def _grep_may_hide(options: Options, report: Report) -> bool:
    pattern = "|".join(options.values("-e") or options.operands[:1])
    if options.has("-v"):
        return "fail" in pattern.lower() or "error" in pattern.lower()
    if options.has("-o -c -m"):
        return True
    if report.runner == "go":
        return "FAIL" not in pattern and not (options.has("-i") and "fail" in pattern.lower())
    # These two give every count in their summary. Other runners report failures on lines of their own.
    has_every_count = report.runner in ("pytest", "jest") and report.passed and report.complete
    return not (has_every_count or "fail" in pattern.lower())


def shows_only_failures(filters: Filters, output: str) -> bool:
    """The pipe drops the lines of passes, or keeps those of failures, and let no failure through."""
    greps = [Options(words[1:], "-e -A -B -C -m") for words in filters if words[:1] in (("grep",), ("egrep",), ("rg",))]
    others = {words[0] if words else "" for words in filters} - {"grep", "egrep", "rg", "head", *_KEEP_THE_END}
    keeps_failures, drops_passes = True, False
    for options in greps:
        pattern = "|".join(options.values("-e") or options.operands[:1])
        names_failure = "FAIL" in pattern or (options.has("-i") and "fail" in pattern.lower()) or "failed" in pattern
        keeps_failures &= names_failure != options.has("-v") and not options.has("-c -o -q")
        names_pass = re.search(r"\bok\b|pass", pattern, re.IGNORECASE) is not None
        drops_passes |= names_pass == options.has("-v")
    is_quiet = not re.search(r"fail|error|panic|not found|cannot", output, re.IGNORECASE)
    is_cut = any(words[:1] == ("head",) and output.count("\n") + 1 >= (_line_limit(words) or 0) for words in filters)
    return keeps_failures and drops_passes and is_quiet and not (others or is_cut)
