"""Rule out most formats, and most texts altogether, by searching for literals."""

from __future__ import annotations

from collections.abc import Sequence

from .marks import Format

# One search for a stem that is absent saves the searches for every literal that holds it.
_STEMS = ("FAIL", "PASS", "ERROR", " passed", " fail", "Test", " tests", "test", "pass", " in ", "ok", "[")
# A literal with no stem goes under its rarest character, which is quicker still to look for.
_RAREST_FIRST = "⎯─✖\u2139%!#|\t*={\"':(,OERFNDTSPB"


class Prefilter:
    def __init__(self, formats: Sequence[Format]) -> None:
        self._formats = formats
        self._by_stem: dict[str, list[tuple[str, int]]] = {}
        self._by_runner: dict[str | None, set[int]] = {}
        for index, form in enumerate(formats):
            for literal in form.literals:
                stem = next((stem for stem in (*_STEMS, *_RAREST_FIRST) if stem in literal), literal)
                self._by_stem.setdefault(stem, []).append((literal, index))
            for runner in form.runners:
                self._by_runner.setdefault(runner, set()).add(index)

    def candidates(self, text: str, runner: str | None) -> list[Format]:
        found = set(self._by_runner.get(runner, ()))
        for stem in filter(text.__contains__, self._by_stem):
            for literal, index in self._by_stem[stem]:
                if index not in found and literal in text:
                    found.add(index)
        return [self._formats[index] for index in sorted(found)]
