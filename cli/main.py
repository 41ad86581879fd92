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
    _import_msgspec_quickly()
    from .hooks.entry import handle

    handle(client, sys.stdin.buffer.read(), ledger, guard=guard)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # The ledger is closed, and tearing down the interpreter would only take time.


def _import_msgspec_quickly() -> None:
    """A sixth of a hook's time went on modules that msgspec imports and a hook never uses. They load on first use."""
    from importlib import import_module
    from types import ModuleType

    def stand_in(name: str) -> ModuleType:
        def real(attribute: str) -> object:
            if sys.modules.get(name) is module:
                del sys.modules[name]
            return getattr(import_module(name), attribute)

        vars(module := ModuleType(name))["__getattr__"] = real
        return module

    unused = ("msgspec.inspect", "msgspec.toml", "msgspec.yaml", "textwrap", "platform")
    put_off = {name: stand_in(name) for name in unused if name not in sys.modules}
    if sys.platform == "linux" and "platform" in put_off:
        vars(put_off["platform"])["system"] = lambda: "Linux"  # All that `uuid` asks of it.
    sys.modules.update(put_off, typing_extensions=None)  # type: ignore[call-overload] # msgspec does without it.
    import_module("msgspec")
    for name in (*put_off, "typing_extensions"):
        if sys.modules.get(name) is put_off.get(name):
            del sys.modules[name]
