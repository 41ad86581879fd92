"""Payloads that could not be recorded, kept until they can be. The gap stays in the record."""

import os
import time
from contextlib import suppress

import msgspec

from ..base.errors import BadInput
from ..base.ids import derived_id
from ..store.log import Log
from ..store.redaction import Redactor
from ..workspace.locate import Workspace

_MOST_AT_ONCE = 200


def folders(ledger_path: str, workspace: Workspace) -> list[str]:
    """Beside the ledger; or, when that is the very thing that cannot be written, in the user's state folder."""
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return [os.path.join(f"{ledger_path}.spool", workspace.id), os.path.join(state, "runcard", workspace.id)]


def keep(places: list[str], redactor: Redactor, client: str, fields: object, error: str, *, denied: bool) -> str | None:
    at_ns = time.time_ns()
    kept = {"client": client, "at_us": at_ns // 1000, "error": redactor.text(error), "payload": redactor.value(fields)}
    kept["denied"] = denied
    for folder in places:
        path = os.path.join(folder, f"{at_ns}-{os.getpid()}.json")
        with suppress(OSError):
            os.makedirs(folder, 0o700, exist_ok=True)
            with open(os.open(path + ".part", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(msgspec.json.encode(kept))
            os.rename(path + ".part", path)
            return path
    return None


def waiting(log: Log, workspace: Workspace) -> list[str]:
    found = []
    for folder in folders(log.database.path, workspace):
        with suppress(OSError):
            found += [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".json")]
    return sorted(found, key=os.path.basename)


def run_of(kept: bytes) -> str | None:
    """Of a payload that is waiting, if it can be read."""
    from ..clients import load_client

    with suppress(BadInput, ValueError, LookupError, TypeError):
        fields = msgspec.json.decode(kept)
        client = str(fields["client"])
        return derived_id(client, load_client(client).hooks().payload(client, fields["payload"]).session)
    return None


def drain(log: Log, workspace: Workspace) -> None:
    for path in waiting(log, workspace)[:_MOST_AT_ONCE]:
        try:
            with open(path, "rb") as file:
                _record(log, workspace, os.path.basename(path), msgspec.json.decode(file.read()))
            os.unlink(path)
        except FileNotFoundError:  # Another hook has taken it.
            continue
        except (BadInput, ValueError, LookupError, TypeError):  # It will never be readable. `doctor` counts these.
            with suppress(OSError):
                os.rename(path, path + ".unreadable")


def _record(log: Log, workspace: Workspace, name: str, kept: dict[str, object]) -> None:
    from ..clients import load_client
    from .session import Session

    client = str(kept["client"])
    payload = load_client(client).hooks().payload(client, kept["payload"])
    with log.database:
        session = Session(log, workspace, payload, late_us=int(str(kept["at_us"])))
        if log.seq_of(session.run, f"gap:{name}"):
            return
        session.note("gap", f"a {payload.event} hook failed: {kept['error']}", f"gap:{name}")
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # What broke the hook may break this too.
            if payload.stage == "before":
                session.record_call(session.action(), "A gate could not be asked." if kept.get("denied") else None)
            elif payload.stage == "after":
                session.record_result()
            elif payload.stage == "prompt":
                session.say(payload.prompt, by_agent=False)
            elif said := session.hooks.last_message(payload, ()):
                session.say(said, by_agent=True)
