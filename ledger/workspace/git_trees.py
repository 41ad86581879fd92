"""Names files as git would name a commit of them, so that a verdict can be found from a commit made later.

Git works in an index and an object folder of its own here. The repository is never written to.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from ..core.paths import matches
from . import git
from .locate import Workspace, path_text

_OWN_SETTINGS = ("core.splitIndex=false", "core.trustctime=true", "core.checkStat=default", "core.ignoreStat=false")


class _GitRefused(Exception):
    pass


class _OwnIndex:
    def __init__(self, root: str, folder: str, objects: str) -> None:
        self.root, self.file = root, os.path.join(folder, "index")
        self._variables = {"GIT_INDEX_FILE": self.file, "GIT_OBJECT_DIRECTORY": folder}
        os.mkdir(os.path.join(folder, "info"))
        with open(os.path.join(folder, "info", "alternates"), "wb") as file:
            file.write(os.fsencode(objects))

    def ask(self, *arguments: str | bytes, given: Iterable[bytes] = ()) -> list[bytes]:
        settings = [word for each in (*_OWN_SETTINGS, f"core.hooksPath={os.devnull}") for word in ("-c", each)]
        data = b"".join(each + b"\0" for each in given)
        if (answer := git.ask(self.root, *settings, *arguments, given=data, variables=self._variables)) is None:
            raise _GitRefused
        return [each for each in answer.split(b"\0") if each]

    def tree_without(self, patterns: tuple[str, ...]) -> str:
        if patterns:
            unwanted = [path for path in self.ask("ls-files", "-z") if matches(patterns, path_text(path))]
            self.ask("update-index", "--force-remove", "-z", "--stdin", given=unwanted)
        (top,) = self.ask("write-tree", "--missing-ok")
        return self.ask("rev-parse", top.strip() + b":./")[0].decode().strip()


@contextmanager
def _own_index(workspace: Workspace, top: bytes) -> Iterator[_OwnIndex]:
    with suppress(_GitRefused, OSError), TemporaryDirectory(prefix="runcard-index-") as folder:
        yield _OwnIndex(workspace.root, folder, os.path.join(os.fsdecode(git.shared_folder(top)), "objects"))


def tree_of_commit(workspace: Workspace, commit: str, leave_out: tuple[str, ...]) -> str | None:
    with _own_index(workspace, git.top_of(os.fsencode(workspace.root)) or b"") as index:
        index.ask("read-tree", "--no-sparse-checkout", commit)
        return index.tree_without(leave_out)
    return None


def tree_of_files(
    workspace: Workspace, seen: Collection[str], leave_out: tuple[str, ...], is_output: Callable[[str], bool]
) -> str | None:
    """As `git add -A` would make it of the files that a scan has `seen`, but for outputs that git does not track.

    None outside git, and where no commit could hold these files, as with a changed submodule.
    """
    if (top := git.top_of(root := os.fsencode(workspace.root))) is None:
        return None
    with _own_index(workspace, top) as index:
        with suppress(FileNotFoundError):
            shutil.copy2(os.path.join(git.own_folder(top), b"index"), os.fsencode(index.file))
        prefix, doubted = b"".join(index.ask("rev-parse", "--show-prefix")).removesuffix(b"\n"), []
        for entry in index.ask("ls-files", "--stage", "-v", "-z"):
            header, _, path = entry.partition(b"\t")
            place = os.path.join(root, path)
            if header[2:].startswith(b"160000"):
                if git.is_top(place) and git.ask(place, "status", "--porcelain", "--ignore-submodules=none") != b"":
                    return None
            elif header.endswith(b" 0") and _could_fool_git(place, flag=header[:1]):
                doubted.append(header[2:] + b"\t" + prefix + path)
        index.ask("update-index", "-z", "--index-info", given=doubted)  # It forgets their times and flags.
        others = index.ask("ls-files", "--others", "--exclude-standard", "-z")
        repositories = tuple(path_text(path) for path in others if path.endswith(b"/"))
        if repositories and any(path.startswith(repositories) for path in seen):
            return None
        new = [path for path in others if path_text(path) in seen and not is_output(path_text(path))]
        changed = index.ask("diff-files", "--name-only", "--relative", "-z")
        index.ask("update-index", "--add", "--remove", "--replace", "--info-only", "-z", "--stdin", given=changed + new)
        return index.tree_without(leave_out)
    return None


def _could_fool_git(path: bytes, flag: bytes) -> bool:
    """Git takes a file as unchanged if it was told to, or if its time was put back within the second."""
    try:
        status = os.lstat(path)
    except OSError:
        return flag.upper() != b"S"  # A sparse checkout leaves it out.
    return flag != b"H" or status.st_ctime_ns != status.st_mtime_ns
