"""A working copy of the project, in which tests can run without touching the real one."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...base.errors import StorageError
from ...base.lock import FileLock
from ...base.parallel import mapped
from ...core.caches import PACKAGES
from ...workspace import git
from ...workspace.listing import Listing
from ...workspace.locate import path_bytes
from .base import Files

_PREFIX = "runcard-scratch-"
_MOST_COPIED = 1 << 30, 30_000  # The bytes and files of an ignored folder, such as a build's. A larger one is left out.
_MOST_SIBLINGS = 200
_FILES_AT_ONCE = 1000
_TOOLS_FOLDERS = (PACKAGES.encode(), b".venv", b"venv", b"target")
_REMOVE_AFTER_US = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
# The copy uses the real virtual environment, so nothing may be written there.
_NO_INSTALLS = {"PYTHONDONTWRITEBYTECODE": "1", "UV_NO_SYNC": "1", "PIP_DRY_RUN": "1"}


class Scratch:
    def __init__(self, real: Path, folder: Path) -> None:
        self.real, self.root, self._folder = real, folder / "above" / (real.name or "root"), folder
        self.left_out: list[str] = []
        self._shown: Files = {}
        self._sound_folder = b""  # The last that was found to exist, and not to lead into the real project.

    @property
    def environment(self) -> dict[str, str]:
        paths = {name: self.moved(os.environ[name]) for name in ("PYTHONPATH", "NODE_PATH") if name in os.environ}
        paths["PYTHONPATH"] = os.pathsep.join(filter(None, (str(self._folder / "python"), paths.get("PYTHONPATH"))))
        paths["GOFLAGS"] = f"{os.environ.get('GOFLAGS', '')} -v".strip()  # Otherwise Go does not count its tests.
        return paths | _NO_INSTALLS | {"RUNCARD_REAL_ROOT": str(self.real), "RUNCARD_COPY_ROOT": str(self.root)}

    def moved(self, text: str) -> str:
        """With the copy's path wherever it has the project's."""
        return f"{text}/".replace(f"{self.real}/", f"{self.root}/").replace(f"{self.real} ", f"{self.root} ")[:-1]

    def fill(self, listing: Listing) -> None:
        """Ignored files come first, so that a build sees every source as newer than its own products."""
        real, root = os.fsencode(self.real) + b"/", os.fsencode(self.root) + b"/"
        folders, ignored, files = (
            [name for name in names if not name.startswith((b"../", b"/"))]
            for names in (listing.folders, listing.ignored, listing.files)
        )
        for name in folders:
            os.makedirs(root + name, exist_ok=True)
        for name in {*ignored, *(folder + each for folder in folders for each in _TOOLS_FOLDERS)}:
            if os.path.lexists(real + name):
                self._bring(os.fsdecode(name).rstrip("/"))

        def copy_from(first: int) -> None:
            for path in files[first : first + _FILES_AT_ONCE]:
                self._copy(real + path, root + path)

        list(mapped(copy_from, range(0, len(files), _FILES_AT_ONCE), is_worth_forking=True))
        self._surround()

    def _copy(self, source: bytes, target: bytes) -> None:
        with suppress(FileNotFoundError, FileExistsError):
            mode, folder = os.lstat(source).st_mode, target.rpartition(b"/")[0]
            if folder != self._sound_folder:
                os.makedirs(folder, exist_ok=True)
                if os.path.realpath(folder).startswith(os.fsencode(self.real) + b"/"):
                    return
                self._sound_folder = folder
            if stat.S_ISLNK(mode):
                os.symlink(self.moved(os.fsdecode(os.readlink(source))), target)
            elif stat.S_ISREG(mode):
                _copy_file(source, target, 0o755 if mode & 0o100 else 0o644)

    def _bring(self, name: str) -> None:
        source, target = self.real / name, self.root / name
        if source.name == PACKAGES and source.is_dir():
            self._bring_packages(source, target, _is_small(source))
        elif source.is_symlink() or not source.is_dir():
            self._copy(os.fsencode(source), os.fsencode(target))
        elif (source / "pyvenv.cfg").exists() or (source / "conda-meta").exists():
            shutil.rmtree(target, ignore_errors=True)
            target.unlink(missing_ok=True)
            target.symlink_to(source)
            self._sound_folder = b""
        elif (source / "CMakeCache.txt").exists() or not _is_small(source):  # CMake would write to the real folder.
            self.left_out.append(name)
        else:
            with suppress(shutil.Error):
                shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)

    def _bring_packages(self, source: Path, target: Path, are_few: bool) -> None:
        """Generators write among the packages, so they are copied. Of too many, only the tools' own folders are."""
        target.mkdir(parents=True, exist_ok=True)
        for entry in source.iterdir():
            if entry.is_symlink() or entry.is_file():
                self._copy(os.fsencode(entry), os.fsencode(target / entry.name))
            elif entry.name.startswith("@") or entry.name == ".bin":
                self._bring_packages(entry, target / entry.name, are_few)
            elif entry.name.startswith((".cache", ".vite", ".tmp")) or os.path.lexists(target / entry.name):
                continue
            elif are_few or (entry.name.startswith(".") and _is_small(entry)):
                with suppress(shutil.Error):
                    shutil.copytree(entry, target / entry.name, symlinks=True)
            else:
                (target / entry.name).symlink_to(entry)

    def _surround(self) -> None:
        """What a project may reach for: the folders beside it, git's history, and its own imports."""
        with suppress(OSError):
            for sibling in list(self.real.parent.iterdir())[:_MOST_SIBLINGS]:
                if sibling != self.real and sibling.name != ".git" and not self._folder.is_relative_to(sibling):
                    (self.root.parent / sibling.name).symlink_to(sibling)
        if git.is_top(os.fsencode(self.real)):
            git.ask(self._folder.as_posix(), "clone", "--quiet", "--shared", "--no-checkout", str(self.real), "clone")
            with suppress(OSError):
                (self._folder / "clone/.git").rename(self.root / ".git")
                git.ask(str(self.root), "remote", "remove", "origin")
                git.ask(str(self.root), "read-tree", "HEAD")
        (self._folder / "python").mkdir()
        shutil.copyfile(Path(__file__).with_name("redirect.py"), self._folder / "python/sitecustomize.py")

    def show(self, files: Files, today: Files) -> None:
        """Makes the copy hold today's files, apart from these."""
        wanted = {path: today[path] for path in self._shown} | files
        for path, version in sorted(wanted.items(), key=lambda item: item[1] is not None):
            place = self.root / os.fsdecode(path_bytes(path))
            if not place.parent.resolve().is_relative_to(self.root):
                continue  # It lies behind a link, which may lead to the real project.
            shutil.rmtree(place) if place.is_dir() and not place.is_symlink() else place.unlink(missing_ok=True)
            if version is None:
                with suppress(OSError):
                    os.removedirs(place.parent)  # An empty folder is still a package to Python.
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if version.kind == "link":
                place.symlink_to(self.moved(os.fsdecode(version.data)))
            else:
                place.write_bytes(version.data)
                place.chmod(0o755 if version.kind == "exec" else 0o644)
        self._shown = files

    @contextmanager
    def leaks(self) -> Iterator[list[str]]:
        """Collects the real files that were opened meanwhile, among those in which the copy differs."""
        found: list[str] = []
        try:
            from inotify_simple import INotify, flags

            kernel = INotify()
        except (ImportError, OSError):
            yield found
            return
        with kernel:
            watched = {}
            for path in self._shown:
                source = self.real / os.fsdecode(path_bytes(path))
                for place in (source, *source.parent.glob(f"__pycache__/{source.stem}.*.pyc")):
                    with suppress(OSError):
                        watched[kernel.add_watch(place, flags.OPEN | flags.ONESHOT)] = path
            yield found
            found += dict.fromkeys(watched[event.wd] for event in kernel.read(timeout=0) if event.mask & flags.OPEN)


