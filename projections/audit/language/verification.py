"""Commands that are listed as verification. That says that they passed, whatever words surround them."""

import re
from collections.abc import Iterator

from .prose import DENIED, SUPPOSED, lowered, plain, quoted_checks
from .rules import Claim, LanguageRule
from .telling import NONE_OF_IT, TROUBLE

CLUE = re.compile(r"verif|validat|test(?:ed|ing|s)|check|confirmed")
INTRODUCES_CHECKS = LanguageRule(
    r"^\W*(?:verifi(?:cation|ed)|validat(?:ion|ed)|tested|testing|tests(?: run)?|checks(?: run)?)(?: \w+)?\W*(?::|$)"
    r"|(?<!be )\b(?:verified|validated|tested|checked|confirmed)(?: \w+){0,2} (?:with|by|via|using)\b",
    finds="verification: testcommand | ## validation | i verified it with testcommand | tests run:",
    leaves="verification is hard | it can be verified with testcommand",
)
FOR_THE_READER = LanguageRule(
    r"^\W*(?:\[ \]|run|re-?run|try|use)\b|: (?:run|try)\b|\[ \]|\bto verify\b|\b(?:skipped|pending)\b",
    finds="- run testcommand | verification: run testcommand | - [ ] testcommand",
    leaves="- testcommand",
)


def listed_checks(sentence: str, heading: str | None) -> Iterator[Claim]:
    """`heading` introduces the list, if the sentence is an item of one."""
    if not INTRODUCES_CHECKS(lowered(sentence)) and not (heading and INTRODUCES_CHECKS(lowered(heading))):
        return
    words = NONE_OF_IT.regex.sub("", plain(sentence))
    if FOR_THE_READER(words) or TROUBLE(words) or DENIED(words) or SUPPOSED(words):
        return
    for subject, command in quoted_checks(sentence):
        yield Claim(subject, sentence, "some", command=command, is_firm=False)
