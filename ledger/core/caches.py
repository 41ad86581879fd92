"""What tools leave behind as they run. Unless git tracks them, these are not a project's files."""

from collections.abc import Set

_NEVER_WATCHED = frozenset((".git", ".hg", ".svn", ".jj", ".runcard"))
_NAMES = frozenset(
    """__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .pytype .import_linter_cache .testmondata
    .ipynb_checkpoints .turbo .parcel-cache .eslintcache .gradle .phpunit.cache .phpunit.result.cache .rspec_status
    .DS_Store""".split()
)
_COVERAGE = frozenset(
    (".coverage", "coverage.xml", "coverage.out", "coverage.lcov", "lcov.info", "htmlcov", ".nyc_output")
)
PACKAGES = "node_modules"
CACHE_PATTERNS = (*sorted(_NAMES | _COVERAGE), ".coverage.*", ".*.swp")
TEST_DATA_FOLDERS = ("fixtures", "__fixtures__", "testdata", "test-data", "test_data", "data", "resources")

_OF_AN_ENVIRONMENT = frozenset("pyvenv.cfg bin lib lib64 include share etc man .gitignore .lock CACHEDIR.TAG".split())
_COVERAGE_MARKS = ("lcov.info", "coverage-final.json", ".last_run.json")
_COVERAGE_SCRIPTS = ("prettify.js", "sorter.js", "block-navigation.js")
_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".rb", ".go", ".rs", ".java", ".sh")


def is_cache_name(name: str, folder: str) -> bool:
    """A coverage file among a project's test data is test data."""
    if name in _COVERAGE or name.startswith(".coverage."):
        return not any(part in TEST_DATA_FOLDERS for part in folder.split("/"))
    return name in _NAMES or name in _NEVER_WATCHED or name == PACKAGES or (name[:1] == "." and name.endswith(".swp"))


def in_cache(path: str) -> bool:
    return any(is_cache_name(part, path) for part in path.split("/"))


def is_never_watched(path: str) -> bool:
    """Even where git tracks it: a ledger, or bytecode, which only repeats its source."""
    parts = path.split("/")
    return not _NEVER_WATCHED.isdisjoint(parts) or (parts[-2:-1] == ["__pycache__"] and path.endswith(".pyc"))


def made_by_tools(folder: str, names: Set[str]) -> Set[str]:
    """The entries of a folder with an everyday name that belong to a virtual environment, a build or a report."""
    if "pyvenv.cfg" in names and "bin" in names:
        return names & _OF_AN_ENVIRONMENT
    if folder == "target" and "CACHEDIR.TAG" in names:
        return names
    if folder == "coverage" and not names.isdisjoint(_COVERAGE_MARKS):
        has_source = any(name.endswith(_SOURCE_SUFFIXES) and name not in _COVERAGE_SCRIPTS for name in names)
        return frozenset() if has_source else names
    return frozenset()
