"""What tools leave behind as they run. These are never artifacts, whether or not git ignores them."""

from __future__ import annotations

import os

_NAMES = frozenset(
    b""".git .hg .svn .jj .runcard __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .pytype
    .import_linter_cache .testmondata .ipynb_checkpoints node_modules .turbo .parcel-cache .eslintcache .gradle
    .phpunit.cache .phpunit.result.cache .rspec_status .DS_Store""".split()
)
_COVERAGE = frozenset(
    (b".coverage", b"coverage.xml", b"coverage.out", b"coverage.lcov", b"lcov.info", b"htmlcov", b".nyc_output")
)
_HOLD_TEST_DATA = frozenset(
    (b"fixtures", b"__fixtures__", b"testdata", b"test-data", b"test_data", b"data", b"resources")
)
# Folders with everyday names, which count only when they hold one of these.
_MARKED = {
    b"coverage": (b"lcov.info", b"coverage-final.json", b".last_run.json"),
    b"target": (b"CACHEDIR.TAG",),
}


def is_cache_name(name: bytes, folder: bytes) -> bool:
    """A coverage file among a project's test data is test data."""
    if name in _COVERAGE or name.startswith(b".coverage."):
        return _HOLD_TEST_DATA.isdisjoint(folder.split(b"/"))
    return name in _NAMES or (name[:1] == b"." and name.endswith(b".swp"))


def is_cache_folder(path: bytes, names: set[bytes]) -> bool:
    is_virtual_environment = b"pyvenv.cfg" in names and b"bin" in names
    return is_virtual_environment or not names.isdisjoint(_MARKED.get(os.path.basename(path), ()))


def in_cache(path: bytes) -> bool:
    """For a path that git tracks. Committed packages are part of the project; committed bytecode is not."""
    return any(is_cache_name(part, path) and part != b"node_modules" for part in path.split(b"/"))
