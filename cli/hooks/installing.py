"""Puts a client's hooks where every worktree will read them, and takes them out again."""

import os
import re
import shlex
import shutil
from contextlib import suppress
from difflib import unified_diff
from pathlib import Path

from msgspec.structs import replace

from runcard.ledger.base.errors import BadInput
from runcard.ledger.base.phrases import listed
from runcard.ledger.clients import load_client
from runcard.ledger.clients.common_settings import read_settings
from runcard.ledger.clients.protocol import Places
from runcard.ledger.workspace import git
from runcard.ledger.workspace.locate import Workspace, is_home

from . import claims, opt_in, push_bypasses, push_script, settings

_SHELL_SHEBANG = re.compile(r"#!.*\b(?:ba|da|z|k)?sh\b.*\n")


class Installer:
    """Its messages are kept for the end, so that a closed pipe cannot leave the work half done."""

    def __init__(self, workspace: Workspace, *, dry_run: bool) -> None:
        self.workspace = workspace
        self.dry_run = dry_run
        self.done: list[str] = []
        self.advice: list[str] = []

    def install_for_user(self, client: str, command: str) -> None:
        known = load_client(client).settings()
        path = settings.user_file(client)
        before = read_settings(path)
        self._add(path, before, known.edited(before, path, client, f"{command} {settings.FOR_ALL}"))
        self._expect_two_hooks(client)
        self.advice.append(known.trust_step)

    def cover_subfolders(self, client: str, ledger: str | None, *, record_only: bool) -> None:
        """Opts this project in, and sees that the user's settings have a hook that acts for it."""
        if not settings.reads_only_start_folder(client) or is_home(self.workspace.root):
            return
        ledger = ledger and os.path.abspath(ledger)
        try:
            if not self.dry_run:
                opt_in.remember(client, opt_in.OptIn(root=self.workspace.root, ledger=ledger, record_only=record_only))
            if not _has_hook_for_all(client):
                self._set_hook_for_opted_in(client)
            self._expect_two_hooks(client)
        except (BadInput, OSError) as error:
            raise BadInput(
                f"{client} will run no hooks in a subfolder or a new worktree. Put this right, and install again:"
                f" {error}"
            ) from error

    def _expect_two_hooks(self, client: str) -> None:
        """The user's hook would make this folder too, but the project's may run before it."""
        if not self.dry_run:
            with suppress(OSError):
                os.makedirs(claims.folder_of(client), 0o700, exist_ok=True)

    def _set_hook_for_opted_in(self, client: str) -> None:
        path = settings.user_file(client)
        command = f"{settings.our_command(client, None)} {settings.FOR_OPTED_IN}"
        before = read_settings(path)
        after = load_client(client).settings().edited(before, path, client, command)
        if after != before:
            self._add(path, before, after)
            self.advice.append(f"The hooks in {path} cover subfolders. They act only in projects where you installed.")

    def install(self, client: str, command: str, *, is_named: bool) -> None:
        """A committed file is changed only for a client that was named: that ends a PASS, and shares a local path."""
        known = load_client(client).settings()
        worktrees = settings.places_of(client, self.workspace)
        targets = list(dict.fromkeys(known.project_files(places)[0] for places in worktrees))
        older_files = self._older_files(client, targets)
        own_target, *other_targets = targets
        is_installed = self._install_in(own_target, client, command, may_change_committed=is_named)
        for path in other_targets:
            self._install_in(path, client, command, may_change_committed=False)
        if is_installed:  # Otherwise the older hooks are the only ones that run.
            for path in older_files:
                self._remove_older(path, client, may_change_committed=is_named)
        self.advice.append(known.trust_step)
        if not self.dry_run and known.installed_commands(own_target, client):
            for folder in _needed_folders(client, worktrees):
                folder.mkdir(exist_ok=True)
            self._cover_later_worktrees(client, command, worktrees[0])

    def _older_files(self, client: str, targets: list[Path]) -> list[Path]:
        """The project's other files that have our hooks. A link to a target, or to the user's file, is not one."""
        known = load_client(client).settings()
        staying = {path.resolve() for path in (*targets, settings.user_file(client))}
        older = []
        for path in settings.project_files(client, self.workspace):
            if path.resolve() not in staying and known.installed_commands(path, client):
                older.append(path)
        return older

    def _install_in(self, path: Path, client: str, command: str, *, may_change_committed: bool) -> bool:
        """False if the file had to be left alone."""
        before = read_settings(path)
        after = load_client(client).settings().edited(before, path, client, command)
        is_committed = settings.is_tracked(path)
        changes_committed = is_committed and after != before
        if changes_committed and not may_change_committed:
            advice = f"{path} is committed, so it was left alone."
            if not settings.reads_only_start_folder(client):  # Otherwise the user's hook covers the project.
                advice += f" Use `runcard hooks install {client} --user`."
            self.advice.append(advice)
            return False
        self._add(path, before, after)
        if changes_committed:
            self.advice.append(f"{path} is committed, and now names a path of this machine. `--user` avoids that.")
        if not is_committed and not self.dry_run:
            settings.hide_from_git(self.workspace, path, hidden=True)
        return True

    def _remove_older(self, path: Path, client: str, *, may_change_committed: bool) -> None:
        if settings.is_tracked(path) and not may_change_committed:
            self.advice.append(
                f"{path} is committed, so runcard's older hooks were left in it. "
                f"`runcard hooks install {client}` takes them out."
            )
            return
        self._uninstall_from(path, client)

    def _cover_later_worktrees(self, client: str, command: str, here: Places) -> None:
        if settings.reads_only_start_folder(client):  # The user's hook covers them.
            self._set_post_checkout(client, None, here)
            return
        known = load_client(client).settings()
        path = known.project_files(here)[0]
        # A made-up folder, to ask which files the client would read if it started there.
        later_worktree = replace(here, start=here.top / "later", top=here.top / "later")
        if path in known.project_files(later_worktree) and not known.needed_folder(later_worktree):
            return
        install_again = command.replace(f" hook {client}", f" hooks install {client} --new-worktree")
        if not self._set_post_checkout(client, install_again, here):
            self.advice.append(
                f"{client} will not read them in a worktree that is added later. Install again there, or use `--user`."
            )

    def _set_post_checkout(self, client: str, command: str | None, here: Places) -> bool:
        """Has git run `command` in each new worktree, or no longer if it is None. False if the hook cannot be used."""
        top = os.fsencode(here.top)
        if not git.is_top(top):
            return True
        path = Path(os.fsdecode(git.shared_folder(top)), "hooks/post-checkout")
        before = settings.SHEBANG
        if path.exists():
            before = os.fsdecode(path.read_bytes())
        shebang, *lines = before.splitlines(keepends=True) or [""]
        mark = f"  # runcard: {client}\n"
        lines = [line for line in lines if not line.endswith(mark)]
        if command:
            if not _can_extend_git_hook(path, shebang, top):
                return False
            lines.insert(0, _in_new_worktree(command, here) + mark)
        after = shebang + "".join(lines)
        has_same_lines = sorted(after.splitlines()) == sorted(before.splitlines())
        if has_same_lines:
            return True
        settings.write(path, None if after == settings.SHEBANG else after, executable=True)
        if command:
            self.done.append(f"{path} now sets up {client} in each new worktree.")
        else:
            self.done.append(f"{path} no longer sets up {client} in each new worktree.")
        return True

    def uninstall(self, client: str, *, user: bool, project: bool) -> bool:
        """False if there was nothing to take out."""
        was_in_project = project and self._uninstall_from_project(client)
        was_for_user = self._uninstall_for_user(client, user=user, leaving=self.workspace if project else None)
        return was_in_project or was_for_user

    def _uninstall_from_project(self, client: str) -> bool:
        was_installed = opt_in.is_recorded(client, self.workspace)
        if was_installed and not self.dry_run:
            opt_in.forget(client, self.workspace)
            self.done.append(f"The user's hooks for {client} no longer cover {self.workspace.root}.")
        files = settings.project_files(client, self.workspace)
        for path in files:
            if self._uninstall_from(path, client):
                was_installed = True
        if not self.dry_run:
            self._clean_up_repository(client, files)
        return was_installed

    def _uninstall_for_user(self, client: str, *, user: bool, leaving: Workspace | None) -> bool:
        """The hook for projects that opted in stays for as long as any of them needs it, and no longer."""
        path = settings.user_file(client)
        is_for_opted_in = settings.FOR_OPTED_IN in (read_settings(path) or "")
        if not user and not is_for_opted_in:
            return False
        remaining = opt_in.roots(client, besides=leaving)
        if not remaining:
            if not self.dry_run:
                shutil.rmtree(claims.folder_of(client), ignore_errors=True)
            return self._uninstall_from(path, client)
        was_for_all = _has_hook_for_all(client)
        if was_for_all:
            self._set_hook_for_opted_in(client)
        if user and (was_for_all or is_for_opted_in):
            self.advice.append(f"{path} keeps hooks for {listed(remaining)}. They go once you uninstall there.")
        return was_for_all

    def _uninstall_from(self, path: Path, client: str) -> bool:
        """False if the file does not have our hooks."""
        before = read_settings(path)
        if before is None or "runcard" not in before:
            return False
        after = load_client(client).settings().edited(before, path, client, None)
        if after == before:
            return False
        self._remove(path, before, after)
        return True

    def _clean_up_repository(self, client: str, files: list[Path]) -> None:
        """Undoes what `install` did besides editing the client's settings."""
        worktrees = settings.places_of(client, self.workspace)
        self._set_post_checkout(client, None, worktrees[0])
        for path in files:
            settings.hide_from_git(self.workspace, path, hidden=False)
        for folder in _needed_folders(client, worktrees):
            with suppress(OSError):
                folder.rmdir()

    def install_push_guard(self, command: str) -> None:
        path = push_script.hook_file(self.workspace)
        before = read_settings(path)
        after = push_script.added(before, path, self.workspace, command)
        for other, text in push_script.installed_in(self.workspace).items():
            if other != path:
                self._remove(other, text, push_script.removed(text, self.workspace))
        needs_execute_bit = path.parent.name != ".husky"  # husky passes its hooks to `sh`.
        if before is not None and needs_execute_bit and not os.access(path, os.X_OK):
            if push_script.removed(before, self.workspace):
                self.advice.append(f"{path} was switched off. The guard switches it on, with all else that it holds.")
            if after == before:
                before = None  # So that it is written again, with the execute bit.
        self._add(path, before, after, executable=True)
        self.advice.append(
            "Each pushed commit must now have had a PASS on exactly its files. `git push --no-verify` skips this."
        )
        self.advice.extend(push_bypasses.other_ways_to_push(self.workspace))
        is_project_file = path.is_relative_to(self.workspace.root) and ".git" not in path.parts
        if is_project_file:
            self.advice.append(
                f"{path} has changed, and names paths of this machine. "
                "It guards nothing in other clones, nor in other worktrees until it is committed there."
            )

    def uninstall_push_guard(self) -> None:
        for path, text in push_script.installed_in(self.workspace).items():
            self._remove(path, text, push_script.removed(text, self.workspace))

    def _add(self, path: Path, before: str | None, after: str | None, *, executable: bool = False) -> None:
        if after == before:
            self.done.append(f"{path} already has runcard's hooks.")
        elif self.dry_run:
            self._preview(path, before, after)
        else:
            settings.write(path, after, executable=executable)
            self.done.append(f"Installed runcard's hooks in {path}.")

    def _remove(self, path: Path, before: str, after: str | None) -> None:
        if self.dry_run:
            self._preview(path, before, after)
        else:
            settings.write(path, after)
            self.done.append(f"Removed runcard's hooks from {path}.")

    def _preview(self, path: Path, before: str | None, after: str | None) -> None:
        old_lines = (before or "").splitlines()
        new_lines = (after or "").splitlines()
        for line in unified_diff(old_lines, new_lines, str(path), str(path), lineterm=""):
            self.done.append(line.expandtabs())


def _has_hook_for_all(client: str) -> bool:
    commands = load_client(client).settings().installed_commands(settings.user_file(client), client)
    return bool(commands) and not settings.is_for_opted_in(commands)


def _needed_folders(client: str, worktrees: list[Places]) -> list[Path]:
    known = load_client(client).settings()
    folders = []
    for places in worktrees:
        folder = known.needed_folder(places)
        if folder:
            folders.append(folder)
    return folders


def _can_extend_git_hook(path: Path, shebang: str, top: bytes) -> bool:
    if not _SHELL_SHEBANG.match(shebang):
        return False
    if git.ask(top, "config", "core.hooksPath"):  # Git then looks in another folder.
        return False
    if path.is_symlink():  # Other repositories may share the file.
        return False
    is_switched_off = path.exists() and not os.access(path, os.X_OK)
    return not is_switched_off


def _in_new_worktree(command: str, here: Places) -> str:
    """A line for `post-checkout`. Its first argument, the previous commit, is all zeros in a new worktree."""
    folder = shlex.quote(f"./{here.start.relative_to(here.top).as_posix()}")
    return f"case $1 in *[!0]*) ;; *) (cd {folder} && {command}) >/dev/null 2>&1 || true ;; esac"
