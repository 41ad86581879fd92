"""Single files under `refs/runcard/` of a git remote.

Their objects pass through a temporary folder. The repository gains no object and no ref, so it keeps no erased text and
nothing that a stranger sent.
"""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ..base.errors import BadInput
from . import git

PREFIX = "refs/runcard/"
LARGEST_FILE = 2 << 20
_FILE = "evidence.json"
_LARGEST_DOWNLOAD = 4 * LARGEST_FILE
_TIMEOUT_S = 120
_OUR_REF = re.compile(rf"([0-9a-f]{{40,64}})\t({PREFIX}[0-9a-f]{{1,32}}/[0-9a-f-]{{1,64}})")
_IDENTITY = {f"GIT_{who}_{part}": "runcard" for who in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
_NO_UPKEEP = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "fetch.writeCommitGraph=false")
_ONLY_THAT_REF = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-filter", "--refmap=")


class Remote:
    def __init__(self, root: str, name: str, objects: str) -> None:
        self.name = name
        self._root = root
        self._objects = objects
        own = os.path.join(os.fsdecode(git.shared_folder(git.top_of(os.fsencode(root)) or b"")), "objects")
        Path(objects, "info").mkdir()
        Path(objects, "info", "alternates").write_bytes(os.fsencode(own) + b"\n")

    def refs(self) -> dict[str, str]:
        """The commit of each of runcard's refs there."""
        listing = self._git("ls-remote", "--refs", "--end-of-options", self.name, f"{PREFIX}*")
        found = map(_OUR_REF.fullmatch, listing.decode(errors="replace").splitlines())
        return {line[2]: line[1] for line in found if line}

    def read(self, ref: str, commit: str) -> bytes:
        self._git(*_NO_UPKEEP, "fetch", "--quiet", *_ONLY_THAT_REF, "--end-of-options", self.name, ref)
        if int(self._git("cat-file", "-s", f"{commit}:{_FILE}")) > LARGEST_FILE:
            raise BadInput(f"it is over {LARGEST_FILE >> 20} MB")
        return self._git("cat-file", "blob", f"{commit}:{_FILE}")

    def write(self, ref: str, data: bytes) -> None:
        """Its commit has no parent, so what it replaces is no part of its history."""
        blob = self._git("hash-object", "-w", "--stdin", given=data).decode().strip()
        tree = self._git("mktree", given=f"100644 blob {blob}\t{_FILE}\n".encode()).decode().strip()
        commit = self._git("commit-tree", "--no-gpg-sign", "-m", "Evidence", tree).decode().strip()
        self._push(f"+{commit}:{ref}")

    def delete(self, refs: list[str]) -> None:
        if refs:
            self._push(*(f":{ref}" for ref in refs))

    def _push(self, *updates: str) -> None:
        """It sends no code, so the hooks that guard code do not run."""
        options = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        self._git("push", *options, "--end-of-options", self.name, *updates)

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        variables = git.environment() | _IDENTITY | {"GIT_OBJECT_DIRECTORY": self._objects}
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            stdin.write(given)
            stdin.seek(0)
            command = git.command(self._root, *arguments)
            with subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=variables) as process:
                self._wait_within_limits(process)
            stderr.seek(0)
            stdout.seek(0)
            if process.returncode:
                raise BadInput(_cause_in(stderr.read(10_000)))
            return stdout.read(_LARGEST_DOWNLOAD)

    def _wait_within_limits(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + _TIMEOUT_S
        allowed_bytes = self._bytes_held() + _LARGEST_DOWNLOAD
        while process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            is_too_large = self._bytes_held() > allowed_bytes
            if is_too_large or time.monotonic() > deadline:
                process.terminate()
                raise BadInput(f"it is over {LARGEST_FILE >> 20} MB" if is_too_large else "git did not answer in time")

    def _bytes_held(self) -> int:
        total = 0
        for path in Path(self._objects).glob("*/*"):
            with suppress(OSError):  # Git renames its files as it goes.
                total += path.stat().st_size
        return total


def _cause_in(errors: bytes) -> str:
    lines = errors.decode(errors="replace").strip().splitlines() or ["git failed"]
    first = next((line for line in lines if re.match(r" ! |fatal|error", line)), lines[0])
    return re.sub(r"//[^/@ ]*@", "//", first).strip()  # A URL may hold a password.


@contextmanager
def remote(root: str, name: str) -> Iterator[Remote]:
    if git.top_of(os.fsencode(root)) is None:
        raise BadInput(f"{root} is not in a git repository, so it has no remote. Run `git init` there.")
    with TemporaryDirectory(prefix="runcard-", ignore_cleanup_errors=True) as objects:
        yield Remote(root, name, objects)


def names_of_remotes(root: str) -> list[str]:
    return os.fsdecode(git.ask(root, "remote") or b"").split()
