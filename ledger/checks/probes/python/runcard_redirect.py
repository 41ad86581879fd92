"""In a copy of the project, an editable install leads to the real one. This sends such imports into the copy."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import util
from importlib.machinery import ModuleSpec
from types import ModuleType

REAL, COPY = os.environ.get("RUNCARD_REAL_ROOT", ""), os.environ.get("RUNCARD_COPY_ROOT", "")


def moved(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    is_the_projects = real.startswith(REAL + os.sep) and f"{os.sep}site-packages{os.sep}" not in real
    if not path or not is_the_projects:
        return path
    return os.path.normpath(COPY + real[len(REAL) :])


class IntoTheCopy:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if path is not None and any(str(each).startswith(COPY) for each in path):
            return None
        for finder in sys.meta_path:
            if finder is IntoTheCopy or not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if not spec.has_location or not spec.origin or moved(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(moved(spec.origin)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return util.spec_from_file_location(name, moved(spec.origin))
        return None


def install() -> None:
    sys.path[:] = [moved(each) for each in sys.path]
    sys.meta_path.insert(0, IntoTheCopy)
