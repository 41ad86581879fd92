"""Which packages are installed in a node_modules or a site-packages folder."""

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from ..base.files import read_small
from ..core.caches import PACKAGES

_NO_VERSION = "without a version"


class Installed(Struct):
    versions: dict[str, str] = {}
    witnesses: list[str] = []  # The files and folders of which one changes whenever `versions` does.


class _Manifest(Struct):
    version: str = _NO_VERSION


def installed_in(folder: str) -> Installed:
    if os.path.basename(folder) == PACKAGES:
        return _for_node(folder)
    return _for_python(folder)


def import_hooks_in(folder: str) -> list[str]:
    """The files with which Python's installers point an import at some other folder."""
    return [name for name in _names_in(folder) if name.endswith(".pth") or name.startswith("__editable__")]


def _for_python(folder: str) -> Installed:
    found = Installed(witnesses=[folder])
    for name in _names_in(folder):
        stem, suffix = os.path.splitext(name)
        if suffix in (".dist-info", ".egg-info"):
            package, _, version = stem.partition("-")
            found.versions[package] = version or _NO_VERSION
    return found


def _for_node(folder: str) -> Installed:
    found = Installed(witnesses=[folder])
    names = []
    for name in _names_in(folder):
        if name.startswith("@"):
            found.witnesses.append(os.path.join(folder, name))
            names += [f"{name}/{inner}" for inner in _names_in(os.path.join(folder, name)) if inner[0] != "."]
        elif not name.startswith("."):
            names.append(name)
    for name in names:
        manifest = os.path.join(folder, name, "package.json")
        found.witnesses.append(manifest)
        found.versions[name] = _NO_VERSION
        with suppress(ValueError, RecursionError):
            found.versions[name] = msgspec.json.decode(read_small(manifest), type=_Manifest).version
    store = os.path.join(folder, ".pnpm")  # pnpm keeps the indirect ones here, as NAME@VERSION.
    found.witnesses.append(store)
    for name in _names_in(store):
        if "@" in name[1:]:
            found.versions[f".pnpm/{name}"] = _NO_VERSION
    return found


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
