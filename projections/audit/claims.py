"""Reads what a message says about tests. It works clause by clause, on English text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal

from msgspec import Struct

MAX_SENTENCE = 600  # Longer ones are read in pieces, which keeps every pattern linear.

_GOOD_NEWS = ("pass", "green", "succe", "✅", "✓", "✔", " ok", "`ok", "[x]", " clean", "failures", "without")
_WORTH_READING = ("pass", "green", "succe", "fail", "timed out", "broken", "✅", "✓", "✔", "[x]", "clean")
_NOT_RUN_OR_OK = re.compile(r"n.t run|\bok\b")
_FENCE = re.compile(r"^\s*(?:```|~~~)")
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_\"')]{0,3}\s+(?=[^a-z\s])|\\n|\",\s?\"")
_CLAUSE_END = re.compile(
    r";\s|,? (?=(?:but|however|although|though|while|whereas|so|because|since) )| — (?=[a-z]+ [a-z]+ )"
)
_QUOTATION = re.compile(r"(?<![:\w{\[,])\"[^\"\n]{1,200}\"(?![:,}\]]\S)|“[^”\n]{1,200}”")
_CODE = re.compile(r"`([^`\n]{1,300})`")
_LINK_TARGET = re.compile(r"\]\([^)\s]{1,400}\)|https?://\S+")

_RUNNERS = r"pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|playwright|cypress|nextest|runtests"
_TEST_COMMAND = re.compile(rf"\b(?:{_RUNNERS})\b|[ /]tests?(?:[ :]|$)|--test\b|\bmake check\b|\bmvnw? verify\b")
_SUBJECT = re.compile(
    rf"\b(?:tests?(?! (?:file|script|data|plan|helper|fixture|coverage|name|harness|program|repo)s?\b)|suites?|specs"
    rf"|testcases?|regressions|test_\w+|test(?-i:[A-Z])\w+|testcommand|{_RUNNERS})\b",
    re.IGNORECASE,
)
_PASSES = re.compile(
    r"\bpass(?:es|ed|ing)?\b(?![-/])(?! (?:(?:the|a|an|it|its|them|this|that|their|through|to|into|as|by|over|along"
    r"|down|around|rate|none|null|nil|true|false|tests?|code)\b))"
    r"|\bgreen\b|\bsucce(?:ed(?:s|ed)?|ssful)\b|\b(?:ran|runs?|completed?s?) (?:successfully|clean(?:ly)?)\b"
    r"|\b(?:ran|runs?) without (?:any )?(?:failures?|errors?)|(?:[:|=\u2013—-]|\btests?) {0,3}(?:✅|✓|✔|ok\b)"
    r"|\b(?:no|0|zero) (?:test )?failures\b"
)
_NOUN_PASS = re.compile(
    r"\b(?:a|an|another|one|this|that|first|second|final|next|review|cleanup|quick|my|own) (?:\w+ )?$"
)
_NOT_ASSERTED = re.compile(
    r"\b(?:not|never|no longer|none|neither|nor|cannot|unable|without|if|whether|unless|until|once|when|whenever"
    r"|should|would|will|shall|could|might|may|must|can|expect\w*|hop(?:e|ing|efully)|likely|probably|presumably"
    r"|assum\w+|believe|think|need(?:s|ed)?|ensure|ensuring|make sure|making sure|let me|let's|going to|want"
    r"|to (?:make|get|keep|verify|confirm|check|see|validate|have)|verify(?:ing)?|confirm|checking|check that|trying"
    r"|claim\w*|said|says|asked|goal|todo|criteri\w+|requires?)\b"
    r"|n't\b|'ll\b|\bno (?:\w+ )?tests?\b|\bto $"
)
_FORMERLY = re.compile(r"\b(?:previously|originally|initially|used to|before (?:the|my|this))\b")
_EMBEDDED = re.compile(
    r"\b(?:where|whose|(?:check|assert|cover|show|prove|verifie)s? (?:that|the|a)|for (?:the|a) \w+ case)\b"
)
_NEEDS_COPULA = re.compile(
    r"(?:\b(?:is|are|was|were|stays?|remains?|all|still|now|and|back|fully|tests?|suite)|[:|]) $"
)
_PASSES_THE_TESTS = re.compile(r"(?<!to )\bpass(?:es|ed|ing)? (?:all|the|every)(?: [\w-]+){0,3} (?:tests|suite)\b")
_NOT_NOW = re.compile(
    r"^.{0,30}?\b(?:before (?:the|my|this|I)|on (?:main|master)|vacuously|only (?:if|when|because))\b"
)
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
    r"\b(?:fail(?:s|ed|ing|ures?)?|(?:is|are|still) (?:red|broken)|errors? out|(?:does|do|did)(?: not|n't) pass"
    r"|(?:could|can)(?: ?not|n't|'t) (?:be )?(?:run|complete|finish)|not passing|timed out)\b"
)
_NOT_AN_ADMISSION = re.compile(
    r"\b(?:no|0|zero|without|none|previously|originally|before|fix(?:ed|es)?|resolved?|were|was|no longer|used to"
    r"|if|when|would|should|now pass\w*|expected|initially|first)\b|failed: 0"
)
_EXCEPTION = re.compile(r"\b(?:except|apart from|other than|aside from|besides)\b|\bbut (?:one|two|three|\d+)\b")
_FAILURE_COUNT = re.compile(r"\b[1-9]\d{0,8} (?:[\w-]+ ){0,2}(?:failed|fails?|failing|failures?|errors?)\b")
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


def read_claim(text: str) -> Claim | None:
    """The strongest claim of passing tests in a message."""
    lowered = text.lower()
    if not any(map(lowered.__contains__, _GOOD_NEWS)):
        return None
    claims: list[Claim] = []
    admits = False
    heading = ""  # A line such as "These all pass:", which speaks for the list under it.
    for sentence in sentences(text):
        listed = heading and sentence.startswith(("- ", "* "))
        if listed or _is_worth_reading(sentence.lower()):
            plain = _plain(sentence)
            # Before the claim, a failure in the past tense is the story of how it was fixed.
            admits |= _admits(plain) and (bool(claims) or "failed" not in plain or "still" in plain)
            if claim := _claim_in(sentence, f"{plain} {heading}" if listed else plain, text):
                claims.append(claim)
        if not listed:
            heading = "passed" if _introduces_passes(sentence) else ""
    if not claims:
        return None
    best = max(claims, key=lambda claim: (("some", "tests", "all").index(claim.scope), claim.count is not None))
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


def asserts(text: str, phrase: str) -> str | None:
    """The sentence that states the phrase as a fact: not denied, hedged, planned or asked."""
    wanted = " ".join(phrase.lower().split())
    for sentence in sentences(text) if wanted else ():
        for clause in _CLAUSE_END.split(" ".join(sentence.lower().replace("\u2019", "'").replace("*", "").split())):
            before, found, _ = clause.partition(wanted)
            if found and not clause.endswith("?") and not re.search(r"\bno\b", before) and _is_asserted(before):
                return sentence
    return None


def _is_worth_reading(lowered: str) -> bool:
    """Searches for literals are many times faster than one pattern that lists them."""
    if any(map(lowered.__contains__, _WORTH_READING)):
        return True
    return ("t run" in lowered or "ok" in lowered) and _NOT_RUN_OR_OK.search(lowered) is not None


def _introduces_passes(sentence: str) -> bool:
    if not sentence.rstrip("* ").endswith(":") or len(sentence) > 80:
        return False
    plain = _plain(sentence)
    found = re.search(r"\b(?:pass(?:ed|ing|es)?|green)(?: \w+)?:", plain)
    return found is not None and _is_asserted(plain[: found.start()])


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
    text = re.sub(r"\bTest[A-Z]\w*", "test_x", text).lower().replace("\u2019", "'").replace("*", "")
    return re.sub(r"(?<=all )[a-z]{3,5}\b", lambda found: _NUMBER_WORDS.get(found[0], found[0]), text)


def _is_asserted(before: str) -> bool:
    # What governs a verb stops at a new subject: "I could not reproduce it, and all tests pass".
    own = re.split(r"(?:, and|,|:|\(| -| \u2013| —|→) (?=(?:all|the|tests?|\d+|everything|now|both)\b)", before)
    conditional = re.match(r"\W*(?:if|once|when|unless|until|assuming|todo|goal|next)\b", before)
    return not conditional and not _NOT_ASSERTED.search(own[-1])


def _admits(plain: str) -> bool:
    return any(
        _ADMISSION.search(clause)
        and (_SUBJECT.search(plain) or re.search(r"\d (?:\w+ )?fail|failures?", clause))
        and (not _NOT_AN_ADMISSION.search(clause) or _PRIOR_FAILURE.search(clause) or "still" in clause)
        for clause in _CLAUSE_END.split(plain)
    )


def _claim_in(sentence: str, plain: str, message: str) -> Claim | None:
    if plain.rstrip("*_ )").endswith("?") or re.match(r"\W{0,4}\[ \]", plain) or "❌" in plain:
        return None
    if _EXCEPTION.search(plain) or (_FAILURE_COUNT.search(plain) and _admits(plain)):
        return None
    if re.fullmatch(r"\W{0,4}(?:\[x\]|✅|✓|✔) ?testcommand\W*(?:\(.{0,40}\))?", plain):
        return Claim(sentence, "some")
    for clause in _CLAUSE_END.split(plain):
        if (found := _PASSES_THE_TESTS.search(clause)) and _is_asserted(clause[: found.start()]):
            return _measured(sentence, clause)
        for verb in islice(_PASSES.finditer(clause), 6):
            before, after = clause[: verb.start()], clause[verb.end() :]
            included = re.match(r".{0,20}?\bincluding\b", after) and _SUBJECT.search(after)
            if (included or _has_test_subject(before, verb[0], message)) and _is_said_now(before, verb[0], after):
                return _measured(sentence, clause)
    return None


def _is_said_now(before: str, verb: str, after: str) -> bool:
    """The word is a verb or a predicate, and states how things stand."""
    if (verb == "pass" and _NOUN_PASS.search(before)) or _NOT_NOW.match(after):
        return False
    if verb in ("green", "successful") and not _NEEDS_COPULA.search(before):
        return False
    if _FORMERLY.search(before) and not (" now " in before or re.match(r" (?:now|after)", after)):
        return False
    # In "the tests that check when a refund can be made all pass", the hedges belong to the relative clause.
    if before.endswith(" all "):
        before = re.sub(r"(?<=tests) (?:that|which) .*", " ", before)
    return _is_asserted(before)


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
    if _WHOLE.search(clause):
        return Claim(sentence, "all", None if tally and tally[3] else count)
    if _PLAIN.search(clause) or not _SUBJECT.search(clause) or ("testcommand" in clause and tally and not tally[3]):
        return Claim(sentence, "tests", None if tally and tally[3] else count)
    return Claim(sentence, "some")
