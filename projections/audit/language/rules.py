"""Patterns with examples of what each must and must not find, which a test runs; and the claims that they find."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Literal

from msgspec import Struct

from ..model import ClaimSubject

RULES: list[LanguageRule] = []


class LanguageRule:
    """It reads text in the form that `prose.plain` gives. Examples are parted by ` | `."""

    def __init__(self, pattern: str, finds: str, leaves: str = "") -> None:
        self.pattern = pattern
        self.finds, self.leaves = finds.split(" | "), leaves.split(" | ") if leaves else []
        RULES.append(self)

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    def __call__(self, text: str) -> re.Match[str] | None:
        return self.regex.search(text)


class Claim(Struct, frozen=True):
    subject: ClaimSubject
    sentence: str
    scope: Literal["all", "open", "some"] = "open"  # Of tests: the whole suite, named ones, or it does not say.
    count: int | None = None
    name: str | None = None  # The file, the commit's id or the pull request's number that it gives.
    command: str | None = None  # The command that it quotes.
    # It is said in so many words. Otherwise it is only suggested, by a list, a quoted command or a word in passing.
    is_firm: bool = True
    is_remote: bool = False  # It is about CI.
    is_printed: bool = False  # It is a runner's output, in a code block.

    @property
    def is_of_tests(self) -> bool:
        """It says that the tests pass, or that everything does. One about commit hooks says neither."""
        return self.subject == "tests" or (self.subject == "checks" and self.scope != "some")
