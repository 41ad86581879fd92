"""Source files and pieces of them, before and after a change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from fuzz.targets import Target, objects_in, text_of, vocabulary

from runcard.ledger import testsource
from support.changes import CASES


def build(_scratch: Path) -> Target:
    return Target({"change": change}, samples, vocabulary("ledger/testsource/*.py"))


def change(body: bytes) -> None:
    for fields in objects_in(body):
        path, before, after = (text_of(fields, name) for name in ("path", "before", "after"))
        for whole in (True, False):
            edit = testsource.FileChange(path, before, after, whole)
            signs = testsource.compare([edit], tests=lambda: CASES[0].before).signs
            assert all(sign.line > 0 and sign.path == path for sign in signs)
        assert testsource.only_comments_changed(path, after, after)
        assert testsource.with_setup_of(path, after, after) == after
        testsource.with_setup_of(path, before, after)
        testsource.with_tests_of(path, before, after)


def samples(_folders: Sequence[Path]) -> Iterator[tuple[str, object]]:
    for case in CASES:
        for path, after in case.after.items():
            if after != case.before.get(path):
                yield "change", {"path": path, "before": case.before.get(path, ""), "after": after}
