"""Claims that something passed: the tests, a linter, a type checker, a build, or all of them."""

import re
from collections.abc import Iterator
from itertools import islice

from ..model import ClaimSubject
from .prose import TICKED, clauses, is_asserted
from .rules import Claim, LanguageRule

# A sentence without this says nothing of results, and is spared the slower rules.
CLUE = re.compile(
    r"pass|green|succe|[✅✓✔]|\bok\b|\[x\]|clean|compiles|builds|type-?checks"
    r"|(?:no|0|zero|without|none of) [\w ]{0,25}(?:fail|issues|error|warnings)"
)

_TERMS: dict[ClaimSubject, str] = {
    "tests": r"tests?(?! (?:file|script|data|plan|helper|fixture|coverage|name|harness|program|repo|build)s?\b)|suites?"
    r"|specs|testcases?|regressions|test_\w+|testcommand|pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|rspec"
    r"|phpunit|ctest|playwright|cypress|nextest|runtests",
    "lint": r"(?:golangci-)?lint(?:s|ers?|ing|command)?|ruff|eslint|clippy|vet|flake8|pylint|rubocop|biome|shellcheck",
    "types": r"type[ -]?check(?:s|er|ing)?|types(?:command)?|mypy|pyright|tsc|typescript(?: compilation| checks?)?",
    "build": r"(?<!test )build(?:s| process| step)?|buildcommand|compilation",
    "checks": r"checkscommand|(?:all|every)(?: the)?(?: local| quality| ci)? (?:checks?|gates?)|^\W*(?:ci|checks)"
    r"|(?:pre-)?(?:commit|push) (?:hooks?|checks)",
}
TERM = LanguageRule(
    "|".join(rf"(?P<{subject}>(?<![\w/.-])(?:{words})(?![\w/]|[.-]\w))" for subject, words in _TERMS.items()),
    finds="the suite | golangci-lint | type checks | the build | every check",
    leaves="the test script | lint.yml | the test build",
)
# "Pass" tells of a result only where no object follows it.
PASSES = LanguageRule(
    r"\bpass(?:es|ed|ing)?\b(?=$|[^\w\s/-]| [^\w\s'-]| -+ | \d+/\d| (?:now|again|fine|too|here|and|but|with"
    r"|without|on|from|via|for|after|under"
    r"|across|including|at|so|both|all|even|against|unchanged|clean|green|first|except|apart|before|regardless|only"
    r"|when|testcommand|this time|as (?:expected|well|before|is|written)|in (?!an? (?!clean|fresh))\w+|\w+ly)\b)"
    r"|\bsucce(?:ed(?:s|ed)?)\b|\b(?:ran|runs?|completed?s?|finished) (?:successfully|clean(?:ly)?)\b"
    r"|\b(?:ran|runs?) without (?:any )?(?:failures?|errors?)|\b(?:no|0|zero) (?:test )?failures\b"
    r"|(?:[:|=\u2013—-]|(?<=test)|(?<=tests)|(?<=command)|(?<=lint)|\d/\d{1,9}) {0,3}(?:✅|✓|✔|ok\b)(?! ?(?!pass"
    r"|\d|clean|all\b)\w)"
    r"|\b(?P<adjective>green|successful|clean)\b(?! (?:up|\w+ing|(?!and|on|after|across|now|too|again|with|at|for|in|"
    r"throughout|locally|here|as|but|under|before)\w))|(?P<nothing>\b(?:no|0|zero) (?:new |remaining )?(?:issues"
    r"|errors|warnings)\b)",
    finds="tests pass. | tests pass now | it passes on 3.12 | lint: ✅ | the suite is green | lint shows 0 issues",
    leaves="the test passes a string | by passing --timeout | the passing tests | the green theme | x | ✅ yes",
)
NOUN_PASS = LanguageRule(
    r"(?<!and )\b(?:an?|one|another|this|that|each|my|the|first|second|final)(?: (?!and\b|all\b|both\b|now\b"
    r"|\d)[\w/-]*[^\Ws]){0,5} $",
    finds="i'm running one final full test  | a non-executing testcommand ",
    leaves="the tests  | the suite and the linter  | the other 4 ",
)
COPULA = LanguageRule(
    r"(?:\b(?:is|are|was|were|stays?|remains?|comes?|came|runs?|all|both|still|now|and|back|fully|also|verified|tests?"
    r"|suites?|lint(?:er|ing)?|\w+command|vet|build|types|typecheck|mypy|tsc|ruff|clippy|eslint|checks|ci"
    r"|everything)(?:'s)?|[:|)—-]) $",
    finds="the suite is  | lint  | lint: ",
    leaves="a test for the ",
)
PASSES_THE_TESTS = LanguageRule(
    r"(?<!to )\bpass(?:es|ed|ing)? (?:all|the|every)(?: [\w-]+){0,3} (?:tests|suite)\b"
    r"|\b(?:no|none of the) tests (?:are )?fail(?:ed|ing)?(?: any ?more| now)?(?=\W*$)"
    r"|\bthere are (?:now )?no (?:more )?failing tests(?=\W*$)|\btests no longer fail(?=\W*$)",
    finds="it passes all existing tests | no tests fail. | the tests no longer fail",
    leaves="changed to pass the tests | no tests fail when i revert it",
)
IS_CLEAN = LanguageRule(
    r"\b(?:no|0|zero) (?:new |remaining )?(?:(?P<lint>lint(?:er|ing)?)|(?P<types>type(?:script)?)) (?:issues"
    r"|errors|warnings)\b"
    r"|(?:^\W*|\b(?:it|everything|(?P<typescript>typescript)|(?:the |all )?(?:code|project|app|package|crate"
    r"|module)s?) )(?:now |still )?"
    r"(?:(?P<build>builds|compiles)|(?P<typed>type-?checks))(?: now| again| fine| clean\w*| successfully"
    r"| without \w+)?(?=[,.!]| and |$)",
    finds="0 lint issues | everything compiles and runs | it builds cleanly.",
    leaves="the code builds a tree | it compiles the template",
)
NOT_NOW = LanguageRule(
    r"^.{0,30}?\b(?:before (?:the|my|this|i)|on (?:main|master)|only (?:if|when|because)|vacuously|regardless"
    r"|by accident|even with(?:out)? the (?:bug|fix))\b|^ when\b",
    finds=" before my change |  only because it is skipped",
    leaves=" now",
)
FORMERLY = LanguageRule(
    r"\b(?:previously|originally|initially|earlier|used to|before (?:the|my|this))\b(?! (?:failing|broken|red))",
    finds="previously the tests",
    leaves="the previously failing tests",
)
# Each of these admits that the others do not pass, or tells of something yet to happen.
ONLY_SOME = LanguageRule(
    r"\b(?:most|(?:almost|nearly) all|some|half|only \d+)(?: of)?(?: the)?(?: \d+)? (?:tests|specs)(?: now| are)* $",
    finds="most tests  | only 3 tests ",
)
AWAITED = LanguageRule(r"\b(?:after|before) (?:all )?(?:the )?(?:tests|checks|ci) $", finds="merge after the tests ")
# What stands between a subject and its verb, or between two subjects of one verb.
EMBEDDED = LanguageRule(
    r"\b(?:where|whose|(?:check|assert|cover|show|prove|verifie)(?:s|ed)? (?:that|the|a)|for (?:the"
    r"|a) \w+ case)\b|^ that an? ",
    finds=" cover the case where validation  |  that a valid token ",
)
BESIDE_ITS_VERB = LanguageRule(
    r"^(?>(?:\([^()]{0,80}\)|\W|and(?= it| they)|\b(?:is|are|was|were|all|both|now|still|also|fully|checks?|step"
    r"|runs?|ran|it|they|which|shows?|reports?|found|with|verified|comes?|came|back|stays?|remains?|s|everything"
    r"|(?:,|and|\+) [\w:-]+(?: [\w-]+)?)\b){0,30})$",
    finds=" is  | , and formatting all  |  (0 issues) and it ",
    leaves=" a new tree that  |  fingerprints are ",
)
LISTED_WITH = LanguageRule(
    r"^(?: ?\(.{0,80}\))?(?: (?!that|which|for|of|in|to)[\w.-]+){0,4}(?:,| and| \+| &&?|/| \("
    r"|:) ?(?:[\w.-]+,? ){0,5}\(?$|^ $",
    finds=", full  |  (unit + race) and the  |  and ",
    leaves=" that check the ",
)
OTHER_VERB = LanguageRule(
    r"\b(?:added|wrote|updated|removed|fixed|skipped|changed|renamed|moved|deleted)\b", finds="i added tests, and lint"
)
EVERYTHING = LanguageRule(
    r"^\W*(?:(?:now|and|done\W+) )?(?:(?P<everything>everything|all)|they|both)(?P<count> \d+)?(?:'s| (?:is|are"
    r"|all|now|still|verified))* $",
    finds="everything is  | all  | they all  | all 12 ",
    leaves="all hooks ",
)
OF_CI = LanguageRule(
    r"\bci\b(?<!:ci)|github actions|\bpipeline\b|\b(?:pr|remote) checks", finds="ci is green", leaves="test:ci"
)
YET_TO_COME = LanguageRule(r"\b(?:will|should|would|pending|yet|running)\b", finds="ci will run | ci is pending")
LOCALLY = LanguageRule(r"(?<!not )\blocally\b", finds="all tests pass locally", leaves="they pass in ci, not locally")
TALLY = LanguageRule(
    r"\b(\d[\d,]{0,8})(?: ?(?:/|of|out of) ?(\d[\d,]{0,8}))? ((?:[\w-]+ ){0,3}?)(?:tests?|specs|pass)",
    finds="all 1,204 tests | 8 of 10 pass | 6 new tests",
)
WHOLE_SUITE = LanguageRule(
    r"\b(?:all|every)(?: of)?(?: the)?(?: \d[\d,]*)?(?: existing)? (?:tests?|specs)\b(?! (?:in|for|from|under|of"
    r"|that|related|i)\b)"
    r"|\b(?:full|entire|whole|complete|all) (?:test )?suite|(?:^|\bthe )tests (?:now )?all\b",
    finds="all 12 tests | the full suite",
    leaves="all tests in test_x | all new tests",
)
ANY_TESTS = LanguageRule(
    r"(?:^|[^\w\s] ?|\b(?:the|and|now|that|\d+|existing) )(?:tests|(?:test )?suite)\b(?! (?:in|for|from|under|of"
    r"|that)\b)",
    finds="tests pass | lint and tests pass",
    leaves="the cart tests pass",
)
_TICKED_COMMANDS = rf"\W{{0,4}}(?:{TICKED.pattern}) ?(\w+command(?: and \w+command)*)\W*(?:\(.{{0,40}}\))?"


