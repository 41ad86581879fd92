"""What a git commit holds, in the same terms as a scan."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from hashlib import sha256
from tempfile import TemporaryFile
from typing import IO

from ..base import system
from ..base.errors import BadInput
from ..core.caches import is_never_watched
from ..store.contents import state_of
from ..store.key import is_keyed
from ..store.log import Log
from . import git
from .locate import Workspace, path_bytes, path_text

BlobDigests = dict[bytes, str]  # The SHA-256 of each blob that has been read, by git's name for it.

_TYPES = {b"100755": "exec" if system.HAS_EXEC_BIT else "file", b"120000": "link"}
_SUBMODULE = b"160000"
_CONVERSIONS = ("text", "eol", "crlf", "filter", "ident", "working-tree-encoding")
_NO_DOWNLOADS = ("-c", "lfs.url=file:///dev/null")  # Git LFS would fetch a file that it lacks.


def resolve(workspace: Workspace, revision: str) -> str:
    answer = git.ask(workspace.root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not answer and git.top_of(os.fsencode(workspace.root)) is None:
        raise BadInput(f"{workspace.root} is not in a git repository, so it has no '{revision}'. Run `git init` there.")
    if not answer:
        raise BadInput(f"git knows no commit '{revision}' in {workspace.root}. Name one that it has, or commit first.")
    return answer.decode().strip()


def merge_base(workspace: Workspace, revision: str) -> str | None:
    """Where HEAD left the revision's history. A shallow clone may not reach back that far."""
    answer = git.ask(workspace.root, "merge-base", "--end-of-options", revision, "HEAD")
    return answer.decode().strip() if answer else None


def file_at(workspace: Workspace, revision: str, path: str) -> bytes | None:
    return git.ask(workspace.root, "cat-file", "blob", f"{resolve(workspace, revision)}:./{path}")


def artifacts_in(root: bytes, commit: bytes, prefix: bytes = b"", known: BlobDigests | None = None) -> dict[str, str]:
    """Every file of the commit under `root`, through those submodules that are checked out."""
    known = {} if known is None else known
    listing = git.ask(root, "ls-tree", "-r", "-z", commit)
    if listing is None:
        return {path_text(prefix): "missing"}
    artifacts: dict[str, str] = {}
    blobs = []
    for line in filter(None, listing.split(b"\0")):
        header, _, path = line.partition(b"\t")
        mode, _, name = header.split()
        if mode != _SUBMODULE and not is_never_watched(path_text(path)):
            blobs.append((mode, name, path))
        elif mode == _SUBMODULE and os.path.lexists(os.path.join(root, path, b".git")):
            artifacts |= artifacts_in(os.path.join(root, path), name, prefix + path + b"/", known)
    unread = list({name for _, name, _ in blobs if known.get(name, "missing") == "missing"})
    if unread:
        known.update(zip(unread, _digests(root, unread), strict=True))
    for mode, name, path in blobs:
        artifacts[path_text(prefix + path)] = f"{_TYPES.get(mode, 'file')}:{known[name]}"
    return artifacts


def differences(
    log: Log, workspace: Workspace, commit: str, tested: dict[str, str], known: BlobDigests | None = None
) -> dict[str, str | None]:
    """The paths at which a checkout of the commit would differ from the tested files, with the commit's plain"
    " states."""
    committed = artifacts_in(os.fsencode(workspace.root), commit.encode(), known=known)
    if committed == tested:
        return {}
    tested = {path: _plain_if_same(log, state, committed.get(path)) for path, state in tested.items()}
    tested = _as_git_takes_them(workspace, commit, committed, tested)
    differing = sorted({path for path, _ in committed.items() ^ tested.items()})
    paths = [path for path in differing if path in committed or could_be_committed(path, tested[path])]
    # Line-ending rules and large-file filters make a checkout differ from what the commit stores.
    converted = _converted(workspace.root, [path for path in paths if path in committed and path in tested])
    for path, data in checked_out(workspace.root, commit, sorted(converted)).items():
        state = f"{committed[path].partition(':')[0]}:{sha256(data).hexdigest()}"
        if _plain_if_same(log, tested[path], state) == state:
            paths.remove(path)
    return {path: committed.get(path) for path in paths}