def _copy_file(source: bytes, target: bytes, mode: int) -> None:
    """With half the system calls of `shutil`, which are most of the cost of small files."""
    original = os.open(source, os.O_RDONLY)
    try:
        try:
            copy = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        except FileExistsError:  # It came with an ignored folder.
            os.unlink(target)
            return _copy_file(source, target, mode)
        try:
            while data := os.read(original, 1 << 16):
                while data := data[os.write(copy, data) :]:
                    pass
        finally:
            os.close(copy)
    finally:
        os.close(original)


def _is_small(folder: Path) -> bool:
    size = number = 0
    for place, _, names in os.walk(folder):
        number += len(names)
        size += sum(os.lstat(os.path.join(place, name)).st_size for name in names)
        if size > _MOST_COPIED[0] or number > _MOST_COPIED[1]:
            return False
    return True


@contextmanager
def scratch_copy(root: str, listing: Listing) -> Iterator[Scratch]:
    """Another process removes it when this one ends, however that is. Failing that, the next copy does."""
    _remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with ExitStack() as stack:
        lock = FileLock(str(folder / "lock"), 1)
        stack.callback(lock.close)
        stack.enter_context(lock)
        argv, quiet = [sys.executable, "-I", "-S", "-c", _REMOVE_AFTER_US, str(folder)], subprocess.DEVNULL
        remover = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        stack.enter_context(remover) if len(listing.files) < _FILES_AT_ONCE else stack.callback(_let_go, remover)
        scratch = Scratch(Path(root), folder)
        scratch.fill(listing)
        yield scratch


def _let_go(remover: subprocess.Popen[bytes]) -> None:
    """Nobody need wait while a large copy is removed."""
    assert remover.stdin
    remover.stdin.close()
    threading.Thread(target=remover.wait, daemon=True).start()


def _remove_abandoned() -> None:
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
        lock = FileLock(str(path), 0)
        with suppress(StorageError, OSError), lock:
            if (path.parent / "above").exists():  # Otherwise its owner may be about to take the lock.
                shutil.rmtree(path.parent, ignore_errors=True)
        lock.close()
