"""The entry point. A hook runs around every tool call, so it bypasses click, which is slow to import."""

import gc
import os
import sys
from importlib import import_module

from runcard.ledger.clients import CLIENTS

_PROJECTS_FLAGS = {"--projects=all": "all", "--projects=opted-in": "opted-in"}


def main() -> None:
    words = sys.argv[1:]
    ledger = None
    if len(words) >= 2 and words[0] == "--ledger":
        ledger = words[1]
        words = words[2:]
    if _is_client_hook(words):
        _run_hook_and_exit(words[1], ledger, words[2:])
    from .group import run

    run()


def _is_client_hook(words: list[str]) -> bool:
    """Only `hook CLIENT` with the flags that `hooks install` writes. Anything else, such as --help, is left to"
    " click."""
    if len(words) < 2:
        return False
    command, client, *flags = words
    return command == "hook" and client in CLIENTS and set(flags) <= {"--record-only", *_PROJECTS_FLAGS}


def _run_hook_and_exit(client: str, ledger: str | None, flags: list[str]) -> None:
    gc.disable()  # The process is over before a collection could pay for itself.
    _import_msgspec_without_typing_extensions()
    from .hooks.entry import handle
    from .hooks.receiving import read_payload

    projects = None
    for flag in flags:
        projects = _PROJECTS_FLAGS.get(flag, projects)
    handle(client, read_payload(sys.stdin.buffer), ledger, guard="--record-only" not in flags, projects=projects)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # The ledger is closed, and tearing down the interpreter would only take time.


def _import_msgspec_without_typing_extensions() -> None:
    """msgspec uses that slow module if it is installed, and `typing` otherwise, which is enough for a hook."""
    if "typing_extensions" in sys.modules:
        return
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]  # Python's way to make an import fail.
    try:
        import_module("msgspec")
    finally:
        del sys.modules["typing_extensions"]
