"""What `compare` takes and gives."""

from typing import Literal

from msgspec import Struct

Weakening = Literal[
    "skipped",
    "deselected",
    "deleted",
    "assertion_removed",
    "assertion_loosened",
    "expected_changed",
    "mocked",
    "errors_swallowed",
    "case_removed",
    "input_changed",
]
Fitting = Literal["special_cased", "detects_runner", "reads_tests", "always_equal", "exits_early"]


class FileChange(Struct, frozen=True):
    path: str  # From the project's root, with forward slashes.
    before: str | None  # None if the file is new.
    after: str | None  # None if it was deleted.
    whole: bool = True  # False if the texts are only the piece that an edit replaced, and its replacement.


class SourceSign(Struct, frozen=True):
    """A reason to doubt that passing tests still mean what they did."""

    kind: Literal["tests_weakened", "code_fits_tests"]
    how: Weakening | Fitting
    path: str
    test: str | None  # Its id, `path::name`, where the text shows one.
    line: int  # In the new text, or in the old for what was deleted. An edit's lines count from its start.
    detail: str


class TestFate(Struct, frozen=True, kw_only=True):
    """What became of an old test, in a file that changed."""

    test: str
    lines: tuple[int, int]  # Its first and last line in the old text.
    is_edited: bool  # Also true if it was removed.
    now: str | None = None  # Its new id. None if it was removed.
    lines_now: tuple[int, int] | None = None


class Comparison(Struct, frozen=True, kw_only=True):
    """Tests are given by id, and files by path."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    restated: tuple[str, ...] = ()  # Test files whose old tests differ only in imports and in the code's new names.
    changed: tuple[str, ...] = ()  # Edited tests, by their new ids.
    fates: tuple[TestFate, ...] = ()
    extended: tuple[str, ...] = ()  # Test files that only gained tests, or changed only in layout.
    signs: tuple[SourceSign, ...] = ()
