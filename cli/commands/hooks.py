"""`hooks` and `hook`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients import CLIENTS, EXAMPLE_CLIENT

from .. import options
from ..context import Context
from ..output import NO, line, tell

if TYPE_CHECKING:
    from ..hooks.installing import Installer

_CLIENTS = click.Choice([*CLIENTS, "git"])
_record_only = click.option("--record-only", is_flag=True, help="Never send a false claim back. Gates still apply.")
_shared = options.together(
    click.argument("client", type=_CLIENTS, required=False),
    click.option("--user", is_flag=True, help="Edit the user's settings, for every project."),
    click.option("--dry-run", is_flag=True, help="Show the change, and make none."),
)


def _naming_a_client(handler: Callable[..., None]) -> Callable[..., None]:
    handler.__doc__ = (handler.__doc__ or "").format(client=EXAMPLE_CLIENT)
    return handler


@click.group("hooks")
@_naming_a_client
def hooks() -> None:
    """Record and gate a live agent, or guard `git push`.

    Example: runcard hooks install {client}
    """


@hooks.command("install")
@_shared
@_record_only
@click.option("--new-worktree", is_flag=True, hidden=True)  # Git is calling, so nothing committed may change.
@click.pass_obj
@_naming_a_client
def install(
    context: Context, client: str | None, user: bool, dry_run: bool, record_only: bool, new_worktree: bool
) -> None:
    """Add runcard's hooks to a client's settings, keeping everything else.

    With no client named, they are added to every client that is found.

    Example: runcard hooks install {client} --dry-run
    """
    from ..hooks import installing, settings

    if record_only and client == "git":
        raise click.UsageError("The git hook records nothing, so it has no --record-only.")
    found = [client] if client else list(filter(settings.is_found, CLIENTS))
    if not found:
        raise BadInput(f"No coding agent was found on the PATH or in your home folder. Name one: {', '.join(CLIENTS)}.")
    installer = installing.Installer(context.workspace, dry_run=dry_run)

    def install_one(name: str) -> None:
        command = settings.our_command(name, context.ledger_path, record_only=record_only)
        if name == "git":
            _edit_git(installer, user, command)
        elif user:
            installer.install_for_user(name, command)
        else:
            installer.install(name, command, is_named=bool(client) and not new_worktree)

    _each(found, install_one, installer)


@hooks.command("uninstall")
@_shared
@click.pass_obj
@_naming_a_client
def uninstall(context: Context, client: str | None, user: bool, dry_run: bool) -> None:
    """Take runcard's hooks out, keeping everything else.

    With no client named, they are all removed: the user's, the project's and git's.

    Example: runcard hooks uninstall {client} --user
    """
    from runcard.ledger.workspace.git import top_of

    from ..hooks import installing

    installer = installing.Installer(context.workspace, dry_run=dry_run)

    def uninstall_one(name: str) -> None:
        if name == "git":
            _edit_git(installer, user, None)
        elif not installer.uninstall(name, user=user or not client, project=not user) and client:
            installer.done.append(f"{name} does not have runcard's hooks {'for this user' if user else 'here'}.")

    has_git = not user and top_of(os.fsencode(context.workspace.root))
    _each([client] if client else [*CLIENTS, *(["git"] if has_git else [])], uninstall_one, installer)


def _each(clients: list[str], act: Callable[[str], None], installer: Installer) -> None:
    """Settings that cannot be edited do not hold up those of the other clients."""
    refusals = []
    for client in clients:
        try:
            act(client)
        except BadInput as error:
            refusals.append(str(error))
    for each in installer.done or ([] if refusals else ["Nothing was changed."]):
        line(each)
    for each in installer.advice:
        tell(each)
    if refusals:
        raise BadInput(" ".join(refusals))


def _edit_git(installer: Installer, user: bool, command: str | None) -> None:
    from runcard.ledger.clients.common_settings import read_settings

    from ..hooks import prepush

    if user:
        raise BadInput("A git hook belongs to one repository. Leave out --user.")
    workspace = installer.workspace
    path = prepush.hook_file(workspace)
    before = read_settings(path)
    after = prepush.added(before, path, workspace, command) if command else None
    for place, text in prepush.installed_in(workspace).items():
        if place != path or not command:
            installer.change(place, text, prepush.removed(text), adding=False)
    if command:
        is_off = before is not None and path.parent.name != ".husky" and not os.access(path, os.X_OK)
        if is_off and prepush.removed(before or ""):
            installer.advice.append(f"{path} was switched off. The guard switches it on, with all else that it holds.")
        installer.change(path, None if is_off and after == before else before, after, adding=True, executable=True)
        rule = "Each pushed commit must now have had a PASS on exactly its files. `git push --no-verify` skips this."
        installer.advice.append(rule)
        if path.is_relative_to(workspace.root) and ".git" not in path.parts:
            where = "in other clones, nor in other worktrees until it is committed there"
            installer.advice.append(f"{path} has changed, and names paths of this machine. It guards nothing {where}.")


@options.command("hook")
@click.argument("client", type=_CLIENTS)
@_record_only
@_naming_a_client
def hook(context: Context, client: str, record_only: bool) -> None:
    """Handle one hook payload from stdin. Clients call this; people need not.

    Example: runcard hook {client} < payload.json
    """
    if client != "git":
        from ..hooks.entry import handle

        handle(client, sys.stdin.buffer.read(), context.ledger_path, guard=not record_only)
        return
    from ..hooks.prepush import refusals

    found = list(refusals(context.log, context.workspace, os.fsdecode(sys.stdin.buffer.read())))
    for each in found:
        tell(each)
    sys.exit(NO if found else 0)
