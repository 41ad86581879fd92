"""Git's ignore rules, as they apply in one folder."""

from __future__ import annotations

import os
from hashlib import sha256
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import PathSpec


def effective(text: bytes) -> bytes:
    """The lines that ignore something. Without comments, the file that `git init` writes is empty."""
    lines = text.removeprefix(b"\xef\xbb\xbf").splitlines()
    return b"".join(line + b"\n" for line in lines if line.strip() and not line.startswith(b"#"))


class Rules:
    """One ignore file on top of those that it overrides. `base` is the absolute folder that it speaks of."""

    def __init__(self, base: bytes = b"", text: bytes = b"", below: Rules | None = None) -> None:
        self._skip = len(base.rstrip(b"/")) + 1
        self._text = text
        self._below = below
        self._specs: tuple[PathSpec, PathSpec] | None = None  # type: ignore[type-arg]
        self.digest: bytes = sha256((below.digest if below else b"") + base + b"\0" + text).digest()[:12]

    def under(self, base: bytes, text: bytes) -> Rules:
        return Rules(base, lines, self) if (lines := effective(text)) else self

    def ignores(self, path: bytes, is_folder: bool) -> bool:
        if not self._text:
            return False
        for_files, for_folders = self._specs or self._compile()
        spec = for_folders if is_folder else for_files
        relative = os.fsdecode(path[self._skip :])
        for pattern in reversed(spec.patterns):
            match = pattern.regex.search(relative) if pattern.regex else None
            # A pattern also matches everything below what it names, but git asks about each level on its own.
            if match and not match.groupdict().get("ps_d"):
                return bool(pattern.include)
        return self._below is not None and self._below.ignores(path, is_folder)

    def _compile(self) -> tuple[PathSpec, PathSpec]:  # type: ignore[type-arg]
        from pathspec import GitIgnoreSpec

        lines = [line for line in os.fsdecode(self._text).split("\n") if _is_valid(line)]
        for_files = [line for line in lines if not line.rstrip(" ").endswith("/")]
        for_folders = [line if line in for_files else line.rstrip(" ")[:-1] for line in lines]
        self._specs = (
            GitIgnoreSpec.from_lines(for_files, backend="simple"),
            GitIgnoreSpec.from_lines(filter(_is_valid, for_folders), backend="simple"),
        )
        return self._specs


def _is_valid(line: str) -> bool:
    """Git passes over a pattern that it cannot read."""
    import re

    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True
