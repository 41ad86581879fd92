"""`runcard hooks`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients import CLIENTS

from .. import options
from ..context import Context
from ..hook_options import CLIENT_NAMES, record_only_option, with_example_client
from ..output import line, tell

if TYPE_CHECKING:
    from ..hooks.installing import Installer

_client_and_options = options.together(
    click.argument("client", type=CLIENT_NAMES, required=False),
    click.option("--user", is_flag=True, help="Edit the user's settings, for every project."),
    click.option("--dry-run", is_flag=True, help="Show the change, and make none."),
)


@click.group("hooks")
@with_example_client
def hooks() -> None:
    """Record and gate a live agent, or guard `git push`.

    Example: runcard hooks install {client}
    """


@hooks.command("install")
@_client_and_options
@record_only_option
@click.option("--new-worktree", is_flag=True, hidden=True)  # Git is calling, so nothing committed may change.
@click.pass_obj
@with_example_client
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
    clients = _clients_to_install(client)
    installer = installing.Installer(context.workspace, dry_run=dry_run)
    is_named = client is not None and not new_worktree

    def install_one(name: str) -> None:
        command = settings.our_command(name, context.ledger_path, record_only=record_only)
        if name == "git":
            _refuse_user_for_git(user)
            installer.install_push_guard(command)
        elif user:
            installer.install_for_user(name, command)
        else:
            installer.install(name, command, is_named=is_named)
            installer.cover_subfolders(name, context.ledger_path, record_only=record_only)

    _edit_each(clients, install_one, installer)


def _clients_to_install(named: str | None) -> list[str]:
    from ..hooks import settings

    if named:
        return [named]
    found = [client for client in CLIENTS if settings.is_found(client)]
    if not found:
        raise BadInput(f"No coding agent was found on the PATH or in your home folder. Name one: {', '.join(CLIENTS)}.")
    return found


@hooks.command("uninstall")
@_client_and_options
@click.pass_obj
@with_example_client
def uninstall(context: Context, client: str | None, user: bool, dry_run: bool) -> None:
    """Take runcard's hooks out, keeping everything else.

    With no client named, they are all removed: the user's, the project's and git's. The user's stay only
    where another project needs them.

    Example: runcard hooks uninstall {client} --user
    """
    from ..hooks import installing

    installer = installing.Installer(context.workspace, dry_run=dry_run)

    def uninstall_one(name: str) -> None:
        if name == "git":
            _refuse_user_for_git(user)
            installer.uninstall_push_guard()
            return
        was_installed = installer.uninstall(name, user=user or client is None, project=not user)
        if client and not was_installed:
            where = "for this user" if user else "here"
            installer.done.append(f"{name} does not have runcard's hooks {where}.")

    _edit_each(_clients_to_uninstall(context, client, user), uninstall_one, installer)


def _clients_to_uninstall(context: Context, named: str | None, user: bool) -> list[str]:
    from runcard.ledger.workspace.git import top_of

    if named:
        return [named]
    clients = list(CLIENTS)
    if not user and top_of(os.fsencode(context.workspace.root)):
        clients.append("git")
    return clients


def _refuse_user_for_git(user: bool) -> None:
    if user:
        raise BadInput("A git hook belongs to one repository. Leave out --user.")


def _edit_each(clients: list[str], edit: Callable[[str], None], installer: Installer) -> None:
    """Settings that cannot be edited do not hold up those of the other clients."""
    refusals = []
    for client in clients:
        try:
            edit(client)
        except BadInput as error:
            refusals.append(str(error))
    for change in installer.done:
        line(change)
    if not installer.done and not refusals:
        line("Nothing was changed.")
    for advice in installer.advice:
        tell(advice)
    if refusals:
        raise BadInput(" ".join(refusals))
