"""Finds and writes the file that holds a client's hooks."""

import os
import shutil
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path

from runcard.ledger.base import system
from runcard.ledger.base.files import rewrite
from runcard.ledger.clients import HOOK_FILES, load_client
from runcard.ledger.clients.common_settings import read_settings
from runcard.ledger.clients.protocol import Places
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import Workspace

from . import opt_in

SHEBANG = "#!/bin/sh\n"
FOR_ALL = "--projects=all"
FOR_OPTED_IN = "--projects=opted-in"


def client_home(client: str) -> Path:
    home = load_client(client).home({**os.environ, "HOME": str(Path.home())})
    assert home is not None
    return home


def is_found(client: str) -> bool:
    program = load_client(client).settings().program
    return bool(shutil.which(program)) or client_home(client).is_dir()


def reads_only_start_folder(client: str) -> bool:
    """If so, only a hook in the user's settings runs when the client starts in a subfolder."""
    known = load_client(client).settings()
    top = Path("project")
    at_top = Places(home=Path("home"), start=top, top=top, main=top)
    below = Places(home=Path("home"), start=top / "below", top=top, main=top)
    return known.project_files(at_top)[0] not in known.project_files(below)


def user_file(client: str) -> Path:
    return load_client(client).settings().user_file(client_home(client))


def is_for_opted_in(commands: dict[str, str]) -> bool:
    return any(FOR_OPTED_IN in command for command in commands.values())


def places_of(client: str, workspace: Workspace, start: Path | None = None) -> list[Places]:
    """The client's places in this worktree, and then at the same folder of each other worktree."""
    home = client_home(client)
    root = Path(workspace.root)
    if start is None or not start.is_relative_to(root):
        start = root
    top = root
    worktrees = []
    git_top = git.top_of(os.fsencode(root))
    if git_top:
        top = Path(os.fsdecode(git_top))
        worktrees = worktrees_of(workspace)
    checkouts = [folder for folder in worktrees if git.is_top(os.fsencode(folder))]
    main = None
    if worktrees and worktrees[0] in checkouts:  # A bare repository has no main checkout.
        main = worktrees[0]
    every = []
    for checkout in dict.fromkeys([top, *checkouts]):
        same_folder = checkout / start.relative_to(top)
        if same_folder.is_dir():
            every.append(Places(home=home, start=same_folder, top=checkout, main=main or checkout))
    return every


def worktrees_of(workspace: Workspace) -> list[Path]:
    """As git lists them, with the main one first."""
    listing = git.ask(workspace.root, "worktree", "list", "--porcelain") or b""
    folders = []
    for line in os.fsdecode(listing).splitlines():
        if line.startswith("worktree "):
            folders.append(Path(line.removeprefix("worktree ")))
    return folders


def project_files(client: str, workspace: Workspace) -> list[Path]:
    """Every file of the repository from which the client could take our hooks."""
    known = load_client(client).settings()
    files = []
    for places in places_of(client, workspace) + places_of(client, workspace, Path.cwd()):
        for path in known.project_files(places):
            if path != user_file(client) and path not in files:
                files.append(path)
    return files


def installed(client: str, places: Places) -> dict[Path, dict[str, str]]:
    """Our commands in each file that the client reads when it starts there, if they act there."""
    known = load_client(client).settings()
    files = []
    needed_folder = known.needed_folder(places)
    if needed_folder is None or needed_folder.is_dir():
        files.extend(known.project_files(places))
    files.append(known.user_file(places.home))
    commands_by_file = {}
    for path in files:
        commands = known.installed_commands(path, client)
        is_idle = is_for_opted_in(commands) and not opt_in.covering(client, places.start)
        if commands and not is_idle:
            commands_by_file[path] = commands
    return commands_by_file


def is_tracked(path: Path) -> bool:
    if not path.exists():
        return False
    return bool(git.ask(str(path.parent), "ls-files", "--", path.name))


def hide_from_git(workspace: Workspace, path: Path, *, hidden: bool) -> None:
    """The file names a path of this machine, so it should not be committed."""
    names = [name for name in HOOK_FILES if path.match(name)]
    if not names:
        return
    top = git.top_of(os.fsencode(workspace.root))
    if not top:
        return
    exclude = Path(os.fsdecode(git.shared_folder(top)), "info/exclude")
    entry = f"\n# runcard's hooks\n**/{names[0]}\n"
    before = read_settings(exclude) or ""
    is_hidden = entry in before
    if is_hidden == hidden:
        return
    if hidden:
        after = before + entry
    elif before.endswith(entry) or f"\n{entry}" in before:
        after = before.replace(entry, "")
    else:
        after = before.replace(entry, "\n")  # The entry's first line break is all that ends the line before it.
    exclude.parent.mkdir(exist_ok=True)
    rewrite(exclude, after)


def _our_program() -> list[str]:
    """By its full path, since a client's PATH is often not the shell's."""
    script = Path(sys.executable).with_name("runcard" + sysconfig.get_config_var("EXE"))
    if script.exists():
        return [str(script)]
    return [sys.executable, "-m", "runcard.cli"]


def our_command(client: str, ledger: str | None, *, record_only: bool = False) -> str:
    words = _our_program()
    if ledger:
        words += ["--ledger", os.path.abspath(ledger)]
    words += ["hook", client]
    if record_only:
        words.append("--record-only")
    return system.command_line(words)


def write(path: Path, text: str | None, *, executable: bool = False) -> None:
    """Replaces the file atomically, and keeps its mode. None deletes it, or empties it if `path` is a link."""
    target = path.resolve()
    if text is None and not path.is_symlink():
        target.unlink(missing_ok=True)
        _remove_empty_folders(path)
        return
    if not text:
        text = SHEBANG if executable else "{}\n"
    target.parent.mkdir(parents=True, exist_ok=True)
    rewrite(target, text, executable=executable)


def _remove_empty_folders(deleted: Path) -> None:
    """Removes a client's folders in a project, if they held nothing but the deleted file."""
    if deleted.parent.parent == Path.home():
        return
    for name in HOOK_FILES:
        if deleted.parent.match(os.path.dirname(name)):
            depth = name.count("/")
            with suppress(OSError):
                for folder in deleted.parents[:depth]:
                    folder.rmdir()
            return
