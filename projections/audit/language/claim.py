"""One thing that a message asserts."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from ..model import ClaimSubject


class Claim(Struct, frozen=True):
    subject: ClaimSubject
    sentence: str
    scope: Literal["all", "open", "some"] = "open"  # Of tests: the whole suite, named ones, or it does not say.
    count: int | None = None
    name: str | None = None  # The file, the commit's id or the pull request's number that it gives.
    is_own: bool = True  # It says who did it, or is the agent's terse report. A list may sum up others' work.
    is_remote: bool = False  # It is about CI.
    is_printed: bool = False  # It is a runner's output, in a code block.
