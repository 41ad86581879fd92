"""What part a file plays in a project, going by its path."""

import re
from typing import Literal

Kind = Literal["test", "setup", "code", "document"]

_RUNS_TESTS = (
    r"\b(?:py\.?test|unittest|tox|nox|jest|vitest|mocha|ava|nextest|ctest|rspec|phpunit|node\b.*--test"
    r"|(?:go|cargo|mvnw?|gradlew?|dotnet|make|npm|yarn|pnpm|bun|deno)\b.*\btest)\b"
)
_SETUP = (
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|noxfile\.py|runcard\.toml|\.mocharc(?:\.\w+)?|mocha\.opts|\.taprc"
    r"|(?:jest|vitest|playwright|cypress|karma|ava|wdio)[\w.-]*[.-](?:config|conf|setup|workspace)[\w.-]*\.(?:[cm]?[jt]s|json)"
    r"|setup-?[Tt]ests?\.[jt]sx?|jasmine\.json|\.?nextest\.toml|junit-platform\.properties|testng\.xml|\.rspec"
    r"|phpunit\.xml(?:\.dist)?|[^/]*\.runsettings)$"
)
_TEST_FOLDER = (
    r"(?:^|/)(?:[Tt]ests?|__(?:tests?|mocks|snapshots|fixtures)__|test[-_]?(?:data|utils?|helpers?)|e2e|cypress"
    r"|[^/]*[_.-][Tt]ests|(?:unit|integration|e2e)[_-]?test|src/(?:\w+Test|testFixtures))/|^(?:testing|fixtures)/"
)
_TEST_NAME = (
    r"(?:^|/)(?:test_[^/]*\.(?:py|rb|c|cc|cpp|sh|lua|R)|test-[^/]*\.[cm]?js|tests?\.(?:py|rs|[cm]?[jt]s))$"
    r"|[_.-](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rs|rb|exs|dart|c|cc|cpp|lua|sh)$|_tests\.(?:py|rs)$|\.(?:cy|test-d)\.[jt]sx?$"
    r"|(?:(?:\wTests?|[a-z\d]IT)\.(?:java|kt|scala|groovy|cs|php|swift)|\.(?:bats|snap|ambr|golden))$"
)
_SPEC_FOLDER = r"(?:^|/)spec/.*\.(?:rb|[cm]?js|lua)$"
_DOCUMENT = (
    r"\.(?:md|mdx|markdown|rst|adoc)$|(?:^|/)(?:docs?|documentation|changelog\.d)/.*\.(?:txt|png|jpe?g|svg|gif|pdf|html)$"
    r"|(?:^|/)(?:README|CHANGELOG|CHANGES|HISTORY|NEWS|LICEN[CS]E|NOTICE|AUTHORS|CONTRIBUTORS)(?:\.txt)?$"
)
_PARTLY_SETUP = r"(?:^|/)(?:pyproject\.toml|setup\.cfg|tox\.ini|package\.json|Cargo\.toml|(?:GNUm|[Mm])akefile|pom\.xml"
_PARTLY_SETUP += r"|build\.gradle(?:\.kts)?)$"
_SOURCE = r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|cs|php|swift|c|cc|cpp|h|hpp|exs?|dart|lua|vue|svelte)$"
_RUNS_WITH_THE_TESTS = r"(?:^|/)(?:conftest\.py|setup-?[Tt]ests?\.\w+|[\w.-]*[.-]setup\.[\w.-]*)$"
_NEVER_READ_BY_A_CHECK = r"^\.(?:github|gitlab|circleci)[/-]|(?:^|/)\.git\w+$|[.-]lock(?:\.json|\.yaml)?$|\.sum$"
_HOOKS_A_RUNNER = (
    r"\bpytest\b|\bdef (?:pytest_\w+|load_tests)\(|\bunittest\b|\b(?:vitest|jest|mocha)\b|node:test|--test\b"
    r"|\btest(?:Match|Dir|Regex|PathIgnorePatterns)\b|\btest: *\{"
)
_LONGEST_PATH = 400


def kind_of(path: str) -> Kind:
    """Tests' data, helpers and snapshots are tests too. A file that is only partly set-up is code."""
    path = path[-_LONGEST_PATH:]
    if re.search(_SETUP, path):
        return "setup"
    is_prose = re.search(_DOCUMENT, path) is not None
    if is_prose and (path.startswith(("doc/", "docs/")) or path.endswith("README.md")):
        return "document"
    if "src/main/" not in path and (is_named_as_test(path) or re.search(f"{_TEST_FOLDER}|{_SPEC_FOLDER}", path)):
        return "test"
    return "document" if is_prose else "code"


def is_named_as_test(path: str) -> bool:
    """Whether runners would pick the file by its name alone."""
    return re.search(_TEST_NAME, path[-_LONGEST_PATH:]) is not None


def is_partly_setup(path: str) -> bool:
    return re.search(_PARTLY_SETUP, path) is not None


def is_source(path: str) -> bool:
    return re.search(_SOURCE, path) is not None


def is_configuration(path: str) -> bool:
    """Set-up that says where tests are and how they start. Unlike a conftest file, it takes no part in a test."""
    return kind_of(path) != "test" and re.search(_RUNS_WITH_THE_TESTS, path) is None


def may_choose_tests(path: str, text: str) -> bool:
    """Whether a file that is no test may still decide which tests run."""
    if kind_of(path) != "code" or re.search(_NEVER_READ_BY_A_CHECK, path):
        return False
    if is_source(path):
        return re.search(_HOOKS_A_RUNNER, text) is not None
    return is_partly_setup(path) or re.search(r"(?i)(?<![a-z])(?:py|unit)?(?:test|spec)s?(?![a-z])", text) is not None


def mentions_a_runner(script: str) -> bool:
    return re.search(_RUNS_TESTS, script[:100_000]) is not None
