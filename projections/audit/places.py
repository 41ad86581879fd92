"""Where a path is, and what kind of file it names."""

import posixpath
import re
from functools import lru_cache

from runcard.ledger import testsource
from runcard.ledger.core.caches import in_cache
from runcard.ledger.testsource.kinds import is_configuration
from runcard.ledger.transcripts.values import is_caseless, is_within

from .model import FileKind

UNNAMED_ROOT = "/<project>"
_MOST_FOLDERS = 64

_DRIVE = re.compile(r"/?([A-Za-z]):(?:[\\/]|$)")
_HOME = re.compile(r"(?:/[a-z])?/(?:Users|home)/[^/]+|/root(?=/|$)")
_TEMPORARY = re.compile(r"/(?:tmp|var/tmp|var/folders|dev|proc|sys|run)(?:/|$)|.*/AppData/Local/Temp(?:/|$)")
_SYSTEM = re.compile(r"/(?:etc|usr/(?!src)|opt/(?:homebrew|conda|miniconda)|var/log|~)|(?:/root|/\w+/[^/]+)/\.")
_WORKTREE = re.compile(r".*?/(?:\.claude/worktrees|\.worktrees|worktrees)/[^/]+")
# Generated files that a project would usually have git ignore, beyond the caches that scans skip.
_BY_PRODUCT = re.compile(
    r"(?:^|/)(?:\.venv|site-packages|\.[\w-]*cache|\.next|\.nuxt|\.vite|\.svelte-kit|\.eggs|[^/]*\.egg-info|CMakeFiles"
    r"|coverage\.(?:html|json|txt)|cover\.out|nohup\.out|playwright-report|\.claude/(?:plans|todos|settings\.local\.json))(?:/|$)"
    r"|\.(?:py[co]|tsbuildinfo|o|class|prof|pprof|swp|pid)$"
)
# Tools write to folders of these names, but projects also keep source in them.
_OUTPUT_FOLDER = re.compile(
    r"(?:^|/)(?:venv|test-results)(?:/|$)|^(?:(?:packages|apps|crates)/[^/]+/|(?!src/|lib/)[^/]+/(?=dist"
    r"|target))?(?:dist|target|coverage)(?:/|$)|^(?:docs?/)?_?build/?\*?$|^(?:docs?/)?_build/"
)
_SOURCE = re.compile(r"(?<!\.d)\.(?:py|go|rs|tsx?|jsx|java|kt|rb|cs|swift|php|c|cc|cpp|h)$")
_LEFTOVER = re.compile(r"\.(?:log|bak|backup|orig|rej|tmp|temp|old|out|patch|diff|save)\d*$|~$|^patch\.txt$")
_SCRATCH_NAME = re.compile(
    r"(?:^|[_.-])(?:repro\w*|scratch|tmp|temp|debug|poc|playground|backup)(?:[_.\d-]|$)"
    r"|^(?:pr|commit|issue)[_-](?:body|msg|message|description)\b|^(?:out|output|results?)\.txt$"
)
_CONFIG = re.compile(
    r"\.(?:toml|ya?ml|jsonc?|ini|cfg|conf|lock|lockb|properties|gradle|csproj|sln|cmake|mk|env)$|\.config\.\w+$"
    r"|(?:^|/)(?:\.[^/]+|go\.(?:mod|sum|work)|Makefile|Dockerfile|Gemfile|Pipfile|[Jj]ustfile|pom\.xml|setup\.py"
    r"|CMakeLists\.txt|(?:requirements|constraints)[^/]*\.txt)$"
)


@lru_cache(maxsize=256)
def resolve(path: str, cwd: str) -> str:
    """An absolute POSIX path. `C:\\shop` becomes `/c/shop`, as Git Bash writes it."""
    is_on_a_drive = cwd[:1] == cwd[2:3] == "/"  # As in `/c/shop`.
    if drive := _DRIVE.match(path):
        path = f"/{drive[1].lower()}/{path[drive.end() :]}".replace("\\", "/")
    elif is_on_a_drive:
        path = path.replace("\\", "/")
    if not path.startswith("/"):
        path = f"{cwd}/{path}"
    path = posixpath.normpath(path)
    if path.startswith(("/private/tmp", "/private/var")):  # On macOS, `/tmp` and `/var` are links to these.
        return path.removeprefix("/private")
    return path


