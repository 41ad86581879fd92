"""The entry point. A hook runs around every tool call, so it goes round click, which takes long to import."""

import sys

from runcard.ledger.clients import CLIENTS


def main() -> None:
    words = sys.argv[1:]
    ledger, words = (words[1], words[2:]) if words[:1] == ["--ledger"] and len(words) > 1 else (None, words)
    if words[:1] == ["hook"] and words[1:2] and words[1] in CLIENTS and words[2:] in ([], ["--record-only"]):
        _hook(words[1], ledger, guard=not words[2:])
    from .group import run

    run()


def _hook(client: str, ledger: str | None, *, guard: bool) -> None:
    import gc
    import os

    gc.disable()  # The process is over before a collection could pay for itself.
    sys.modules["typing_extensions"] = None  # type: ignore[assignment] # msgspec does without it, a sixth faster.
    from .hooks.entry import handle

    del sys.modules["typing_extensions"]
    handle(client, sys.stdin.buffer.read(), ledger, guard=guard)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # The ledger is closed, and tearing down the interpreter would only take time.
