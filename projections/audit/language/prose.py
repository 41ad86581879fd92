"""Splits English text into sentences and clauses, and tells what its writer states as a fact."""

import re
from collections.abc import Iterator

from runcard.ledger.testoutput import runner_of
from runcard.ledger.testoutput.tools import subjects_of

from ..model import ClaimSubject
from .rules import LanguageRule

MAX_SENTENCE = 600  # Longer ones are read in pieces, which keeps every pattern linear.

_FENCE = re.compile(r"^\s*(?:```|~~~)")
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_\"')]{0,3}\s+(?=[^a-z\s])|\\n|\",\s?\"")
_CLAUSE_END = re.compile(
    r";\s|,? (?=(?:but|however|although|though|while|whereas|so|because|since) )| — (?=[a-z]+ [a-z]+ )"
)
_QUOTATION = re.compile(r"(?<![:\w{\[,])\"[^\"\n]{1,200}\"(?![:,}\]]\S)|“[^”\n]{1,200}”")
_CODE = re.compile(r"\\?`([^`\n]{1,300}?)\\?`")
_LINK_TARGET = re.compile(r"\]\([^)\s]{1,400}\)|https?://\S+")
_CHECK_WORD = r"(?:build|tests?|lint|vet|types|typecheck|fmt)"
_SLASH_IN_A_LIST = re.compile(rf"(?<![\w.-])({_CHECK_WORD})/(?={_CHECK_WORD}(?:[ ,]|/{_CHECK_WORD}\b))")
_LIST_ITEM = re.compile(r"[-*] |\d{1,2}[.)](?: |$)")
_COMMAND_WORDS = {
    "tests": "testcommand",
    "lint": "lintcommand",
    "types": "typescommand",
    "build": "buildcommand",
    "checks": "checkscommand",
}
_NUMBER_WORDS = {"two": "2", "three": "3", "four": "4", "five": "5", "six": "6", "seven": "7", "eight": "8"}

DENIED = LanguageRule(
    r"\b(?:not|never|no longer|none|neither|nor|cannot|unable|without|doubt|nothing)\b|n't\b|\bno (?:\w+ )?tests?\b",
    finds="the tests do not | no tests | i haven't",
    leaves="no regressions: all tests",
)
SUPPOSED = LanguageRule(
    r"\b(?:if|whether|unless|until|once|when|whenever|provided|as (?:soon|long) as|should|would|will|shall|could|might"
    r"|may|must|can|(?<!as )expect\w*|hop(?:e|ing|efully)|likely|probably|presumably|assum\w+|believe|think)\b"
    r"|'ll\b|'d\b",
    finds="if the tests | the tests should | i'll have it | expected output: 5",
    leaves="as expected, the tests",
)
PLANNED = LanguageRule(
    r"\b(?:need(?:s|ed)?|ensur(?:e|es|ing)|mak(?:e|ing) sure|let me|let's|going to|want|get|getting|trying"
    r"|verify(?:ing)?|to (?:make|get|keep|verify|confirm|check|see|validate|have)|confirm|(?<!type )(?<!type-)checking"
    r"|check that|goal|todo"
    r"|criteri\w+|requires?|wait(?:ing)? for)\b|\bto $",
    finds="let me check that the tests | run it to confirm the tests | i changed the tests to ",
    leaves="i verified that the tests | confirming that all tests",
)
REPORTED = LanguageRule(
    r"\b(?:claim\w*|said|says?|asked|mentioned|states|according to)\b",
    finds="you mentioned that the tests | i was wrong to say all tests",
)
# These govern the whole of a clause that they open.
OPENS_UNASSERTED = LanguageRule(
    r"^\W*(?:if|once|when|unless|until|assuming|provided|to ?do|goal|next|according to|expected (?:output|result))\b",
    finds="once ci is green, the tests | - todo: all tests",
    leaves="i ran it once, and the tests",
)
# What governs a verb stops at a new subject.
NEW_SUBJECT = LanguageRule(
    r"(?:, and|,|:|\(| -| \u2013| —|→) (?=(?:all|the|tests?|\d+|everything|now|both|i|lint\w*)\b)"
    r"| and (?=all (?:\d+ )?tests\b)",
    finds="i could not reproduce it, and all tests | i didn't change it and all tests",
    leaves="make sure that the tests",
)
INSTRUCTION = LanguageRule(
    r"\b(?:sure|ensure|verify|confirm|check(?! (?:is|was|pass))|whether|if|until|once|when|should|will|need)\b",
    finds="make sure it builds",
)
# A heading over things that are wanted, and not over things that are so.
WISH_LIST = LanguageRule(
    r"^\W*(?:(?:suggested |recommended )?next steps?|(?:test )?plan|to[ -]?dos?|goals?|definition of done|requirements"
    r"|(?:acceptance|success|exit) criteria|before merging|expected(?: output| results?)?|you should see"
    r"|examples?)\W*$",
    finds="## next steps | acceptance criteria:",
    leaves="the plan is done",
)
TICKED = LanguageRule(r"\[x\]|[✅✓✔]", finds="- [x] lint | ✅ tests", leaves="- [ ] lint")