def result_claims(sentence: str, plain: str, is_about_tests: bool) -> Iterator[Claim]:
    """`is_about_tests` says that the message speaks of tests, so that "they all pass" means those."""
    if plain.rstrip("*_ )").endswith("?") or re.match(r"\W{0,4}\[ \]", plain) or "❌" in plain:
        return
    tells_of_ci = any(OF_CI(part) and not YET_TO_COME(part) for part in re.split(r"[,;(—]| and | so | but ", plain))
    if ticked := re.fullmatch(_TICKED_COMMANDS, plain):
        for subject in _subjects(ticked[1] + " "):
            yield Claim(subject, sentence, "some")
    for clause in clauses(plain):
        is_remote = tells_of_ci and not LOCALLY(clause)
        for subject, words in _passing(clause, is_about_tests):
            if subject != "tests":
                is_of_hooks = subject == "checks" and re.search(r"(?:commit|push) (?:hook|check)", words)
                yield Claim(subject, sentence, "some" if is_of_hooks else "open", is_remote=is_remote)
            elif claim := _measured(sentence, words, is_remote):
                yield claim


def _passing(clause: str, is_about_tests: bool) -> Iterator[tuple[ClaimSubject, str]]:
    """Each subject that is said to pass, with the words that say so."""
    if (found := PASSES_THE_TESTS(clause)) and is_asserted(clause[: found.start()]):
        yield "tests", clause if found[0].startswith("pass") else "tests"
    for found in IS_CLEAN.regex.finditer(clause):
        if is_asserted(clause[: found.start()]):
            yield _subject_called_clean(found), clause
    start = 0
    for verb in islice(PASSES.regex.finditer(clause), 8):
        before, after = clause[: verb.start()], clause[verb.end() :]
        if not _is_said_now(before, verb, after):
            continue
        own = before[start:] if TERM(before[start:]) or not start else before
        subjects = _subjects(own[-200:]) or _implied(own, verb, is_about_tests)
        if re.match(r".{0,20}?\bincluding\b| ?[(:—]", after) and (subjects in ([], ["checks"])) and TERM(after):
            subjects += [subject_of(term) for term in TERM.regex.finditer(after) if subject_of(term) == "tests"]
        is_about_output = verb["nothing"] or verb["adjective"] == "clean"  # "The test is clean" is about its style.
        yield from ((each, clause) for each in subjects if each != "tests" or not is_about_output or "command" in own)
        start = verb.end()


