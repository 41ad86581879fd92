"""`hooks` and `hook`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import click

from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients import CLIENTS, EXAMPLE_CLIENT, load_client

from ..context import Context
from ..output import NO, line, tell

_CLIENTS = click.Choice([*CLIENTS, "git"])
_record_only = click.option("--record-only", is_flag=True, help="Leave out the stop guard. Gates still apply.")


def _naming_a_client(handler: Callable[..., None]) -> Callable[..., None]:
    handler.__doc__ = (handler.__doc__ or "").format(client=EXAMPLE_CLIENT)
    return handler


@click.group("hooks")
@_naming_a_client
def hooks() -> None:
    """Record and gate a live agent, or guard `git push`.

    Example: runcard hooks install {client}
    """


def _shared(handler: Callable[..., Any]) -> Callable[..., Any]:
    handler = click.option("--dry-run", is_flag=True, help="Show the change, and make none.")(handler)
    handler = click.option("--user", is_flag=True, help="Edit the user's settings, for every project.")(handler)
    return click.argument("client", type=_CLIENTS)(handler)


@hooks.command("install")
@_shared
@_record_only
@click.pass_obj
@_naming_a_client
def install(context: Context, client: str, user: bool, dry_run: bool, record_only: bool) -> None:
    """Add runcard's hooks to a client's settings, keeping everything else.

    Example: runcard hooks install {client} --dry-run
    """
    from ..hooks.settings import our_command

    if record_only and client == "git":
        raise click.UsageError("The git hook records nothing, so it has no --record-only.")
    _edit(context, client, user, dry_run, our_command(client, context.ledger_path, record_only=record_only))
    if client == "git":
        tell("Each pushed commit must now hold exactly the files of a PASS. `git push --no-verify` skips this.")
        return
    tell(load_client(client).settings().trust_step)
    if not user:
        tell("The file names a path of this machine. Unless it is committed, list it in .git/info/exclude.")


@hooks.command("uninstall")
@_shared
@click.pass_obj
@_naming_a_client
def uninstall(context: Context, client: str, user: bool, dry_run: bool) -> None:
    """Take runcard's hooks out, keeping everything else.

    Example: runcard hooks uninstall {client} --user
    """
    _edit(context, client, user, dry_run, None)


def _edit(context: Context, client: str, user: bool, dry_run: bool, command: str | None) -> None:
    from difflib import unified_diff

    from runcard.ledger.clients.common_settings import read_settings

    from ..hooks import prepush, settings

    if client == "git" and user:
        raise BadInput("A git hook belongs to one repository. Leave out --user.")
    workspace = context.workspace
    path = prepush.hook_file(workspace) if client == "git" else settings.settings_file(client, workspace, user=user)
    before = read_settings(path)
    if client == "git":
        after = prepush.edited(before, path, workspace, command)
    else:
        after = load_client(client).settings().edited(before, path, client, command)
    if after == before:
        line(f"{path} {'already has' if command else 'does not have'} runcard's hooks.")
    elif dry_run:
        old, new = (before or "").splitlines(), (after or "").splitlines()
        for each in unified_diff(old, new, str(path), str(path), lineterm=""):
            line(each.expandtabs())
    else:
        settings.write(path, after, executable=client == "git")
        line(f"{'Installed' if command else 'Removed'} runcard's hooks {'in' if command else 'from'} {path}.")


@click.command("hook")
@click.argument("client", type=_CLIENTS)
@_record_only
@click.pass_obj
@_naming_a_client
def hook(context: Context, client: str, record_only: bool) -> None:
    """Handle one hook payload from stdin. Clients call this; people need not.

    Example: runcard hook {client} < payload.json
    """
    if client != "git":
        from ..hooks.entry import handle

        handle(client, sys.stdin.buffer.read(), context.ledger_path, guard=not record_only)
        return
    from ..hooks.prepush import pushed_commits

    for commit, ref in pushed_commits(sys.stdin.read()).items():
        if not (answer := context.ledger.passed(commit)):
            tell(f"runcard refuses to push {ref}. {answer.reason}")
            sys.exit(NO)
