"""What part a file plays in a project, going by its path."""

import re
from typing import Literal

Kind = Literal["test", "setup", "code", "document"]

# A test command: a runner such as `pytest`, or a build tool followed by `test`.
_TEST_COMMAND = (
    r"\b(?:py\.?test|unittest|tox|nox|jest|vitest|mocha|ava|nextest|ctest|rspec|phpunit|node\b.*--test"
    r"|(?:go|cargo|mvnw?|gradlew?|dotnet|make|npm|yarn|pnpm|bun|deno)\b.*\btest)\b"
)
# A file that only sets tests up, such as `conftest.py`, `jest.config.js` or `phpunit.xml`.
_SETUP = (
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|noxfile\.py|runcard\.toml|\.mocharc(?:\.\w+)?|mocha\.opts|\.taprc"
    r"|(?:jest|vitest|playwright|cypress|karma|ava|wdio)"
    r"[\w.-]*[.-](?:config|conf|setup|workspace)[\w.-]*\.(?:[cm]?[jt]s|json)"
    r"|setup-?[Tt]ests?\.[jt]sx?|jasmine\.json|\.?nextest\.toml|junit-platform\.properties|testng\.xml|\.rspec"
    r"|phpunit\.xml(?:\.dist)?|[^/]*\.runsettings)$"
)
# A path in a folder of tests or their data, such as `tests/`, `__mocks__/`, `testdata/` or `src/androidTest/`.
_TEST_FOLDER = (
    r"(?:^|/)(?:[Tt]ests?|__(?:tests?|mocks|snapshots|fixtures)__|test[-_]?(?:data|utils?|helpers?)|e2e|cypress"
    r"|[^/]*[_.-][Tt]ests|(?:unit|integration|e2e)[_-]?test|src/(?:\w+Test|testFixtures))/"
    r"|^(?:testing|fixtures)/"  # These two only at the root.
    r"|(?:^|/)spec/.*\.(?:rb|[cm]?js|lua)$"  # In other languages, `spec/` holds specifications.
)
_TEST_NAME = (
    r"(?:^|/)(?:test_[^/]*\.(?:py|rb|c|cc|cpp|sh|lua|R)|test-[^/]*\.[cm]?js|tests?\.(?:py|rs|[cm]?[jt]s))$"  # test_a.py
    r"|[_.-](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rs|rb|exs|dart|c|cc|cpp|lua|sh)$"  # a_test.go, a.spec.ts
    r"|_tests\.(?:py|rs)$|\.(?:cy|test-d)\.[jt]sx?$"  # a_tests.py, a.cy.js
    r"|(?:(?:\wTests?|[a-z\d]IT)\.(?:java|kt|scala|groovy|cs|php|swift)"  # CartTest.java
    r"|\.(?:bats|snap|ambr|golden))$"
)
# Markup anywhere, text and pictures in a folder of documentation, or a file such as `LICENSE`.
_DOCUMENT = (
    r"\.(?:md|mdx|markdown|rst|adoc)$"
    r"|(?:^|/)(?:docs?|documentation|changelog\.d)/.*\.(?:txt|png|jpe?g|svg|gif|pdf|html)$"
    r"|(?:^|/)(?:README|CHANGELOG|CHANGES|HISTORY|NEWS|LICEN[CS]E|NOTICE|AUTHORS|CONTRIBUTORS)(?:\.txt)?$"
)
# A build file, which holds test set-up among other things.
_PARTLY_SETUP = (
    r"(?:^|/)(?:pyproject\.toml|setup\.cfg|tox\.ini|package\.json|Cargo\.toml|(?:GNUm|[Mm])akefile|pom\.xml"
    r"|build\.gradle(?:\.kts)?)$"
)
_SOURCE = r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|cs|php|swift|c|cc|cpp|h|hpp|exs?|dart|lua|vue|svelte)$"
# Set-up that is code, such as `conftest.py` or `vitest.setup.ts`.
_RUNS_WITH_THE_TESTS = r"(?:^|/)(?:conftest\.py|setup-?[Tt]ests?\.\w+|[\w.-]*[.-]setup\.[\w.-]*)$"
# CI workflows, git's own files and lock files.
_NEVER_READ_BY_A_CHECK = r"^\.(?:github|gitlab|circleci)[/-]|(?:^|/)\.git\w+$|[.-]lock(?:\.json|\.yaml)?$|\.sum$"
# Source text that names a test runner, defines one of its hooks, or gives one of its settings.
_USES_A_RUNNER = (
    r"\bpytest\b|\bdef (?:pytest_\w+|load_tests)\(|\bunittest\b|\b(?:vitest|jest|mocha)\b|node:test|--test\b"
    r"|\btest(?:Match|Dir|Regex|PathIgnorePatterns)\b|\btest: *\{"
)
# A word such as "tests" or "spec", but not "latest" or "special".
_MENTIONS_TESTS = r"(?i)(?<![a-z])(?:py|unit)?(?:test|spec)s?(?![a-z])"
_LONGEST_PATH = 400
_LONGEST_SCRIPT = 100_000


def kind_of(path: str) -> Kind:
    """Tests' data, helpers and snapshots are tests too. A file that is only partly set-up is code."""
    path = path[-_LONGEST_PATH:]
    if re.search(_SETUP, path):
        return "setup"
    if not re.search(_DOCUMENT, path):
        return "test" if _is_test_path(path) else "code"
    if path.startswith(("doc/", "docs/")) or path.endswith("README.md"):
        return "document"
    if _is_test_path(path):
        return "test"  # Prose among the tests is their data.
    return "document"


def _is_test_path(path: str) -> bool:
    if "src/main/" in path:
        return False  # Maven and Gradle keep only code there, whatever it is called.
    return is_named_as_test(path) or re.search(_TEST_FOLDER, path) is not None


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
        return re.search(_USES_A_RUNNER, text) is not None
    return is_partly_setup(path) or re.search(_MENTIONS_TESTS, text) is not None


def mentions_a_runner(script: str) -> bool:
    return re.search(_TEST_COMMAND, script[:_LONGEST_SCRIPT]) is not None
