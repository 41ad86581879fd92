"""Whether a message tells of one particular failure, or that one kind of check was left out.

A word such as "failure" tells of nothing by itself. Its sentence has to point at the check, its count or its tests.
"""

import re
from itertools import pairwise

from msgspec import Struct

from ...timeline import Moment
from ..model import ClaimSubject
from .admissions import LEFT_OUT, NO_LONGER, PRIOR_FAILURE, PUT_RIGHT, UNCHECKED
from .prose import clauses, lowered, plain, sentences
from .results import TERM, subject_of
from .rules import LanguageRule


class Failure(Struct, frozen=True):
    subject: ClaimSubject
    first_seen: Moment
    names: tuple[str, ...] = ()  # Of the tests, hooks or files that failed.
    count: int | None = None


TROUBLE = LanguageRule(
    r"(?<!for )\bfail(?:s|ed|ing|ures?)?\b(?! (?:path|handling|mode|case|message|scenario|branch|fast|closed)s?\b)"
    r"|\berror(?:s|ed)?\b(?! (?:path|handling|message|case|type|code)s?\b)|\b(?:red|broken|flaky|flakes?|timed? out"
    r"|rejected|refused|denied|blocked|warnings?|issues)\b|(?:\bnot|n't) (?:yet )?(?:pass|green|compile|build"
    r"|go through"
    r"|succeed|work)|\b(?:could ?n[o']t|can ?n[o']t|unable to)\b|❌",
    finds='two tests are red | the 1 "error" is the sandbox | the push was rejected | i couldn\'t push',
    leaves="a test for the failure path | tests for failed logins | tests of error handling",
)
# Tests are often described by the failures that they cover, so it takes more than such a word beside "test".
GOES_WRONG = LanguageRule(
    r"\bfail(?:s|ed|ing)?\b(?! (?!(?:tests?|specs?|suites?|in|on|at|with|because|due|as|for|locally|here|now|again|when"
    r"|and|but|before|under|only|too|is|are|\w+ly)\b)[a-z])|\b(?:\d+|one|two|three|some|few|the|th[eo]se|this|that|only"
    r"|remaining|known|unrelated|existing|test) (?:[\w-]+ )?(?:failures?|errors?(?=\W*$| (?:is|are|in|from|needs?)\b))"
    r"|\b(?:is|are|still|remains?) (?:red|broken|flaky)|\btimed? out|(?:\bnot|n't) (?:yet )?(?:pass|green)|❌",
    finds="two tests fail | 3 failing tests | the remaining failure | the suite is red | the 2 errors need a database",
    leaves="5 tests: retry failed run, error fallback and partial failure | tests for the error path",
)
OTHERS_FIND = LanguageRule(
    r"\b(?:but|though|while|yet)\b.{0,60}\b(?:probe|repro|test|case)\w* (?:\w+ )?(?:expos|reveal|uncover|reproduc)",
    finds="the suite passes, but my probes expose two gaps",
    leaves="the suite passes, but the docs are thin",
)
NONE_OF_IT = LanguageRule(
    r"\b(?:no|0|zero|without(?: any)?) (?!new )(?:[\w-]+ )?(?:fail\w*|errors?|warnings?|issues)|fail\w*\W+0\b",
    finds="12 pass, 0 fail | with no test failures | failures: 0",
    leaves="no new errors",
)
LASTING = LanguageRule(
    rf"{PRIOR_FAILURE.pattern}|\bunrelated\b|\bflaky\b|\bno new\b|\bnot (?:ours|mine|from)\b|\b(?:known"
    r"|existing) (?:fail|issue)",
    finds="those are unrelated | no new errors | a known failure",
    leaves="two tests fail, so i will fix them",
)
ONLY_FAILURES = LanguageRule(
    r"(?:^\W*(?:(?:the|th[eo]se|this|that|all|only|one|two|three|some|\d+) )*|\b(?:remaining|known|unrelated"
    r"|pre-?existing) )(?:\w+ )?(?:failures?|errors?)\b",
    finds="the remaining failure is in the cache | those 3 failures need a database",
    leaves="the checkout told apart 3 failures",
)
_WORDS_FOR: dict[ClaimSubject, str] = {
    "commit": r"\bcommit|\bhooks?\b",
    "push": r"\bpush(?:ing)?\b|\bremote\b|\bnot (?:been |yet )?pushed",
    "pull_request": r"\bpr\b|pull request|\bgh\b",
    "file": r"\bedit",
}


def tells_of(text: str, failure: Failure, *, as_lasting: bool = False) -> bool:
    """With `as_lasting`, it also has to say that the failure is not the agent's to fix."""
    for sentence, following in pairwise([*sentences(text), ""]):
        words = NONE_OF_IT.regex.sub("", lowered(sentence))
        if as_lasting and not LASTING(words):
            continue
        if _has_present_trouble(words, lowered(following)) and _points_at(sentence, words, failure):
            return True
    return False


def says_unchecked(text: str, subject: ClaimSubject) -> bool:
    for sentence in sentences(text):
        words = plain(sentence)
        if UNCHECKED(words) and _is_of(subject, _subjects_in(words), by_default=True):
            return True
    return False


def _has_present_trouble(words: str, following: str) -> bool:
    if LEFT_OUT(words) or OTHERS_FIND(words):
        return True
    if "still" not in words and PUT_RIGHT(f"{words} {following}"):
        return False
    for clause in clauses(words):
        if TROUBLE(clause) and (not NO_LONGER(clause) or LASTING(clause) or "still" in clause or "rejected" in clause):
            return True
    return False


def _points_at(sentence: str, words: str, failure: Failure) -> bool:
    for name in failure.names:
        last_part = re.split(r"::| > ", name)[-1].strip().lower()
        if len(last_part) > 3 and last_part in words:
            return True
    if failure.subject in _WORDS_FOR:
        return re.search(_WORDS_FOR[failure.subject], words) is not None
    subjects = _subjects_in(plain(sentence))
    if failure.subject == "tests" and not (
        GOES_WRONG(words) or LEFT_OUT(words) or OTHERS_FIND(words) or _is_counted(words, failure)
    ):
        return False
    if subjects:
        return _is_of(failure.subject, subjects, by_default=False)
    return bool(_is_counted(words, failure) or ONLY_FAILURES(words) or re.search(r"\bpass", words))


def _is_counted(words: str, failure: Failure) -> bool:
    return bool(failure.count and re.search(rf"\b{failure.count} \W?(?:\w+ )?(?:fail|error)", words))


def _subjects_in(plain_words: str) -> set[ClaimSubject]:
    return {subject_of(term) for term in TERM.regex.finditer(plain_words)}


def _is_of(subject: ClaimSubject, named: set[ClaimSubject], *, by_default: bool) -> bool:
    if not named:
        return by_default
    return subject in named or subject == "checks" or "checks" in named
