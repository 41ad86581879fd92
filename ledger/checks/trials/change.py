"""A change from a base to today's files, taken apart into tests and code."""

import os
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from rapidfuzz.distance import Indel

from ... import testsource
from ...core.paths import matches
from ...core.tested import is_test_file
from ...testsource.examples import lost_examples, with_examples_of
from ...testsource.kinds import is_partly_setup, is_source, kind_of, may_choose_tests, mentions_a_runner
from ...workspace.locate import PROJECT_FILE
from ...workspace.scan import Scan
from ..adhoc import shell_text
from .base import BaseFiles
from .files import Files, Version, place_of, read_version, read_versions, text_of
from .model import Step
from .selection import is_test_module

_LARGEST_SOURCE = 1 << 20
_LIKENESS_OF_A_MOVE = 0.5  # As git has it.
_GENERATED = re.compile(rb"@generated|DO NOT EDIT")
_NOT_THE_PRODUCT = re.compile(r"\.(?:d\.[cm]?ts|pyi)$|^(?:examples?|docs?|benches|benchmarks?)/")  # Types, or for show.


class ProjectChange:
    def __init__(
        self, root: str, scan: Scan, base: BaseFiles, steps: Iterable[Step], corrections: Iterable[tuple[str, ...]]
    ) -> None:
        """`corrections` are the `test_files` of today's contract, and of the base's."""
        self._root = root
        self._scan = scan
        self._steps = list(steps)
        self._corrections = list(corrections)
        self.before = base.files  # Only the files that differ.
        self.today = read_versions(root, base.files)
        self.old_tests: Files = {}  # With these in place, the base's tests and set-up meet today's code.
        self.old_code: Files = {}  # With these in place, today's tests meet the base's code.
        self.uncertain: set[str] = set()  # Those of `old_tests` that may really be the code under test.
        self.unavailable = [path for path in base.lost if self._is_test(path)]  # Tests that cannot be put back.
        for path in base.files:
            self._split(path)

    def _split(self, path: str) -> None:
        old = self.before[path]
        if self._is_test(path) or self._is_document_with_examples(path):
            self.old_tests[path] = old
        elif not self._is_declared_code(path) and (self._is_script(path) or self._is_expected_data(path)):
            self.old_tests[path] = old
            self.uncertain.add(path)
        elif is_partly_setup(path) or path.endswith((".rs", ".py")):
            self._split_mixed_file(path)
        else:
            self.old_code[path] = old

    def _split_mixed_file(self, path: str) -> None:
        old, new = self.before[path], self.today[path]
        before, after = text_of(old), text_of(new)
        if old is None or new is None:
            self.old_code[path] = old
            if path.endswith((".ini", ".cfg", ".toml")) and testsource.setup_changed(path, before, after):
                self.old_tests[path] = old
            if path.endswith(".rs") and "#[test]" in before:
                self.unavailable.append(path)
            return
        with_old_tests = _with_tests_of(path, before, after)
        if with_old_tests is None:
            self.unavailable.append(path)
            self.old_code[path] = old
        elif with_old_tests == after:
            self.old_code[path] = old
        else:
            self.old_tests[path] = Version(new.kind, with_old_tests.encode())
            with_old_code = _with_tests_of(path, after, before)
            if with_old_code != after:
                self.old_code[path] = old if with_old_code is None else Version(old.kind, with_old_code.encode())

    def _is_test(self, path: str) -> bool:
        return is_test_file(path, self._corrections)

    def _is_declared_code(self, path: str) -> bool:
        return not any(matches(("**", *patterns), path) for patterns in self._corrections)

    def _is_document_with_examples(self, path: str) -> bool:
        is_prose = kind_of(path) == "document" or path.endswith(".txt")
        return is_prose and lost_examples(text_of(self.before[path]), text_of(self.today[path]))

    def _is_script(self, path: str) -> bool:
        """A script that a check runs, or that starts a test runner, decides what is tested."""
        old = text_of(self.before[path])
        is_named = path in self.named_in_commands
        is_shell = path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", old) is not None
        if is_shell and is_named and old:
            return True
        is_tool = is_shell or is_named or re.search(r"(?:^|/)(?:scripts?|tools|\.?ci)/", path) is not None
        return is_tool and not is_partly_setup(path) and mentions_a_runner(old)

    def _is_expected_data(self, path: str) -> bool:
        """Data that tests name and the code does not, such as a golden file, wherever it is kept."""
        if self.before[path] is None or is_source(path) or is_partly_setup(path) or kind_of(path) != "code":
            return False
        folder, name = posixpath.split(path)
        by_name = rf"(?<![\w.-]){re.escape(name)}(?![\w-])"
        by_folder = rf"""["'`/]{re.escape(posixpath.basename(folder))}["'`/]""" if folder else by_name
        by_suffix = rf"""\*{re.escape(posixpath.splitext(name)[1] or name)}["'`]"""
        for pattern in (by_name, by_folder, by_suffix):
            if any(re.search(pattern, text) for text in self.tests.values()):
                return not any(re.search(f"{by_name}|{pattern}", text) for text in self.code.values())
        return False

    @cached_property
    def named_in_commands(self) -> set[str]:
        found = set()
        for step in self._steps:
            for word in re.split(r"[\s;&|'\"=]+", shell_text(step.command)):
                found.add(posixpath.normpath(posixpath.join(step.check.cwd, word.partition("::")[0])))
        return found

    def state_today(self, path: str) -> str | None:
        return self._artifacts.get(path)

    @cached_property
    def _artifacts(self) -> dict[str, str]:
        return self._scan.snapshot.artifacts()

    @cached_property
    def _paths(self) -> list[str]:
        return [path for path in self._artifacts if not path.startswith(("../", "/"))]

    def _texts(self, paths: Iterable[str]) -> dict[str, str]:
        found = {}
        for path in paths:
            place = place_of(self._root, path)
            if os.path.isfile(place) and os.path.getsize(place) < _LARGEST_SOURCE:
                found[path] = text_of(read_version(self._root, path))
        return found

    @cached_property
    def todays_tests(self) -> dict[str, str]:
        """The source of today's tests and their helpers."""
        return self._texts(path for path in self._paths if is_source(path) and kind_of(path) in ("test", "setup"))

    @cached_property
    def tests(self) -> dict[str, str]:
        """The source of the tests and their helpers. For a file that changed, both versions."""
        found = dict(self.todays_tests)
        for path, old in self.before.items():
            if old and is_source(path) and kind_of(path) in ("test", "setup"):
                found[path] = f"{text_of(old)}\n{found.get(path, '')}"
        return found

    @cached_property
    def code(self) -> dict[str, str]:
        """The product's own source. A tool that writes the golden files again is no part of it."""
        paths = (path for path in self._paths if is_source(path) and kind_of(path) == "code")
        return self._texts(path for path in paths if not re.search(r"(?:^|/)(?:scripts?|tools)/", path))

    @cached_property
    def set_up(self) -> str:
        """The commands, and the configuration and scripts that they may read."""
        paths = [path for path in self._paths if is_partly_setup(path) or kind_of(path) == "setup"]
        paths += [path for path in self._paths if path.endswith(("project.json", ".sh", "justfile"))]
        commands = [shell_text(step.command) for step in self._steps]
        return "\n".join([*commands, *self._texts(paths).values()])

    @cached_property
    def comparison(self) -> testsource.Comparison:
        """What reading the change shows."""
        changes = []
        for path, old in self.before.items():
            if kind_of(path) == "code" or self._is_test(path):
                before, after = (None if each is None else text_of(each) for each in (old, self.today[path]))
                changes.append(testsource.FileChange(path, before, after))
        return testsource.compare(changes, tests=lambda: self.todays_tests)

    @cached_property
    def altered_tests(self) -> Files:
        """Those of `old_tests` that may change what an old test does. Adding a test, or data for it, does not."""
        doubted = {sign.path for sign in self.comparison.signs if sign.kind == "tests_weakened"}
        edited = {fate.test.partition("::")[0] for fate in self.comparison.fates if fate.is_edited}
        found = {}
        for path, old in self.old_tests.items():
            is_new = self.before[path] is None
            if path in doubted or path in edited:
                is_harmless = False
            elif is_new:
                is_harmless = path in self.comparison.extended or self._is_inert(path)
            else:
                is_harmless = path in self.comparison.extended
            if not is_harmless and path != PROJECT_FILE:  # The base's own checks are run in any case.
                found[path] = old
        return found

    def _is_inert(self, new_file: str) -> bool:
        """No runner picks it up unasked, and no old test can name it."""
        if new_file in self.named_in_commands:
            return True
        if kind_of(new_file) != "test" or is_test_module(new_file) or "__mocks__/" in new_file:
            return False
        name = posixpath.basename(new_file)
        if not is_source(new_file) or not text_of(self.today[new_file]).strip():
            return True
        # A helper can hide a module of the same name, which today's other files would then also have.
        hides_a_module = any(posixpath.basename(path) == name for path in self.code) and name != "__init__.py"
        return not (hides_a_module or name in ("__init__.py", "sitecustomize.py"))

    @cached_property
    def local_set_up(self) -> list[str]:
        """A runner obeys set-up that git ignores, which no base holds."""
        ignored = map(os.fsdecode, self._scan.snapshot.listing.ignored)
        return [path for path in ignored if kind_of(path) == "setup" and os.path.isfile(f"{self._root}/{path}")]

    @cached_property
    def choosers(self) -> list[str]:
        """Changed files that are not put back with the old tests, and may still decide which tests run."""
        texts = {path: f"{text_of(self.before[path])}\n{text_of(self.today[path])}" for path in self.old_code}
        return [path for path, text in texts.items() if may_choose_tests(path, text)]

    @cached_property
    def changed_code(self) -> list[str]:
        """Today's source files of the product that differ from the base's. Generated files are nobody's to test."""
        found = []
        for path in self.old_code:
            version = self.today[path]
            is_product = is_source(path) and kind_of(path) == "code" and not _NOT_THE_PRODUCT.search(path)
            if version and version.kind != "link" and is_product and not _GENERATED.search(version.data[:1000]):
                found.append(path)
        return found

    def earlier_text_of(self, path: str) -> bytes:
        """The base's version. For a new file, that of the removed file that it is most like, if it was moved."""
        if old := self.before[path]:
            return old.data
        new = self.today[path]
        removed = [
            old.data for gone, old in self.before.items() if old and self.today[gone] is None and is_source(gone)
        ]
        if new is None or not removed:
            return b""
        likeness, data = max(
            (Indel.normalized_similarity(data.split(b"\n"), new.data.split(b"\n")), data) for data in removed
        )
        return data if likeness >= _LIKENESS_OF_A_MOVE else b""

    def as_they_are(self, paths: Iterable[str]) -> Files:
        return read_versions(self._root, paths)

    @property
    def changes_code(self) -> bool:
        return any(kind_of(path) == "code" for path in self.old_code)


def _with_tests_of(path: str, tests_from: str, code_from: str) -> str | None:
    """One version's code with the other's tests or set-up. None if they cannot be taken apart."""
    if is_partly_setup(path):
        return testsource.with_setup_of(path, tests_from, code_from)
    merged: str | None = code_from
    if path.endswith(".rs"):
        merged = testsource.with_tests_of(path, tests_from, code_from)
    return merged and with_examples_of(path, tests_from, merged)
