"""Narrows a trial to some test files, by leaving the others out of it. That works behind any launcher."""

import posixpath
import re
from collections.abc import Collection, Mapping

from ...testsource.kinds import is_named_as_test, is_source
from .model import Selection


def is_test_module(path: str) -> bool:
    """A file that a runner would run, as against a helper or data."""
    return is_named_as_test(path) and is_source(path)


def only_files(
    wanted: Collection[str], tests: Mapping[str, str], set_up: str, names: Collection[str] = ()
) -> Selection:
    """`tests` has the text of every test file and helper, and `set_up` that of the commands and configuration."""
    modules = {path: text for path, text in tests.items() if is_test_module(path)}
    helpers = "\n".join(text for path, text in tests.items() if path not in modules)
    kept = set(wanted)
    waiting = list(wanted)
    while waiting:  # A test module may inherit its tests from a wanted one.
        users = _naming(waiting.pop(), modules) - kept
        kept |= users
        waiting += users
    go_packages = {posixpath.dirname(path) for path in kept if path.endswith(".go")}
    kept |= {path for path in modules if path.endswith(".go") and posixpath.dirname(path) in go_packages}
    unread = "\n".join([set_up, helpers, *(tests.get(path, "") for path in kept)])
    while unread:  # Keep whatever the kept files name, since they may import it.
        words = set(_words(unread))
        needed = [path for path in modules if path not in kept and _module_name(path) in words]
        kept.update(needed)
        unread = "\n".join(modules[path] for path in needed)
    # Rust's test files are crates of their own only under tests/. Elsewhere they are modules of the code.
    left_out = [path for path in modules if path not in kept and not _is_rust_module(path)]
    return Selection(tuple(sorted(left_out)), tuple(sorted(names)))


def _module_name(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _words(text: str) -> list[str]:
    """Names as imports and commands spell them: `test_cart`, and `cart.test` with or without an extension."""
    return [*re.findall(r"[\w-]++", text), *re.findall(r"[\w.-]+?\.(?:test|spec|cy)\b(?![(-])", text)]


def _naming(path: str, modules: Mapping[str, str]) -> set[str]:
    name = _module_name(path)
    return {other for other, text in modules.items() if name in text and name in _words(text)}


def _is_rust_module(path: str) -> bool:
    return path.endswith(".rs") and posixpath.basename(posixpath.dirname(path)) != "tests"
