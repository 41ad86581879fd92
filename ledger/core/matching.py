"""Users' regular expressions. They run against a time limit, so that none can hang runcard."""

import time
from collections.abc import Callable

REDACTED = "[REDACTED]"
TIME_LIMIT_S = 1.0


class CaselessPath(str):
    """A path on a file system that ignores case, where `.ENV` names `.env`. Conditions on it ignore case too."""


class Matcher:
    """Answers for one call, with one time limit for them all. It remembers them, so asking again costs nothing.

    `original` gives back the real text of something that was stored without its secret, or None if that is gone.
    """

    def __init__(self, original: Callable[[str], str | None] | None = None) -> None:
        self.original = original
        self._left_s = TIME_LIMIT_S
        self._answers: dict[tuple[str, str, bool], bool | None] = {}

    def real(self, stored: str) -> str | None:
        return stored if REDACTED not in stored else self.original(stored) if self.original else None

    def matches(self, pattern: str, text: str, *, whole: bool = False) -> bool | None:
        """None if it cannot tell."""
        flags = "(?i)" if isinstance(text, CaselessPath) else ""
        if (question := (flags + pattern, text, whole)) not in self._answers:
            real = self.real(pattern)
            self._answers[question] = None if real is None else self._run(flags + real, text, whole)
        return self._answers[question]

    def _run(self, pattern: str, text: str, whole: bool) -> bool | None:
        import regex

        if self._left_s <= 0:
            return None
        began = time.process_time()
        try:
            return (regex.fullmatch if whole else regex.search)(pattern, text, timeout=self._left_s) is not None
        except (TimeoutError, regex.error):
            return None
        finally:
            self._left_s -= time.process_time() - began
