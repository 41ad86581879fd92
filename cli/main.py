"""The entry point. A hook runs around every tool call, so it bypasses click, which is slow to import."""

import gc
import os
import sys

from runcard.ledger.clients import CLIENTS


def main() -> None:
    words = sys.argv[1:]
    ledger = None
    if len(words) >= 2 and words[0] == "--ledger":
        ledger = words[1]
        words = words[2:]
    if _is_client_hook(words):
        _run_hook_and_exit(words[1], ledger, guard="--record-only" not in words)
    from .group import run

    run()


def _is_client_hook(words: list[str]) -> bool:
    """Only `hook CLIENT [--record-only]`. Anything else, such as --help, is left to click."""
    if len(words) < 2:
        return False
    command, client, *flags = words
    return command == "hook" and client in CLIENTS and flags in ([], ["--record-only"])


def _run_hook_and_exit(client: str, ledger: str | None, *, guard: bool) -> None:
    gc.disable()  # The process is over before a collection could pay for itself.
    from .hooks.entry import handle

    handle(client, sys.stdin.buffer.read(), ledger, guard=guard)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # The ledger is closed, and tearing down the interpreter would only take time.
