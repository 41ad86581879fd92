"""Copied beside a scratch copy as `sitecustomize`, where any Python runs it. It is never imported by runcard.

An editable install leads to the real project. This sends such imports to the same files in the copy.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import util
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

REAL, COPY = os.environ.get("RUNCARD_REAL_ROOT", ""), os.environ.get("RUNCARD_COPY_ROOT", "")


def moved(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    is_projects = real.startswith(REAL + os.sep) and not real.startswith(os.path.realpath(sys.prefix) + os.sep)
    return os.path.normpath(COPY + real[len(REAL) :]) if path and is_projects else path


class IntoTheCopy:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> ModuleSpec | None:
        others = (each for each in sys.meta_path if each is not IntoTheCopy and hasattr(each, "find_spec"))
        for finder in others if path is None or not any(str(each).startswith(COPY) for each in path) else ():
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                origin = moved(spec.origin) if spec.has_location and spec.origin else spec.origin
                if origin != spec.origin and not os.path.exists(origin or ""):
                    raise ModuleNotFoundError(f"No module named {name!r}", name=name)
                return spec if origin == spec.origin else util.spec_from_file_location(name, origin)
        return None


if __name__ == "sitecustomize":
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [moved(each) for each in sys.path if os.path.abspath(each) != here]
    sys.meta_path.insert(0, IntoTheCopy)
    own = PathFinder.find_spec("sitecustomize")  # The one that this stands in front of.
    if own is not None and own.loader is not None:
        own.loader.exec_module(util.module_from_spec(own))
