"""A pattern with examples of what it must and must not find. A test runs them all."""

from __future__ import annotations

import re
from functools import cached_property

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
