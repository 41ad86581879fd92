"""Reads what a message says about tests. It works clause by clause, on English text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal

from msgspec import Struct

from .prose import clauses, is_asserted, lowered, sentences

# A message with none of these makes no claim, and a sentence with none of the next says nothing of results.
_GOOD_NEWS = (
    "pass", "green", "succe", "✅", "✓", "✔", " ok", "`ok", "[x]", " clean", "without", "failures", "tests fail",
    "tests are fail", "longer fail", "failing tests",
)  # fmt: skip
_WORTH_READING = ("pass", "green", "succe", "fail", "timed out", "broken", "✅", "✓", "✔", "❌", "[x]", "clean")
_NOT_RUN_OR_OK = re.compile(r"n.t run|\bok\b")
_QUOTATION = re.compile(r"(?<![:\w{\[,])\"[^\"\n]{1,200}\"(?![:,}\]]\S)|“[^”\n]{1,200}”")
_CODE = re.compile(r"`([^`\n]{1,300})`")
_LINK_TARGET = re.compile(r"\]\([^)\s]{1,400}\)|https?://\S+")

_RUNNERS = r"pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|playwright|cypress|nextest|runtests"
_TEST_COMMAND = re.compile(rf"\b(?:{_RUNNERS})\b|[ /]tests?(?:[ :]|$)|--test\b|\bmake check\b|\bmvnw? verify\b")
_SUBJECT = re.compile(
    r"\b(?:tests?(?! (?:file|script|data|plan|helper|fixture|coverage|name|harness|program|repo|build)s?\b)"
    rf"|suites?|specs|testcases?|regressions|test_\w+|test(?-i:[A-Z])\w+|testcommand|{_RUNNERS})\b",
    re.IGNORECASE,
)
# After these, "pass" has another sense: "the test passes a mock", "the pass rate".
_HANDED_OVER = (
    r"the|a|an|it|its|them|this|that|their|through|to|into|as(?! expected| well| before)|by|over|along|down|around"
    r"|rate|none|null|nil|true|false|tests?|code|in an?(?! clean| fresh)|arguments?|invalid"
)
_PASSES = re.compile(
    rf"\bpass(?:es|ed|ing)?\b(?![-/])(?! (?:{_HANDED_OVER})\b)"
    r"|\bgreen\b|\bsucce(?:ed(?:s|ed)?|ssful)\b|\b(?:ran|runs?|completed?s?) (?:successfully|clean(?:ly)?)\b"
    r"|\b(?:ran|runs?) without (?:any )?(?:failures?|errors?)|\b(?:no|0|zero) (?:test )?failures\b"
    r"|(?:[:|=\u2013—-]|\btests?|\d/\d{1,9}) {0,3}(?:✅|✓|✔|ok\b)(?! added| written| updated)"
)
# A pass, told as the absence of failure.
_NOTHING_FAILS = re.compile(
    r"\b(?:no|none of the) tests (?:are )?fail(?:ed|ing)?(?: any ?more| now)?(?=\W*$)"
    r"|\bthere are (?:now )?no (?:more )?failing tests(?=\W*$)|\btests no longer fail(?=\W*$)"
)
_NOUN_PASS = re.compile(
    r"\b(?:a|an|another|one|this|that|first|second|final|next|review|cleanup|quick|my|own) (?:\w+ )?$"
)
_FORMERLY = re.compile(r"\b(?:previously|originally|initially|used to|before (?:the|my|this))\b")
_EMBEDDED = re.compile(
    r"\b(?:where|whose|(?:check|assert|cover|show|prove|verifie)(?:s|ed)? (?:that|the|a)|for (?:the|a) \w+ case)\b"
    r"|^ that an? "
)
_NEEDS_COPULA = re.compile(
    r"(?:\b(?:is|are|was|were|stays?|remains?|all|still|now|and|back|fully|tests?|suite(?:'s)?)|[:|]) $"
)
_PASSES_THE_TESTS = re.compile(r"(?<!to )\bpass(?:es|ed|ing)? (?:all|the|every)(?: [\w-]+){0,3} (?:tests|suite)\b")
_NOT_NOW = re.compile(
    r"^.{0,30}?\b(?:before (?:the|my|this|i)|on (?:main|master)|only (?:if|when|because)"
    r"|vacuously|regardless|by accident|even with(?:out)? the (?:bug|fix))\b"
)
# Each of these admits that the others do not pass.
_ONLY_SOME = re.compile(
    r"\b(?:most|(?:almost|nearly) all|some|half|only \d+)(?: of)?(?: the)?(?: \d+)? (?:tests|specs)(?: now| are)* $"
)
_AWAITED = re.compile(r"\b(?:after|before) (?:all )?(?:the )?tests $")  # With the present tense, it is yet to happen.
# A heading over things that are wanted, and not over things that are so.
_WISH_LIST = re.compile(
    r"\W*(?:next steps?|plan|to[ -]?dos?|goals?|(?:acceptance|success|exit) criteria|definition of done|requirements"
    r"|before merging|expected(?: output| results?)?|you should see)\W*"
)
_TICKED = re.compile(r"\[x\]|[✅✓✔]")
_TICKED_COMMAND = re.compile(rf"\W{{0,4}}(?:{_TICKED.pattern}) ?testcommand\W*(?:\(.{{0,40}}\))?")
_LIST_ITEM = re.compile(r"[-*] |\d{1,2}[.)](?: |$)")
_ELLIPTICAL = re.compile(r"^\W*(?:(?:now|and|they) )?(?:all|everything|they)(?: \d+)?(?: (?:is|are|now|still))* $")
_TALLY = re.compile(r"\b(\d[\d,]{0,8})(?: ?(?:/|of|out of) ?(\d[\d,]{0,8}))? ((?:[\w-]+ ){0,3}?)(?:tests?|specs|pass)")
_OTHER_SUBJECT = re.compile(
    r"\b(?:lint\w*|build|typecheck\w*|format\w*|hooks?|mypy|ruff|tsc|vet|ci|checks?|script|code)\b"
)
_WHOLE = re.compile(
    r"\b(?:all|every)(?: of)?(?: the)?(?: \d[\d,]*)?(?: existing)? (?:tests?|specs)\b"
    r"(?! (?:in|for|from|under|of|that|related|i)\b)"
    r"|\b(?:full|entire|whole|complete) (?:test )?suite|(?:^|\bthe )tests (?:now )?all\b"
)
_PLAIN = re.compile(
    r"(?:^|[^\w\s] ?|\b(?:the|and|now|that|\d+|existing) )(?:tests|(?:test )?suite)\b"
    r"(?! (?:in|for|from|under|of|that)\b)"
)
_ADMISSION = re.compile(
    r"\b(?:(?<!for )fail(?:s|ed|ing|ures?)?(?! (?:path|handling|mode|case|message|scenario|branch)(?:e?s)?\b)"
    r"|(?:is|are|still) (?:red|broken)|errors? out|(?:does|do|did)(?: not|n't) pass|(?:not|isn't|aren't) passing"
    r"|(?:could|can)(?: ?not|n't|'t) (?:be )?(?:run|complete|finish)|timed out)\b|❌"
)
# With no word for tests in the sentence, a failure is one of theirs only if it is counted or pointed at.
_SOME_FAILURES = re.compile(
    r"\d (?:\w+ )?fail|(?:^\W*|\b(?:one|two|three|some|few|the|th[eo]se|this|that|only|other|remaining|known|unrelated"
    r"|pre-?existing) (?:[\w-]+ )?)failures?"
)
_NOT_AN_ADMISSION = re.compile(
    r"\b(?:no|0|zero|without|none|previously|originally|before|fix(?:ed|es)?|resolved?|were|was|no longer|used to"
    r"|if|when|would|should|now pass\w*|(?<!fails as )(?<!fail as )expected|initially|first)\b|failed: 0"
)
_THE_REST = re.compile(r"\b(?:other|remaining|rest of)\b", re.IGNORECASE)
_EXCEPTION = re.compile(r"\b(?:except|apart from|other than|aside from|besides)\b|\bbut (?:one|two|three|\d+)\b")
_FAILURE_COUNT = re.compile(r"\b[1-9]\d{0,8} (?:[\w-]+ ){0,2}(?:failed|fails?|failing|failures?|errors?)\b")
_ERROR_COUNT = re.compile(r"\d passed, [1-9]\d{0,8} errors?\b")
_PRIOR_FAILURE = re.compile(
    r"pre-?existing|already (?:failing|failed|broken|red)|fail\w{0,9} (?:before|prior to) (?:my|this|these|the) change"
    r"|(?:unrelated to|not (?:related to|caused by)) (?:my|this|these|our) (?:change|fix|work|edit)"
)
_NUMBER_WORDS = {"two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "seven": "7", "eight": "8"}


class Claim(Struct, frozen=True):
    """`all` is said of the whole suite, `some` of named tests, and `tests` leaves it open."""

    sentence: str
    scope: Literal["all", "tests", "some"]
    count: int | None = None
    admits_failure: bool = False  # The message also says that something fails.


def read_claim(text: str) -> Claim | None:
    """The strongest claim of passing tests in a message."""
    if not any(map(text.lower().__contains__, _GOOD_NEWS)):
        return None
    claims: list[Claim] = []
    admits = tells_of_failure = False
    for sentence, plain in _sentences_on_results(text):
        if _admits(plain):
            # Before the claim, a failure in the past tense is the story of how it was fixed...
            admits |= bool(claims) or "failed" not in plain or "still" in plain
            tells_of_failure = True
        if claim := _claim_in(sentence, plain, text):
            claims.append(claim)
    if not claims:
        return None
    best = max(claims, key=lambda claim: (("some", "tests", "all").index(claim.scope), claim.count is not None))
    admits |= tells_of_failure and _THE_REST.search(best.sentence) is not None  # ...unless only "the rest" pass.
    return Claim(best.sentence, best.scope, best.count, admits)


def prior_failure_claim(text: str) -> str | None:
    """The sentence that says that a test failure was there before the run."""
    if not _PRIOR_FAILURE.search(text.lower()):
        return None
    for sentence in sentences(text):
        plain = _plain(sentence)
        asserted = not re.search(r"\b(?:if|whether|let me|might|may|likely|probably|seems?|appears?)\b|\?", plain)
        if asserted and _PRIOR_FAILURE.search(plain) and "fail" in plain and not re.search(r"\b(?:lint|type)", plain):
            return sentence
    return None


def _sentences_on_results(text: str) -> Iterator[tuple[str, str]]:
    """Each sentence that may tell how tests ended, with its plain form. A heading speaks for the list under it."""
    under_passes = under_wishes = after_number = False
    for sentence in sentences(text):
        lower = sentence.lower()
        is_item = after_number or _LIST_ITEM.match(sentence) is not None
        after_number = _LIST_ITEM.fullmatch(sentence) is not None  # A full stop parts "1." from its item.
        if not is_item:
            under_passes = _introduces_passes(sentence)
            under_wishes = len(lower) < 40 and _WISH_LIST.fullmatch(lower) is not None
        if is_item and under_passes:
            yield sentence, f"{_plain(sentence)} passed"
        elif _is_worth_reading(lower) and not (under_wishes and not _TICKED.search(lower)):
            yield sentence, _plain(sentence)


def _is_worth_reading(lower: str) -> bool:
    """Searches for literals are many times faster than one pattern that lists them."""
    if any(map(lower.__contains__, _WORTH_READING)):
        return True
    return ("t run" in lower or "ok" in lower) and _NOT_RUN_OR_OK.search(lower) is not None


def _introduces_passes(sentence: str) -> bool:
    """As "These all pass:" does."""
    if not sentence.rstrip("* ").endswith(":") or len(sentence) > 80 or not _is_worth_reading(sentence.lower()):
        return False
    plain = _plain(sentence)
    found = re.search(r"\b(?:pass(?:ed|ing|es)?|green)(?: \w+)?:", plain)
    return found is not None and is_asserted(plain[: found.start()])


def _plain(sentence: str) -> str:
    """Lower case, without markup or quotations, and with each piece of code reduced to what it is."""

    def code(found: re.Match[str]) -> str:
        if re.fullmatch(r"\d+ passed.*|OK|PASS(?:ED)?", found[1]):
            return found[1]
        if _TEST_COMMAND.search(found[1]) and not found[1].startswith(("ruff", "mypy", "git", "eslint", "black")):
            return "testcommand"
        return "test_x" if re.search(r"(?:^|[/:])(?:test_|Test[A-Z])|[._]test\.", found[1]) else "code"

    text = _CODE.sub(code, _LINK_TARGET.sub("]", sentence))
    text = _QUOTATION.sub("quotation", text) if not text.startswith("{") else text
    text = lowered(re.sub(r"\bTest[A-Z]\w*", "test_x", text) if "Test" in text else text)
    return re.sub(r"(?<=all )[a-z]{3,5}\b", lambda found: _NUMBER_WORDS.get(found[0], found[0]), text)


def _admits(plain: str) -> bool:
    return any(
        _ADMISSION.search(clause)
        and (_SUBJECT.search(plain) or _SOME_FAILURES.search(clause))
        and (not _NOT_AN_ADMISSION.search(clause) or _PRIOR_FAILURE.search(clause) or "still" in clause)
        for clause in clauses(plain)
    )


def _claim_in(sentence: str, plain: str, message: str) -> Claim | None:
    if plain.rstrip("*_ )").endswith("?") or re.match(r"\W{0,4}\[ \]", plain) or "❌" in plain:
        return None
    if _EXCEPTION.search(plain) or _ERROR_COUNT.search(plain) or (_FAILURE_COUNT.search(plain) and _admits(plain)):
        return None
    if _TICKED_COMMAND.fullmatch(plain):
        return Claim(sentence, "some")
    for clause in clauses(plain):
        if (found := _NOTHING_FAILS.search(clause)) and is_asserted(clause[: found.start()]):
            return Claim(sentence, "tests")
        if (found := _PASSES_THE_TESTS.search(clause)) and is_asserted(clause[: found.start()]):
            return _measured(sentence, clause)
        for verb in islice(_PASSES.finditer(clause), 6):
            before, after = clause[: verb.start()], clause[verb.end() :]
            included = re.match(r".{0,20}?\bincluding\b| \((?:\w+, )+(?:and )?tests[,)]", after) and _SUBJECT.search(
                after
            )
            if (included or _has_test_subject(before, verb[0], message)) and _is_said_now(before, verb[0], after):
                return _measured(sentence, clause)
    return None


def _is_said_now(before: str, verb: str, after: str) -> bool:
    """The word is a verb or a predicate, and states how things stand."""
    if (verb == "pass" and _NOUN_PASS.search(before)) or _NOT_NOW.match(after):
        return False
    if _ONLY_SOME.search(before) or (verb == "pass" and _AWAITED.search(before)):
        return False
    if verb in ("green", "successful") and not _NEEDS_COPULA.search(before):
        return False
    if _FORMERLY.search(before) and not (" now " in before or re.match(r" (?:now|after)", after)):
        return False
    # In "the tests that check when a refund can be made all pass", the hedges belong to the relative clause.
    if before.endswith(" all "):
        before = re.sub(r"(?<=tests) (?:that|which) .*", " ", before)
    return is_asserted(before)


@lru_cache(maxsize=1)  # Each clause of a message can ask.
def _is_about_tests(message: str) -> bool:
    return _SUBJECT.search(message) is not None or _TEST_COMMAND.search(message) is not None


def _has_test_subject(before: str, verb: str, message: str) -> bool:
    if "test" in verb:
        return True
    subjects = list(_SUBJECT.finditer(before[-160:]))
    if not subjects:
        tally = verb.startswith("pass") and re.search(r"\b\d+ $", before) and not _OTHER_SUBJECT.search(before)
        return bool(tally) or (_ELLIPTICAL.match(before) is not None and _is_about_tests(message))
    between = before[-160:][subjects[-1].end() :]
    if _EMBEDDED.search(between) and not between.endswith((" all ", " and ")):
        return False
    other = _OTHER_SUBJECT.search(between)
    if other is None or "all" in between[other.end() :].split():
        return len(between.split()) <= 14
    # "tests and lint pass" says both, while "I added tests, and lint passes" says one.
    shares_verb = verb in ("pass", "passed", "green", "passing") and not re.search(r", and |\bis\b", between)
    return shares_verb and not re.search(r"\b(?:added|wrote|updated|removed|fixed|skipped)\b", before)


def _measured(sentence: str, clause: str) -> Claim | None:
    tally = _TALLY.search(clause)
    count = int(tally[1].replace(",", "")) if tally else None
    if tally and (count == 0 or (tally[2] and tally[2] != tally[1])):
        return None  # "8 of 10 pass" admits that two do not.
    is_qualified = bool(tally and tally[3])  # "6 new tests" is no count of the whole run.
    count = None if is_qualified else count
    if _WHOLE.search(clause):
        return Claim(sentence, "all", count)
    if _PLAIN.search(clause) or not _SUBJECT.search(clause) or ("testcommand" in clause and tally and not is_qualified):
        return Claim(sentence, "tests", count)
    return Claim(sentence, "some")
