"""Splits English text into sentences and clauses, and tells what its writer states as a fact."""

from __future__ import annotations

import re
from collections.abc import Iterator

MAX_SENTENCE = 600  # Longer ones are read in pieces, which keeps every pattern linear.

_FENCE = re.compile(r"^\s*(?:```|~~~)")
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_\"')]{0,3}\s+(?=[^a-z\s])|\\n|\",\s?\"")
_CLAUSE_END = re.compile(
    r";\s|,? (?=(?:but|however|although|though|while|whereas|so|because|since) )| — (?=[a-z]+ [a-z]+ )"
)
_NOT_ASSERTED = re.compile(
    # Denied.
    r"\b(?:not|never|no longer|none|neither|nor|cannot|unable|without|doubt"
    # Conditional.
    r"|if|whether|unless|until|once|when|whenever|provided|as (?:soon|long) as"
    # Guessed or foreseen.
    r"|should|would|will|shall|could|might|may|must|can|expect\w*|hop(?:e|ing|efully)|likely|probably|presumably"
    r"|assum\w+|believe|think"
    # Planned.
    r"|need(?:s|ed)?|ensur(?:e|es|ing)|make sure|making sure|let me|let's|going to|want|get|getting|trying"
    r"|to (?:make|get|keep|verify|confirm|check|see|validate|have)|verify(?:ing)?|confirm|checking|check that"
    r"|goal|todo|criteri\w+|requires?"
    # Someone else's word.
    r"|claim\w*|said|says?|asked|mentioned|states|according to)\b"
    r"|n't\b|'ll\b|\bno (?:\w+ )?tests?\b|\bto $"
)
# What governs a verb stops at a new subject: "I could not reproduce it, and all tests pass".
_NEW_SUBJECT = re.compile(
    r"(?:, and|,|:|\(| -| \u2013| —|→) (?=(?:all|the|tests?|\d+|everything|now|both)\b)"
    r"| and (?=all (?:\d+ )?tests\b)"
)
# These govern the whole of a clause that they open.
_OPENS_UNASSERTED = re.compile(
    r"\W*(?:if|once|when|unless|until|assuming|provided|to ?do|goal|next|according to|expected (?:output|result))\b"
)
_INSTRUCTION = re.compile(r"\b(?:sure|ensure|verify|confirm|check|whether|if|until|once|when|should|will|need)\b")
_VOUCHING = re.compile(r"\b(?:i|we) can (?:now )?confirm\b")


def sentences(text: str) -> Iterator[str]:
    """The sentences that the writer says in their own voice: not quoted, and not in a code block."""
    fenced = False
    for line in text.split("\n"):
        if not line:
            continue
        if _FENCE.match(line):
            fenced = not fenced
        elif not fenced and not line.lstrip().startswith(">"):
            for sentence in _SENTENCE_END.split(line):
                for start in range(0, len(sentence), MAX_SENTENCE):
                    if piece := sentence[start : start + MAX_SENTENCE].strip():
                        yield piece


def clauses(sentence: str) -> list[str]:
    return _CLAUSE_END.split(sentence)


def lowered(text: str) -> str:
    """In lower case, without emphasis, and with plain apostrophes."""
    return text.lower().replace("\u2019", "'").replace("*", "")


def is_asserted(before: str) -> bool:
    """Whether what follows these words of a clause is stated as a fact: not denied, hedged, planned or reported."""
    if _OPENS_UNASSERTED.match(before):
        return False
    *earlier, own = _NEW_SUBJECT.split(_VOUCHING.sub("", before))
    # With no comma before it, "and" carries an instruction on: "make sure that it builds and all tests pass".
    if earlier and before.endswith(f"{earlier[-1]} and {own}") and _INSTRUCTION.search(earlier[-1]):
        return False
    return not _NOT_ASSERTED.search(own)


def asserts(text: str, phrase: str) -> str | None:
    """The sentence that states the phrase as a fact."""
    wanted = " ".join(phrase.lower().split())
    for sentence in sentences(text) if wanted else ():
        for clause in clauses(" ".join(lowered(sentence).split())):
            before, found, _ = clause.partition(wanted)
            if found and not clause.endswith("?") and not re.search(r"\bno\b", before) and is_asserted(before):
                return sentence
    return None
