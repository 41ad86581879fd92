"""A client may run several of our hooks for one event. The law: exactly one of them acts."""

import os
import shlex
from pathlib import Path

from runcard.ledger.base.errors import BadInput
from runcard.ledger.clients import load_client
from runcard.ledger.clients.protocol import Places
from runcard.ledger.workspace.locate import locate

from . import settings
from .receiving import Received


def has_own_hooks(received: Received) -> bool:
    """For a client that has run another client's hook: whether it also runs one from its own settings."""
    start = Path(received.start_folder).resolve()
    here = settings.places_of(received.client, locate(start), start)[0]
    return bool(settings.installed(received.client, here))


def project_hook_acts(received: Received) -> bool:
    """For the hook in the user's settings: whether the client also runs one from the folder that it started in."""
    client = received.client
    known = load_client(client).settings()
    start = Path(received.start_folder).resolve()
    here = Places(home=settings.client_home(client), start=start, top=start, main=start)
    project_file = known.project_files(here)[0]
    user_file = known.user_file(here.home)
    if project_file.resolve() == user_file.resolve():  # It started in the home folder.
        return False
    try:
        commands = known.installed_commands(project_file, client)
        if not _has_working_command(received, commands):
            return False
        # The user's hook is running. If that takes trust too, the folder has it, on record or not.
        return known.is_trusted(project_file, here) or not known.is_trusted(user_file, here)
    except (BadInput, OSError, ValueError):  # The client cannot load those settings either.
        return False


def _has_working_command(received: Received, commands: dict[str, str]) -> bool:
    if received.payload is None:
        return bool(commands)
    command = commands.get(received.payload.event)
    if command is None:
        return False
    program = shlex.split(command)[0]
    is_missing = os.path.isabs(program) and not os.path.exists(program)  # A committed file names another machine's.
    return not is_missing
