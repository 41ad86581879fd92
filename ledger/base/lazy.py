"""Loads a package's public names on first use, so that a hook pays only for the modules that it needs."""

from collections.abc import Callable


def loader(package: str, names: list[str], modules: str) -> Callable[[str], object]:
    """The package's `__getattr__`. It looks in the modules in their order, so the lightest come first."""

    def load(name: str) -> object:
        from importlib import import_module

        for module in modules.split() if name in names else ():
            if hasattr(loaded := import_module(module, package), name):
                return getattr(loaded, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
