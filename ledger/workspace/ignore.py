"""Git's ignore rules, as they apply in one folder."""

from __future__ import annotations

from hashlib import sha256

from ..base.system import slashed
from ..core.wildcards import PatternList


def effective(text: bytes) -> bytes:
    """The lines that ignore something. Without comments, the file that `git init` writes is empty."""
    lines = (line.removesuffix(b"\r") for line in text.removeprefix(b"\xef\xbb\xbf").split(b"\n"))
    return b"".join(line + b"\n" for line in lines if line.strip(b" ") and not line.startswith(b"#"))


class Rules:
    """One ignore file on top of those that it overrides. `base` is the absolute folder that it speaks of."""

    def __init__(
        self, base: bytes = b"", text: bytes = b"", below: Rules | None = None, *, ignores_case: bool = False
    ) -> None:
        self._skip = len(slashed(base).rstrip(b"/")) + 1
        self._ignores_case = ignores_case
        lines = text.decode("latin-1").split("\n")[:-1]  # Git compares bytes, not characters.
        self._patterns = PatternList(lines, ignores_case=ignores_case)
        self._below = below
        earlier = b"i" if ignores_case else b""
        if below:
            earlier = below.digest
        self.digest: bytes = sha256(earlier + base + b"\0" + text).digest()[:12]

    def under(self, base: bytes, text: bytes) -> Rules:
        """These rules, overridden by the ignore file that the folder `base` has."""
        lines = effective(text)
        if not lines:
            return self
        return Rules(base, lines, self, ignores_case=self._ignores_case)

    def ignores(self, path: bytes, is_folder: bool) -> bool:
        if self._below is None:
            return False
        found = self._patterns.last_match(slashed(path[self._skip :]).decode("latin-1"), is_folder)
        if found is None:
            return self._below.ignores(path, is_folder)
        _, is_ignored = found
        return is_ignored
