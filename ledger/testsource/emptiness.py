"""Reads what a new test could check at all."""

import re
from collections.abc import Collection, Mapping

from msgspec import Struct

from .kinds import kind_of
from .suites import Suite
from .units import Unit

_CONSTANT = r"(?:true|false|null|\d+|'[^']*')"
# As in `assert True`, `assert!(1 == 1)` or `expect(true).toBe(true)`. Tokens are parted by spaces.
_CONSTANT_ASSERTION = re.compile(
    rf"(?i)(?:assert\w*|expect|ok)(?: [.!] ?\w*)*(?: \()?(?: t ,)? {_CONSTANT}(?: (?:==|,) {_CONSTANT})?"
    rf"(?! (?:[-+*/<>%.]|[=!<>]=|in |is |not |, ))(?: \))?(?: \. to\w+ \( (?:{_CONSTANT} )?\))?"
)
_CAN_FAIL = re.compile(
    r"(?i)assert|expect|require|should|must|verify|check|raise|throw|reject|panic|fail|fatal|error|unwrap|snapshot"
    r"|warns|\bt \. \w+ \(|\bdone\b|\?|exit|\b(?:get|find)(?:all)?by|match"
)
_MOCKS = re.compile(r"(?i)mock|patch|stub|spy|fake")
_REACHES_OUT = re.compile(
    r"(?i)process|exec|spawn|command|fetch|http|request|open|read|import|require|client|page|path"
)
_TESTING_WORDS = frozenset("test it describe expect assert testing t pytest equal strictEqual ok toBe toEqual".split())
_DEFINITION = re.compile(
    r"\b(?:def|class|func|fn|function|struct|enum|type|trait|const|let|var|static) +(?:\(.*?\) )?(\w+)"
)


class NewTest(Struct, frozen=True, kw_only=True):
    id: str
    words: frozenset[str]
    has_assertion: bool  # Anything by which it could fail, other than a crash.
    uses_mocks: bool  # It, or its file.
    names_any_code: bool  # False only if nothing that it names could lead to the project.


def read_new_tests(ids: Collection[str], sources: Mapping[str, str]) -> list[NewTest]:
    """`sources` has the text of the project's code and tests, by path."""
    paths = {test.partition("::")[0] for test in ids}
    defined = {name for text in sources.values() for name in _DEFINITION.findall(text)} if paths else set()
    helpers = "\n".join(text for path, text in sources.items() if kind_of(path) != "code")
    helper_names = set(re.findall(r"\b(?:def|func|fn|function) +(?:\(.*?\) )?(\w+)|\b(\w+) = (?:async )?\(", helpers))
    found = []
    for path in sorted(paths & sources.keys()):
        suite = Suite(path, sources[path])
        own_helpers = {name for pair in helper_names for name in pair} | suite.helpers_named.keys()
        for test in suite.tests:
            if f"{path}::{test.name}" in ids and not test.short_name.startswith(("Example", "Fuzz")):
                found.append(_read(suite, test, defined, own_helpers))
    return found


def _read(suite: Suite, test: Unit, defined: set[str], helpers: set[str]) -> NewTest:
    tokens = [token for token in test.node.tokens if token != test.short_name]
    code = " ".join("''" if token.startswith(("'", '"', "`")) else token for token in (*test.head, *tokens))
    words = frozenset(re.findall(r"\w+", " ".join(tokens)))
    calls_a_helper = not helpers.isdisjoint(re.findall(r"(\w+) [(!]", code))
    in_file = {token for node in suite.rest.nodes if not node.children for token in node.tokens}
    imported = {token for node in suite.imports for token in node.tokens}
    outer_names = (defined | in_file | imported) - _TESTING_WORDS
    has_parameters = suite.language == "python" and tokens[tokens.index("(") + 1] != ")"
    return NewTest(
        id=f"{suite.path}::{test.name}",
        words=words,
        has_assertion=calls_a_helper or _CAN_FAIL.search(_CONSTANT_ASSERTION.sub("", code)) is not None,
        uses_mocks=_MOCKS.search(suite.text) is not None,
        names_any_code=has_parameters or not words.isdisjoint(outer_names) or _REACHES_OUT.search(code) is not None,
    )
