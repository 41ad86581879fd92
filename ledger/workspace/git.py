"""The little that is asked of git. A scan never asks it whether a file changed."""

import os

from ..base.files import read_small


def command(folder: str | bytes, *arguments: str | bytes) -> list[str | bytes]:
    return ["git", "-C", folder, "-c", "core.fsmonitor=false", *arguments]


def environment() -> dict[str, str]:
    """What a git hook is told of its own repository would override `-C`."""
    from ..base.process import GIT_LOCATION

    return {name: value for name, value in os.environ.items() if name not in GIT_LOCATION}


def ask(
    folder: str | bytes, *arguments: str | bytes, given: bytes = b"", variables: dict[str, str] | None = None
) -> bytes | None:
    """Git's answer, or None if it is not installed or has none."""
    import subprocess

    env = environment() | (variables or {})
    try:
        done = subprocess.run(command(folder, *arguments), input=given, capture_output=True, env=env)
    except (OSError, ValueError):
        return None
    return done.stdout if done.returncode == 0 else None


def own_folder(top: bytes) -> bytes:
    """Where a worktree's index is. For a submodule or a linked worktree, `.git` is a file that says so."""
    dot_git = os.path.join(top, b".git")
    pointer = read_small(dot_git)
    return os.path.join(top, pointer.removeprefix(b"gitdir:").strip()) if pointer.startswith(b"gitdir:") else dot_git


def shared_folder(top: bytes) -> bytes:
    own = own_folder(top)
    return os.path.normpath(os.path.join(own, read_small(os.path.join(own, b"commondir")).strip()))


def head_of(folder: str) -> tuple[str | None, str | None]:
    """The commit and the branch that are checked out."""
    if top_of(os.fsencode(folder)) is None:
        return None, None
    answer = ask(folder, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD") or b""
    commit, _, ref = answer.decode(errors="replace").strip().partition("\n")
    if not ref.startswith("refs/heads/"):
        return commit or None, None
    return commit, ref.removeprefix("refs/heads/")


def is_sparse(folder: str) -> bool:
    has_list = os.path.exists(os.path.join(own_folder(top_of(os.fsencode(folder)) or b""), b"info/sparse-checkout"))
    return has_list and ask(folder, "config", "--bool", "core.sparseCheckout") == b"true\n"


def is_linked_worktree(top: bytes) -> bool:
    return os.path.exists(os.path.join(own_folder(top), b"commondir"))


def is_top(folder: bytes) -> bool:
    """An empty `.git` folder is no repository. Sandboxes leave those behind, as in /tmp."""
    return os.path.isfile(os.path.join(folder, b".git")) or os.path.lexists(os.path.join(folder, b".git/HEAD"))


def top_of(folder: bytes) -> bytes | None:
    while not is_top(folder):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def _variable(name: str) -> bytes:
    return os.fsencode(os.environ.get(name, ""))


def ignore_settings(folder: bytes, repository_config: bytes | None) -> tuple[bytes, bool, list[bytes]]:
    """The user's own ignore file, whether `core.ignoreCase` is on, and the settings files that could change either.

    Git is asked only where the text of those files leaves a doubt, since starting it is slow.
    """
    home = _variable("HOME") or os.path.expanduser(b"~")
    settings = os.path.join(_variable("XDG_CONFIG_HOME") or os.path.join(home, b".config"), b"git")
    configs = [
        _variable("GIT_CONFIG_GLOBAL") or os.path.join(home, b".gitconfig"),
        os.path.join(settings, b"config"),
        b"/etc/gitconfig",
    ]
    if repository_config:
        configs.append(repository_config)
    text = b"".join(map(read_small, configs)).lower()
    excludes = os.path.join(settings, b"ignore")
    may_name_a_file = b"excludesf" in text or b"[include" in text
    if may_name_a_file and (named := ask(folder, "config", "--path", "core.excludesFile")):
        excludes = os.path.join(folder, named.rstrip(b"\n"))
    ignores_case = b"ignorecase" in text
    if text.count(b"ignorecase") != text.count(b"\n\tignorecase = true\n"):  # Other than as `git init` writes it.
        ignores_case = ask(folder, "config", "--bool", "core.ignoreCase") == b"true\n"
    return excludes, ignores_case, configs
