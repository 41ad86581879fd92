"""Puts a client's hooks where every worktree will read them, and takes them out again."""

import os
import re
import shlex
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path

from msgspec.structs import replace

from runcard.ledger.clients import load_client
from runcard.ledger.clients.common_settings import read_settings
from runcard.ledger.clients.protocol import Places
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import Workspace

from . import settings


class Installer:
    """What it has to say is kept for the end, so that a closed pipe cannot leave the work half done."""

    def __init__(self, workspace: Workspace, *, dry_run: bool) -> None:
        self.workspace, self.dry_run = workspace, dry_run
        self.done: list[str] = []
        self.advice: list[str] = []

    def install_for_user(self, client: str, command: str) -> None:
        known = load_client(client).settings()
        before = read_settings(path := known.user_file(settings.client_home(client)))
        self.change(path, before, known.edited(before, path, client, command), adding=True)
        self.advice.append(known.trust_step)

    def install(self, client: str, command: str, *, is_named: bool) -> None:
        """A committed file is changed only for a client that was named: that ends a PASS, and shares a local path."""
        known, every = load_client(client).settings(), settings.places_of(client, self.workspace)
        first, *others = [known.project_files(places)[0] for places in every]
        # An earlier install stays where it is, with the same command, which the client then runs once.
        files = settings.project_files(client, self.workspace)
        earlier = [path for path in files if known.installed_commands(path, client)]
        for path in dict.fromkeys([first, *others, *earlier]):
            after = known.edited(before := read_settings(path), path, client, command)
            is_shared = settings.is_tracked(path)
            if is_shared and after != before and not (is_named and path in (first, *earlier)):
                self.advice.append(
                    f"{path} is committed, so it was left alone. Use `runcard hooks install {client} --user`."
                )
                continue
            self.change(path, before, after, adding=True)
            if is_shared and after != before:
                self.advice.append(f"{path} is committed, and now names a path of this machine. `--user` avoids that.")
            elif not (self.dry_run or is_shared):
                settings.hide_from_git(self.workspace, path, hidden=True)
        self.advice.append(known.trust_step)
        if not self.dry_run and known.installed_commands(first, client):
            for folder in filter(None, map(known.needed_folder, every)):
                folder.mkdir(exist_ok=True)
            self._reach_further(client, command, every[0])

    def _reach_further(self, client: str, command: str, here: Places) -> None:
        """Sees to worktrees that are added later, and says where the hooks still will not run."""
        known, missed = load_client(client).settings(), []
        path, later = known.project_files(here)[0], replace(here, start=here.top / "later", top=here.top / "later")
        if path not in known.project_files(replace(here, start=here.start / "below")):
            missed.append("a subfolder")
        if path not in known.project_files(later) or known.needed_folder(later):
            again = command.replace(f" hook {client}", f" hooks install {client} --new-worktree")
            if not self._follow_new_worktrees(client, again, here):
                missed.append("a worktree that is added later")
        if missed:
            self.advice.append(
                f"{client} will not read them if it starts in {' or '.join(missed)}. `--user` covers every folder."
            )

    def _follow_new_worktrees(self, client: str, command: str | None, here: Places) -> bool:
        """Git runs `post-checkout` in a new worktree, with zeros for the commit before. False if it cannot be used."""
        if not git.is_top(top := os.fsencode(here.top)):
            return True
        path, mark = Path(os.fsdecode(git.shared_folder(top)), "hooks/post-checkout"), f"  # runcard: {client}\n"
        before = path.read_bytes() if path.exists() else b"#!/bin/sh\n"
        shebang, *lines = os.fsdecode(before).splitlines(keepends=True) or [""]
        lines = [each for each in lines if not each.endswith(mark)]
        if command:
            if not re.match(r"#!.*\b(?:ba|da|z|k)?sh\b.*\n", shebang) or git.ask(top, "config", "core.hooksPath"):
                return False
            if path.is_symlink() or (path.exists() and not os.access(path, os.X_OK)):  # Shared, or switched off.
                return False
            folder = shlex.quote(f"./{here.start.relative_to(here.top).as_posix()}")
            line = f"case $1 in *[!0]*) ;; *) (cd {folder} && {command}) >/dev/null 2>&1 || true ;; esac"
            lines.insert(0, line + mark)
        after = "".join([shebang, *lines])
        if sorted(after.splitlines()) != sorted(os.fsdecode(before).splitlines()):
            settings.write(path, None if after == "#!/bin/sh\n" else after, executable=True)
            self.done.append(f"{path} {'now sets' if command else 'no longer sets'} up {client} in each new worktree.")
        return True

    def uninstall(self, client: str, *, user: bool, project: bool) -> bool:
        """False if there was nothing to take out."""
        known, found = load_client(client).settings(), False
        files = settings.project_files(client, self.workspace) if project else []
        for path in [*files, *([known.user_file(settings.client_home(client))] if user else [])]:
            before = read_settings(path)
            if "runcard" in (before or "") and (after := known.edited(before, path, client, None)) != before:
                self.change(path, before, after, adding=False)
                found = True
        if project and not self.dry_run:
            every = settings.places_of(client, self.workspace)
            self._follow_new_worktrees(client, None, every[0])
            for path in files:
                settings.hide_from_git(self.workspace, path, hidden=False)
            for folder in filter(None, map(known.needed_folder, every)):
                with suppress(OSError):
                    folder.rmdir()
        return found

    def change(
        self, path: Path, before: str | None, after: str | None, *, adding: bool, executable: bool = False
    ) -> None:
        if after == before:
            self.done.append(f"{path} {'already has' if adding else 'does not have'} runcard's hooks.")
        elif self.dry_run:
            old, new = (before or "").splitlines(), (after or "").splitlines()
            self.done += map(str.expandtabs, unified_diff(old, new, str(path), str(path), lineterm=""))
        else:
            settings.write(path, after, executable=executable)
            verb, place = ("Installed", "in") if adding else ("Removed", "from")
            self.done.append(f"{verb} runcard's hooks {place} {path}.")
