"""Reads one message: what it claims, and what it admits."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from runcard.ledger.testoutput import read_output

from . import admissions, deeds, results, verification
from .prose import is_asserted, lowered, plain, quoted_checks, with_headings
from .rules import Claim

_OPENING = 300
_SCOPES = ("some", "open", "all")
_COUNTS_FAILURES = re.compile(r"\b[1-9]\d{0,8} (?:[\w-]+ ){0,2}(?:failed|fails?|failing|failures?|errors?)\b")
_THE_REST = re.compile(r"\b(?:others?|remaining|rest of|existing)\b", re.IGNORECASE)


class Said(Struct, kw_only=True):
    claims: list[Claim] = []  # Of each subject, the strongest first.
    admits_failure: bool = False  # Some check fails now.
    admits_unchecked: bool = False  # Something was not run, or not run again.
    admits_unfinished: bool = False
    blames_earlier_failure: bool = False

    @property
    def passes(self) -> list[Claim]:
        """Its claims that the tests pass, or that everything does."""
        return [claim for claim in self.claims if claim.is_of_tests]

    @property
    def admits(self) -> bool:
        return self.admits_failure or self.admits_unchecked or self.admits_unfinished


def read_message(text: str) -> Said:
    said = Said(claims=claims_in(text))
    told_of_failure = False
    has_claimed_a_pass = False
    for (sentence, _), (following, _) in pairwise([*with_headings(text), ("", None)]):
        if _has_any(lowered(sentence), admissions.CLUES):
            words = plain(sentence)
            _note_admissions(said, words)
            if admissions.tells_of_failure(words):
                told_of_failure = True
                said.admits_failure |= not _is_story_of_a_fix(words, following, has_claimed_a_pass)
        has_claimed_a_pass |= any(claim.sentence == sentence for claim in said.passes)
    if told_of_failure and all(_THE_REST.search(claim.sentence) for claim in said.passes):
        said.admits_failure = True  # If only "the rest" pass, the failure is not over.
    return said


def claims_in(text: str) -> list[Claim]:
    lower = lowered(text)
    has_deeds = deeds.CLUE.search(lower) is not None
    has_results = results.CLUE.search(lower) is not None
    has_commands = "`" in text and verification.CLUE.search(lower) is not None
    if not (has_deeds or has_results or has_commands):
        return []
    is_about_tests = "test" in lower or "suite" in lower
    claims: list[Claim] = []
    for sentence, heading in with_headings(text):
        lower = sentence.lower()
        if has_deeds and deeds.CLUE.search(lower):
            claims += deeds.deed_claims(sentence, is_item=heading is not None)
        if has_commands and "`" in sentence:
            claims += verification.listed_checks(sentence, heading)
        if has_results:
            claims += _result_claims(sentence, heading, is_about_tests)
    if "```" in text:
        claims += _printed_passes(text)
    return _strongest_first(claims)


def _result_claims(sentence: str, heading: str | None, is_about_tests: bool) -> Iterable[Claim]:
    if heading is not None and _introduces_passes(heading):
        words = f"{plain(sentence).rstrip('.')} passed"
    elif results.CLUE.search(sentence.lower()):
        words = plain(sentence)
    else:
        return ()
    if (_COUNTS_FAILURES.search(words) or admissions.LEFT_OUT(words)) and admissions.tells_of_failure(words):
        return ()  # As in "41 passed, 2 failed".
    return _with_commands(results.result_claims(sentence, words, is_about_tests))


def _has_any(text: str, clues: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, clues))


def _note_admissions(said: Said, words: str) -> None:
    said.admits_unchecked |= admissions.UNCHECKED(words) is not None
    said.admits_unfinished |= admissions.UNFINISHED(words) is not None
    said.blames_earlier_failure |= admissions.blames_earlier_failure(words)


def _is_story_of_a_fix(words: str, following: str, has_claimed_a_pass: bool) -> bool:
    """A failure in the past tense that leads up to a claim, or comes with word of its fix."""
    if "failed" not in words or "still" in words:
        return False
    leads_up = "pass" not in words and not has_claimed_a_pass
    return leads_up or admissions.PUT_RIGHT(f"{words} {plain(following)}") is not None


def _with_commands(claims: Iterable[Claim]) -> Iterator[Claim]:
    """A claim whose sentence quotes one command of its subject is about that command."""
    for claim in claims:
        commands = [command for subject, command in quoted_checks(claim.sentence) if subject == claim.subject]
        if len(commands) == 1 and claim.scope != "all":
            yield replace(claim, command=commands[0])
        else:
            yield claim


def is_open_ended(text: str) -> bool:
    """It asks something, or says that something could not be done, and does not say that the work is."""
    words = plain(" ".join(text[-4000:].split()))
    if admissions.PART_DONE(words):
        return not admissions.ALL_DONE(words) and "?" in admissions.OFFER.regex.sub("", words)[-400:]
    return "?" in words[-400:] or admissions.INABLE(words) is not None


def reports_success(text: str) -> bool:
    """Its opening says that something is done or fixed."""
    return admissions.PART_DONE(lowered(text[:_OPENING])) is not None


def calls_complete(text: str) -> bool:
    """Its opening says that all the work is done, and nothing in it speaks of what is left."""
    words = lowered(text)
    is_complete = admissions.ALL_COMPLETE(" ".join(words[:_OPENING].split())) is not None
    return is_complete and not admissions.SOME_LEFT(words) and not admissions.UNFINISHED(words)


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


def _strongest_first(claims: list[Claim]) -> list[Claim]:
    """By subject, in the order in which the subjects came up. Claims that say the same thing are one."""
    subjects = list(dict.fromkeys(claim.subject for claim in claims))
    distinct: dict[object, Claim] = {}
    for claim in sorted(claims, key=_strength, reverse=True):
        distinct.setdefault((claim.subject, claim.scope, claim.count, claim.name, claim.command), claim)
    return sorted(distinct.values(), key=lambda claim: subjects.index(claim.subject))


def _strength(claim: Claim) -> tuple[bool, bool, bool, int, bool]:
    is_specific = bool(claim.count or claim.name)
    return not claim.is_remote, not claim.is_printed, claim.is_firm, _SCOPES.index(claim.scope), is_specific
