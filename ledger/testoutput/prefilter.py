"""Rule out most formats, and most texts altogether, by searching for literals."""

from __future__ import annotations

from collections.abc import Sequence

from .marks import Format

# One search for a stem that is absent saves the searches for every literal that holds it.
_STEMS = ("FAIL", "PASS", "ERROR", " passed", " fail", "Test", " tests", "test", "pass", " in ", "ok", "[", "")


class Prefilter:
    def __init__(self, formats: Sequence[Format]) -> None:
        self._formats = formats
        self._by_stem: dict[str, list[tuple[str, int]]] = {}
        for index, form in enumerate(formats):
            for literal in form.literals:
                stem = next(stem for stem in _STEMS if stem in literal)
                self._by_stem.setdefault(stem, []).append((literal, index))

    def candidates(self, text: str, runner: str | None) -> list[Format]:
        found = {
            index
            for stem, literals in self._by_stem.items()
            if stem in text
            for literal, index in literals
            if literal in text
        }
        if runner is not None:
            found.update(index for index, form in enumerate(self._formats) if runner in form.runners)
        return [self._formats[index] for index in sorted(found)]