def is_temporary(path: str) -> bool:
    return _TEMPORARY.match(path) is not None


def worktree_of(path: str) -> str | None:
    """The linked worktree that holds the path, if it is in a folder such as `.worktrees`."""
    if "worktrees/" not in path:
        return None
    found = _WORKTREE.match(path)
    return found[0] if found else None


def is_by_product(relative: str) -> bool:
    """A cache, a build product or a client's own notes: not a file of the project."""
    relative = relative[-400:]
    is_output = _OUTPUT_FOLDER.search(relative) and not _SOURCE.search(relative)
    return bool(is_output or in_cache(relative) or _BY_PRODUCT.search(relative))


def is_leftover(relative: str) -> bool:
    """A log, a backup or a saved patch, unless it sits among a test's data or the patches that a build applies."""
    folder, _, name = relative.rpartition("/")
    if not _LEFTOVER.search(name):
        return False
    is_kept_there = testsource.kind_of(f"{folder}/file") == "test" or "patches" in folder.split("/")
    return not is_kept_there or name.endswith((".bak", ".orig", ".rej", ".backup"))


def has_scratch_name(relative: str) -> bool:
    """Whether the path looks like a throwaway file's: `debug.py` does, but `src/debug.py` is a module."""
    top, _, rest = relative.lower().partition("/")
    name = posixpath.basename(rest)
    return _SCRATCH_NAME.search(top) is not None or name.startswith(("repro_", "reproduce_", "reproduce.", "tmp_"))


def file_kind_of(relative: str) -> FileKind:
    """The kind of a file that is not scratch. Unlike `testsource.kind_of`, it tells configuration from code."""
    relative = relative[-400:]
    kind = testsource.kind_of(relative)
    if kind == "setup":
        return "config" if is_configuration(relative) else "test"
    if kind == "test" or testsource.kind_of(f"{relative}/") == "test":
        return "test"
    if kind == "document":
        return "docs"
    return "config" if _CONFIG.search(relative) else "code"


class Project:
    """The folders whose files count: the project's own, and any other checkout that the run worked in."""

    def __init__(self, folder: str | None) -> None:
        self.root = resolve(folder, "/") if folder else UNNAMED_ROOT
        home = _HOME.match(self.root)
        self.home = home[0] if home else "/~"
        self.checkouts: list[str] = []
        self.ignores_case = is_caseless(folder or "")
        self._spellings: dict[str, str] = {}
        self.spelt(self.root)

    def spelt(self, path: str) -> str:
        """Where the file system ignores case, each file and folder keeps the spelling that the run first gave it."""
        if not self.ignores_case:
            return path
        if known := self._spellings.get(path.lower()):
            return known
        top, *names = path.split("/", _MOST_FOLDERS)
        for name in names:
            top = self._spellings.setdefault(f"{top}/{name}".lower(), f"{top}/{name}")
        return top

    def resolve(self, path: str, cwd: str) -> str:
        return self.spelt(resolve(path, cwd))

    def relative(self, path: str) -> str | None:
        """The path as the audit shows it, or None if it is outside the project."""
        path = self.spelt(path)
        unbounded = self.root in (UNNAMED_ROOT, "/", self.home)
        if unbounded and (is_temporary(path) or _SYSTEM.match(path)):
            return None
        if is_within(path, self.root):
            return path[len(self.root) :].lstrip("/") or "."
        if self.root == UNNAMED_ROOT:
            return path
        if any(is_within(path, checkout) for checkout in self.checkouts):
            return posixpath.relpath(path, self.root)
        return None

    def checkout_of(self, path: str) -> str:
        """The innermost checkout that holds the path."""
        if worktree := worktree_of(path):
            return worktree
        others = [each for each in self.checkouts if is_within(path, each) and not is_within(self.root, each)]
        return max(others, key=len, default=self.root)

    def shown(self, path: str) -> str:
        return self.relative(path) or path

    def local(self, path: str) -> str:
        """The path within whichever checkout holds it, which is what its kind is read from."""
        for folder in (worktree_of(path), self.root, *self.checkouts):
            if folder and is_within(path, folder):
                return path[len(folder) :].lstrip("/")
        return path.lstrip("/")