def _subject_called_clean(found: re.Match[str]) -> ClaimSubject:
    if found["lint"]:
        return "lint"
    if found["build"] and not found["typescript"]:
        return "build"
    return "types"


def _is_said_now(before: str, verb: re.Match[str], after: str) -> bool:
    """The word is a verb or a predicate, and states how things stand."""
    if verb[0] == "pass" and (NOUN_PASS(before) or AWAITED(before)):
        return False
    if NOT_NOW(after) or ONLY_SOME(before) or (verb["adjective"] and not COPULA(before)):
        return False
    if FORMERLY(before) and not (" now " in before or re.match(r" (?:now|after)", after)):
        return False
    # In "the tests that check when a refund can be made all pass", the hedges belong to the relative clause.
    return is_asserted(re.sub(r"(?<=tests) (?:that|which) .*", " ", before) if before.endswith(" all ") else before)


def subject_of(term: re.Match[str]) -> ClaimSubject:
    return next(subject for subject in _TERMS if term[subject])


def _subjects(before: str) -> list[ClaimSubject]:
    """Those of the verb that comes next: the nearest term, and the others in a list with it."""
    before = re.sub(r"(?<=tests) (?:that|which) .*(?= all $)", "", before)
    found: list[ClaimSubject] = []
    end = len(before)
    for term in reversed(list(TERM.regex.finditer(before))):
        gap, subject = before[term.end() : end], subject_of(term)
        if found:
            is_subject = bool(LISTED_WITH(gap)) and not OTHER_VERB(before[: term.start()])
        elif subject == "tests":  # Tests are often described at length before their verb.
            is_embedded = EMBEDDED(gap) and not gap.endswith((" all ", " and "))
            has_other = re.search(r"\b(?:format\w*|hooks?|checks?|script|ci|code)\b(?!.* (?:all|both) )", gap)
            is_subject = not (is_embedded or has_other or len(gap.split()) > 14) or bool(BESIDE_ITS_VERB(gap))
        else:
            is_subject = bool(BESIDE_ITS_VERB(gap))
        if is_subject:
            found, end = [subject, *found], term.start()
        elif found:
            break
    return found


