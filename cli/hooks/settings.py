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


def client_home(client: str) -> Path:
    home = load_client(client).home({**os.environ, "HOME": str(Path.home())})
    assert home is not None
    return home


def is_found(client: str) -> bool:
    return bool(shutil.which(load_client(client).settings().program)) or client_home(client).is_dir()


def places_of(client: str, workspace: Workspace, start: Path | None = None) -> list[Places]:
    """The client's places in this worktree, and then at the same folder of each other worktree."""
    home, root = client_home(client), Path(workspace.root)
    start = start if start and start.is_relative_to(root) else root
    found = git.top_of(os.fsencode(root))
    top = Path(os.fsdecode(found)) if found else root
    listing = os.fsdecode(git.ask(workspace.root, "worktree", "list", "--porcelain") or b"") if found else ""
    tops = [Path(line.removeprefix("worktree ")) for line in listing.splitlines() if line.startswith("worktree ")]
    checkouts = [each for each in tops if git.is_top(os.fsencode(each))]
    main = tops[0] if tops and tops[0] in checkouts else None  # A bare repository has no main checkout.
    every = [
        Places(home=home, start=each / start.relative_to(top), top=each, main=main or each)
        for each in dict.fromkeys([top, *checkouts])
    ]
    return [places for places in every if places.start.is_dir()]


def project_files(client: str, workspace: Workspace) -> list[Path]:
    """Every file of the repository from which the client could take our hooks."""
    known = load_client(client).settings()
    every = [*places_of(client, workspace), *places_of(client, workspace, Path.cwd())]
    files = (path for places in every for path in known.project_files(places))
    return [path for path in dict.fromkeys(files) if path != known.user_file(every[0].home)]


def installed(client: str, places: Places) -> dict[Path, dict[str, str]]:
    """Our commands in each file that the client reads when it starts there."""
    known = load_client(client).settings()
    is_blind = (needed := known.needed_folder(places)) and not needed.is_dir()
    files = [*([] if is_blind else known.project_files(places)), known.user_file(places.home)]
    return {path: commands for path in files if (commands := known.installed_commands(path, client))}


def is_tracked(path: Path) -> bool:
    return bool(path.exists() and git.ask(str(path.parent), "ls-files", "--", path.name))


def hide_from_git(workspace: Workspace, path: Path, *, hidden: bool) -> None:
    """The file names a path of this machine, so it should not be committed."""
    pattern = next((f"**/{name}" for name in HOOK_FILES if path.match(name)), None)
    if pattern and (top := git.top_of(os.fsencode(workspace.root))):
        exclude = Path(os.fsdecode(git.shared_folder(top)), "info/exclude")
        entry, before = f"\n# runcard's hooks\n{pattern}\n", read_settings(exclude) or ""
        if hidden != (entry in before):
            exclude.parent.mkdir(exist_ok=True)
            without = before.replace(entry, "" if before.endswith(entry) or f"\n{entry}" in before else "\n")
            rewrite(exclude, before + entry if hidden else without)


def our_command(client: str, ledger: str | None, *, record_only: bool = False) -> str:
    """By its full path, since a client's PATH is often not the shell's."""
    script = Path(sys.executable).with_name("runcard" + sysconfig.get_config_var("EXE"))
    words = [str(script)] if script.exists() else [sys.executable, "-m", "runcard.cli"]
    words += ["--ledger", os.path.abspath(ledger)] if ledger else []
    return system.command_line([*words, "hook", client, *(["--record-only"] if record_only else [])])


def write(path: Path, text: str | None, *, executable: bool = False) -> None:
    """All at once, through a link if the file is one, and with the mode that it had."""
    target = path.resolve()
    if text is None and not path.is_symlink():
        target.unlink(missing_ok=True)
        depth = next((name.count("/") for name in HOOK_FILES if path.parent.match(os.path.dirname(name))), 0)
        with suppress(OSError):  # A folder that held nothing else goes too.
            for folder in () if path.parent.parent == Path.home() else path.parents[:depth]:
                folder.rmdir()
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    rewrite(target, text or ("#!/bin/sh\n" if executable else "{}\n"), executable=executable)