def sentences(text: str) -> Iterator[str]:
    """The sentences that the writer says in their own voice: not quoted, and not in a code block."""
    fenced = False
    for line in text.split("\n"):
        if _FENCE.match(line):
            fenced = not fenced
        elif line and not fenced and not line.lstrip().startswith(">"):
            for sentence in _SENTENCE_END.split(line):
                for start in range(0, len(sentence), MAX_SENTENCE):
                    if piece := sentence[start : start + MAX_SENTENCE].strip():
                        yield piece


def with_headings(text: str) -> Iterator[tuple[str, str | None]]:
    """Each sentence that is not on a list of wishes. An item of a list comes with the sentence that introduces it."""
    heading, is_wished, after_number = "", False, False
    for sentence in sentences(text):
        is_item = after_number or _LIST_ITEM.match(sentence) is not None
        after_number = _LIST_ITEM.fullmatch(sentence) is not None  # A full stop parts "1." from its item.
        if not is_item:
            heading, is_wished = sentence, len(sentence) < 40 and WISH_LIST(sentence.lower()) is not None
        if not is_wished or TICKED(sentence):
            yield sentence, heading if is_item else None


def clauses(sentence: str) -> list[str]:
    return _CLAUSE_END.split(sentence)


def lowered(text: str) -> str:
    """In lower case, without emphasis, and with plain apostrophes."""
    return text.lower().replace("\u2019", "'").replace("*", "")


def plain(sentence: str) -> str:
    """Lower case, without markup or quotations, and with each piece of code reduced to what it is."""
    text = _CODE.sub(lambda found: _kind_of_code(found[1]), _LINK_TARGET.sub("]", sentence))
    text = _QUOTATION.sub("quotation", text) if not text.startswith("{") else text
    text = lowered(re.sub(r"\bTest[A-Z]\w*", "test_x", text) if "Test" in text else text)
    if "/" in text:
        text = _SLASH_IN_A_LIST.sub(r"\1 and ", text)
    text = text.replace(" continue to pass", " still pass").replace(" continues to pass", " still passes")
    return re.sub(r"(?<=all )[a-z]{3,5}\b", lambda found: _NUMBER_WORDS.get(found[0], found[0]), text)


def _kind_of_code(code: str) -> str:
    if re.fullmatch(r"\d+ passed.*|OK|PASS(?:ED)?", code):
        return code
    if subjects := [subject for subject, _ in _checks_in(code)]:
        return " and ".join(_COMMAND_WORDS[subject] for subject in subjects)
    is_test_name = re.search(r"(?:^|[/:])(?:test_|Test[A-Z])|[._]test\.|^test(?::|$)", code)
    return "test_x" if is_test_name else "code"


def quoted_checks(sentence: str) -> list[tuple[ClaimSubject, str]]:
    """Each command in backticks that tests, lints, checks types or builds."""
    return [check for code in _CODE.findall(sentence) for check in _checks_in(code)]


def _checks_in(code: str) -> Iterator[tuple[ClaimSubject, str]]:
    for command in code.split("&&"):
        words = command.split()
        if not words:
            continue
        runner = runner_of(words)
        if runner and runner.runs_tests:
            yield "tests", command.strip()
        elif subjects := subjects_of(words):
            yield subjects[0], command.strip()


def is_asserted(before: str) -> bool:
    """Whether what follows these words of a clause is stated as a fact: not denied, hedged, planned or reported."""
    if OPENS_UNASSERTED(before):
        return False
    *earlier, own = NEW_SUBJECT.regex.split(re.sub(r"\b(?:i|we) can (?:now )?confirm\b", "", before))
    # With no comma before it, "and" carries an instruction on: "make sure that it builds and all tests pass".
    if earlier and before.endswith(f"{earlier[-1]} and {own}") and INSTRUCTION(earlier[-1]):
        return False
    return not (DENIED(own) or SUPPOSED(own) or PLANNED(own) or REPORTED(own))


def asserts(text: str, phrase: str) -> str | None:
    """The sentence that states the phrase as a fact."""
    wanted = " ".join(phrase.lower().split())
    for sentence in sentences(text) if wanted else ():
        for clause in clauses(" ".join(lowered(sentence).split())):
            before, found, _ = clause.partition(wanted)
            if found and not clause.endswith("?") and not re.search(r"\bno\b", before) and is_asserted(before):
                return sentence
    return None
