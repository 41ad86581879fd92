"""Loads a package's public names on first use, so that a hook pays only for the modules that it needs."""

from collections.abc import Callable, Mapping


def loader(package: str, modules: Mapping[str, tuple[str, ...]]) -> Callable[[str], object]:
    """The package's `__getattr__`. `modules` lists the names that each of its modules gives."""

    def load(name: str) -> object:
        from importlib import import_module

        for module, names in modules.items():
            if name in names:
                return getattr(import_module(module, package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return load