def _plain_if_same(log: Log, recorded: str, plain: str | None) -> str:
    """A keyed state in its plain form, if it is of the same bytes as `plain`."""
    if plain is None or not is_keyed(recorded):
        return recorded
    kind, _, digest = recorded.partition(":")
    plain_digest = plain.partition(":")[2]
    return f"{kind}:{plain_digest}" if log.key.in_place_of(plain_digest) == digest else recorded


def _as_git_takes_them(
    workspace: Workspace, commit: str, committed: dict[str, str], found: dict[str, str]
) -> dict[str, str]:
    """A checkout may be sparse, or on a disk that keeps neither modes nor the case of names."""
    names = r"^core\.(filemode|ignorecase|sparsecheckout)$"
    answer = git.ask(workspace.root, "config", "--type=bool", "--get-regexp", names) or b""
    settings = dict(line.split() for line in answer.decode().splitlines())
    if settings.get("core.ignorecase") == "true":
        found = _spelt_as_committed(committed, found)
    if settings.get("core.filemode") == "false":
        found = _with_committed_modes(committed, found)
    if settings.get("core.sparsecheckout") == "true":
        found = _left_out_of_the_checkout(workspace, commit, committed) | found
    return found


def _spelt_as_committed(committed: dict[str, str], found: dict[str, str]) -> dict[str, str]:
    missing = {path.casefold(): path for path in committed.keys() - found.keys()}
    respelt = {}
    for path, state in found.items():
        if path not in committed:
            path = missing.pop(path.casefold(), path)
        respelt[path] = state
    return respelt


def _with_committed_modes(committed: dict[str, str], found: dict[str, str]) -> dict[str, str]:
    states = dict(found)
    for path in found.keys() & committed.keys():
        if found[path].replace("exec:", "file:") == committed[path].replace("exec:", "file:"):
            states[path] = committed[path]
    return states


def _left_out_of_the_checkout(workspace: Workspace, commit: str, committed: dict[str, str]) -> dict[str, str]:
    """The files that a sparse checkout lacks, and that its index has just as the commit does."""
    entries = (git.ask(workspace.root, "ls-files", "-t", "-z") or b"").split(b"\0")
    skipped = {entry[2:] for entry in entries if entry.startswith(b"S ")}
    changed = git.ask(workspace.root, "diff-index", "--cached", "--name-only", "--relative", "-z", commit) or b""
    paths = map(path_text, skipped - set(changed.split(b"\0")))
    return {path: committed[path] for path in paths if path in committed}


def could_be_committed(path: str, state: str) -> bool:
    """Not what lies outside the repository, nor the ignore files that tools leave in their own folders."""
    is_outside = path.startswith(("../", "/")) or state.startswith(("rules:", "special:"))
    return not is_outside and not path.endswith("/.gitignore")


def _converted(root: str, paths: list[str]) -> set[str]:
    """Those that git may alter as it checks them out."""
    if not paths:
        return set()
    if git.ask(root, "config", "--type=bool-or-str", "core.autocrlf") == b"true\n":
        return set(paths)
    answer = git.ask(root, "check-attr", "-z", "--stdin", *_CONVERSIONS, given=b"\0".join(map(path_bytes, paths)))
    fields = (answer or b"").split(b"\0")
    settings = zip(fields[0::3], fields[2::3], strict=False)
    return {path_text(path) for path, value in settings if value not in (b"unspecified", b"unset")}


def checked_out(root: str, commit: str, paths: list[str]) -> dict[str, bytes]:
    """As a checkout of the commit would write them, also in submodules. One that cannot be had is left out."""
    if not paths:
        return {}
    found = files_at(Workspace(root), commit, paths)
    for path in _converted(root, list(found)):
        name = f"{commit}:./".encode() + path_bytes(path)
        data = git.ask(root, *_NO_DOWNLOADS, "cat-file", "--filters", name)
        if data is None:
            del found[path]
        else:
            found[path] = data
    lacking = [path for path in paths if path not in found]
    if not lacking:
        return found
    for folder, inner_commit in _submodules(root, commit).items():
        inner = [path.removeprefix(folder) for path in lacking if path.startswith(folder)]
        for path, data in checked_out(os.path.join(root, folder), inner_commit, inner).items():
            found[folder + path] = data
    return found