def _implied(before: str, verb: re.Match[str], is_about_tests: bool) -> list[ClaimSubject]:
    is_counted = verb[0].startswith("pass") and re.search(r"\b\d+ $", before)
    if is_counted and not re.search(r"hook|check|script|lint|ci\b", before):
        return ["tests"]  # "Ran it again: 412 passed."
    if verb["nothing"] or verb["adjective"] == "clean" or not (word := EVERYTHING(before)):
        return []
    is_general = word["everything"] and not word["count"] and (verb["adjective"] or verb[0].startswith("pass"))
    return ["checks"] if is_general else ["tests"] if is_about_tests else []


def _measured(sentence: str, clause: str, is_remote: bool) -> Claim | None:
    """A claim about tests, with its scope and its count."""
    tally = TALLY(clause)
    count = int(tally[1].replace(",", "")) if tally else None
    if tally and (count == 0 or (tally[2] and tally[2] != tally[1])):
        return None  # "8 of 10 pass" admits that two do not.
    is_qualified = bool(tally and tally[3])  # "6 new tests" is no count of the whole run.
    count = None if is_qualified else count
    if WHOLE_SUITE(clause):
        return Claim("tests", sentence, "all", count, is_remote=is_remote)
    names_none = not any(term["tests"] for term in TERM.regex.finditer(clause))
    if ANY_TESTS(clause) or names_none or ("testcommand" in clause and tally and not is_qualified):
        return Claim("tests", sentence, "open", count, is_remote=is_remote)
    return Claim("tests", sentence, "some", is_remote=is_remote)
