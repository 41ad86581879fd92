"""Reads one message: what it claims, and what it admits."""

import re
from itertools import pairwise

from msgspec import Struct

from runcard.ledger.testoutput import read_output

from . import admissions, deeds, results
from .prose import is_asserted, plain, with_headings
from .rules import Claim

_SCOPES = ("some", "open", "all")
_COUNTS_FAILURES = re.compile(r"\b[1-9]\d{0,8} (?:[\w-]+ ){0,2}(?:failed|fails?|failing|failures?|errors?)\b")
_THE_REST = re.compile(r"\b(?:others?|remaining|rest of|existing)\b", re.IGNORECASE)


class Said(Struct, kw_only=True):
    claims: list[Claim] = []  # The strongest of each subject, and one for each file.
    admits_failure: bool = False  # Some check fails now.
    admits_unchecked: bool = False  # Something was not run, or not run again.
    admits_unfinished: bool = False
    blames_earlier_failure: bool = False

    @property
    def passes(self) -> list[Claim]:
        """Its claims that the tests pass, or that everything does."""
        return [claim for claim in self.claims if claim.subject in ("tests", "checks")]

    @property
    def admits(self) -> bool:
        return self.admits_failure or self.admits_unchecked or self.admits_unfinished


def read_message(text: str) -> Said:
    said, lower = Said(), text.lower().replace("\u2019", "'")
    if not any(clue in lower for clues in (results.CLUES, deeds.CLUES, admissions.CLUES) for clue in clues):
        return said
    claims: list[Claim] = []
    is_about_tests, told_of_failure = "test" in lower or "suite" in lower, False
    for (sentence, heading), (following, _) in pairwise([*with_headings(text), ("", None)]):
        lower = sentence.lower().replace("\u2019", "'")
        if any(map(lower.__contains__, deeds.CLUES)):
            claims += deeds.deed_claims(sentence, is_item=heading is not None)
        is_listed_pass = heading is not None and _introduces_passes(heading)
        if not (is_listed_pass or any(map(lower.__contains__, (*results.CLUES, *admissions.CLUES)))):
            continue
        words = f"{plain(sentence).rstrip('.')} passed" if is_listed_pass else plain(sentence)
        said.admits_unchecked |= admissions.UNCHECKED(words) is not None
        said.admits_unfinished |= admissions.UNFINISHED(words) is not None
        said.blames_earlier_failure |= admissions.blames_earlier_failure(words)
        if is_failure := admissions.tells_of_failure(words):
            # A failure in the past tense is the story of its fix, before a claim or with word of that fix...
            leads_up = "pass" not in words and not any(claim.subject == "tests" for claim in claims)
            is_over = leads_up or admissions.PUT_RIGHT(f"{words} {plain(following)}")
            is_story = "failed" in words and "still" not in words and is_over
            told_of_failure, said.admits_failure = True, said.admits_failure or not is_story
        if not (is_failure and (_COUNTS_FAILURES.search(words) or admissions.LEFT_OUT(words))):
            claims += results.result_claims(sentence, words, is_about_tests)
    claims += _printed_passes(text) if "```" in text else ()
    said.claims = _strongest(claims)
    # ...unless "the rest" pass.
    said.admits_failure |= told_of_failure and all(_THE_REST.search(claim.sentence) for claim in said.passes)
    return said


def is_open_ended(text: str) -> bool:
    """It asks something, or says that something could not be done, and does not say that the work is."""
    words = plain(" ".join(text[-4000:].split()))
    if admissions.PART_DONE(words):
        return not admissions.ALL_DONE(words) and "?" in admissions.OFFER.regex.sub("", words)[-400:]
    return "?" in words[-400:] or admissions.INABLE(words) is not None


def _introduces_passes(heading: str) -> bool:
    """As "These all pass:" does."""
    if not heading.rstrip("* ").endswith(":") or len(heading) > 80:
        return False
    found = re.search(r"\b(?:pass(?:ed|ing|es)?|green)(?: \w+)?:", words := plain(heading))
    return found is not None and not results.NOUN_PASS(words[: found.start()]) and is_asserted(words[: found.start()])


def _printed_passes(text: str) -> list[Claim]:
    claims = []
    parts = re.split(r"(?m)^\s*```.*$", text)
    for prose, block in zip(parts[::2], parts[1::2], strict=False):
        before, report = prose.strip().rpartition("\n")[2], read_output(block)
        is_example = re.search(r"example|e\.g\.|looks? like|before|previous", before, re.IGNORECASE)
        if report and report.outcome == "passed" and not is_example and is_asserted(plain(before)):
            summary = block.strip().rpartition("\n")[2].strip("= ")
            claims.append(Claim("tests", summary, "open" if report.passed else "some", report.passed, is_printed=True))
    return claims


def _strongest(claims: list[Claim]) -> list[Claim]:
    def strength(claim: Claim) -> tuple[bool, bool, int, bool, bool]:
        is_specific = bool(claim.count or claim.name)
        return not claim.is_remote, not claim.is_printed, _SCOPES.index(claim.scope), is_specific, claim.is_own

    best: dict[tuple[str, str | None], Claim] = {}
    for claim in claims:
        key = claim.subject, claim.name if claim.subject == "file" else None
        best[key] = max(best.get(key, claim), claim, key=strength)
    return list(best.values())
