"""Matches the names that runners report with the tests that the source defines."""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache

Results = Mapping[str, str]  # `passed`, `failed` or `skipped`, by the name that the runner reports.

_SEPARATOR = r"::| > "


def executed(results: Results) -> set[str]:
    return {name for name, result in results.items() if result in ("passed", "failed")}


def with_result(results: Results, wanted: str) -> list[str]:
    return [name for name, result in results.items() if result == wanted]


def innermost_failures(results: Results) -> list[str]:
    """A test fails along with its subtests, and then only they count."""
    failed = with_result(results, "failed")
    return [name for name in failed if not any(other.startswith((f"{name}/", f"{name} ")) for other in failed)]


def function_of(name: str) -> str:
    """A reported name without its parameters or its subtest."""
    if " > " in name:
        return name
    if found := re.match(r"[^\s\[]+?::(?:Test|Fuzz|Example)\w*(?=/)", name):  # Go.
        return found[0]
    if found := re.match(r"\S+?\.py(?:::[^\s\[]+)+(?=[\[ ])|\w+(?:\.\w+)+(?= [\[(])|[\w.$]+::\w+(?=[\[(])", name):
        return found[0]
    return name


def title_of(test: str) -> str:
    """The last part of a test's name, whether it is reported or comes from the source."""
    name = function_of(test)
    if re.fullmatch(r"\w+(?:\.\w+)+", name):  # unittest.
        return name.rpartition(".")[2]
    return re.split(_SEPARATOR, name)[-1]


def path_of(test: str) -> str:
    """Of a test that the source defines, whose id is `path::name`."""
    return test.partition("::")[0]


class NameIndex:
    """Knows which file each reported name belongs to, where the name says."""

    def __init__(self, paths: Iterable[str], folders: Collection[str]) -> None:
        """`folders` are those in which the checks run."""
        self._folders = folders
        self._by_file_name: dict[str, list[str]] = {}
        for path in paths:
            self._by_file_name.setdefault(posixpath.basename(path), []).append(path)
        self._find = cache(self._path_ending_in)

    def file_of(self, name: str) -> str | None:
        first = re.split(_SEPARATOR, name)[0]
        if found := self._find(first):
            return found
        modules = function_of(name).split(".")  # unittest writes a module with dots, and then a class.
        if not all(part.isidentifier() for part in modules):
            return None
        while modules:
            if found := self._find("/".join(modules) + ".py"):
                return found
            modules.pop()
        return None

    def _path_ending_in(self, shown: str) -> str | None:
        candidates = self._by_file_name.get(posixpath.basename(shown), [])
        exact = {posixpath.normpath(posixpath.join(folder, shown)) for folder in self._folders}
        found = [path for path in candidates if path in exact]
        if not found:
            found = [path for path in candidates if f"/{path}".endswith(f"/{shown}")]
        return found[0] if len(found) == 1 else None

    def is_case_of(self, name: str, test: str) -> bool:
        """Whether a reported name is that test of the source, or one of its cases."""
        path, _, written = test.partition("::")
        if not function_of(name).endswith(re.split(_SEPARATOR, written)[-1]):
            return False
        if self.file_of(name) not in (None, path):
            return False
        written_parts = re.split(rf"{_SEPARATOR}|[.$]", written)
        return re.split(rf"{_SEPARATOR}|[.$]", function_of(name))[-len(written_parts) :] == written_parts

    def results_of(self, test: str, results: Results) -> set[str]:
        """How the cases of a test of the source ended. Empty if the runner named none."""
        title = re.split(_SEPARATOR, test)[-1]
        return {result for name, result in results.items() if title in name and self.is_case_of(name, test)}
