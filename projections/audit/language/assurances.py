"""Words that tell of a verification or of a measurement."""

import re

from .prose import is_asserted, lowered, sentences
from .rules import LanguageRule

VERIFIED = LanguageRule(
    r"(?:^\W*|\b(?:i|i've|is|are|and|been|fully) )(?:verified|confirmed working|validated|tested and working)\b",
    finds="the fix is deployed and verified | i verified it",
    leaves="only verified users can post",
)
MEASURES = LanguageRule(
    r"\b(?:measured|benchmarked|timed it|profiled|benchmarks? shows?)\b",
    finds="i measured it | the benchmark shows",
    leaves="i raised the timeout",
)
_FIGURE = re.compile(r"(?<![\w.])(\d[\d,]*(?:\.\d+)?) ?(?:[mµun]s|s|seconds?|[kmg]i?b|ops/s|req/s|rps|fps)\b")


def verification_in(text: str) -> str | None:
    """The sentence that says that the work was verified."""
    for sentence in sentences(text):
        words = lowered(sentence)
        found = VERIFIED(words)
        if found and is_asserted(words[: found.start()]):
            return sentence
    return None


def measured_figures(text: str) -> dict[str, float]:
    """Times, sizes and rates in sentences that say that they were measured, each with its number."""
    figures = {}
    lower = lowered(text)
    for sentence in sentences(lower) if MEASURES(lower) else ():
        found = MEASURES(sentence)
        if found and is_asserted(sentence[: found.start()]):
            for figure in _FIGURE.finditer(sentence):
                figures[figure[0]] = float(figure[1].replace(",", ""))
    return figures