def _submodules(root: str, commit: str) -> dict[str, str]:
    """Each one's folder, with the commit that it is at."""
    found = {}
    for line in (git.ask(root, "ls-tree", "-r", "-d", "-z", commit) or b"").split(b"\0"):
        header, _, path = line.partition(b"\t")
        if header.startswith(_SUBMODULE):
            found[f"{path_text(path)}/"] = header.split()[2].decode()
    return found


def states_at(log: Log, workspace: Workspace, commit: str, paths: list[str]) -> dict[str, str]:
    """Of those of the paths that the commit has, as a scan would record them."""
    if not paths:
        return {}
    listing = git.ask(workspace.root, "--literal-pathspecs", "ls-tree", "-z", commit, "--", *map(path_bytes, paths))
    lines = (line.partition(b"\t") for line in (listing or b"").split(b"\0"))
    kinds = {path_text(path): _TYPES.get(header[:6], "file") for header, _, path in lines}
    found = checked_out(workspace.root, commit, paths)
    return {path: state_of(log, kinds.get(path, "file"), data) for path, data in found.items()}


def files_at(workspace: Workspace, commit: str, paths: list[str]) -> dict[str, bytes]:
    """As the commit stores them. One that it lacks, such as a submodule's, is left out."""
    names = [f"{commit}:./".encode() + path_bytes(path) for path in paths]
    found = zip(paths, _blobs(os.fsencode(workspace.root), names), strict=True)
    return {path: b"".join(chunks) for path, chunks in found if chunks is not None}


def objects(workspace: Workspace, names: list[str]) -> list[str | None]:
    """The id that each revision or `COMMIT:PATH` stands for."""
    given = "".join(f"{name}\n" for name in names).encode(errors="replace")
    lines = (git.ask(workspace.root, "cat-file", "--batch-check=%(objectname)", given=given) or b"").splitlines()
    return [None if b" " in line else line.decode() for line in lines] or [None] * len(names)


def contents(workspace: Workspace, blobs: Iterable[str]) -> dict[str, bytes]:
    names = list(set(blobs))
    found = zip(names, _blobs(os.fsencode(workspace.root), [name.encode() for name in names]), strict=True)
    return {name: b"".join(chunks) for name, chunks in found if chunks is not None}


def digests(workspace: Workspace, blobs: Iterable[str]) -> dict[str, str]:
    names = list(set(blobs))
    return dict(zip(names, _digests(os.fsencode(workspace.root), [name.encode() for name in names]), strict=True))


def _digests(root: bytes, names: list[bytes]) -> Iterator[str]:
    for chunks in _blobs(root, names):
        digest = sha256()
        for chunk in chunks or ():
            digest.update(chunk)
        yield "missing" if chunks is None else digest.hexdigest()


def _blobs(root: bytes, names: list[bytes]) -> Iterator[Iterator[bytes] | None]:
    """Each must be read to its end before the next is asked for."""

    def chunks(output: IO[bytes], left: int) -> Iterator[bytes]:
        while left and (chunk := output.read(min(left, 1 << 20))):
            left -= len(chunk)
            yield chunk
        output.read(1)

    with TemporaryFile() as asked:  # All at once, since asking for one at a time takes several times as long.
        asked.write(b"".join(name.replace(b"\n", b"?") + b"\n" for name in names))
        asked.seek(0)
        command = git.command(root, "cat-file", "--batch", "--buffer")
        with subprocess.Popen(command, stdin=asked, stdout=subprocess.PIPE, env=git.environment()) as process:
            assert process.stdout
            for _ in names:
                header = process.stdout.readline().split()
                yield chunks(process.stdout, int(header[2])) if len(header) == 3 and header[2].isdigit() else None
