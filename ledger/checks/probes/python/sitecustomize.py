"""Every Python that a check starts runs this first. runcard itself never imports it.

It must work on any Python 3 that a project may use, cost next to nothing, and never make a check fail.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))


def load(name: str) -> ModuleType:
    """Imports a module of this folder, which is not on `sys.path`."""
    from importlib import util

    if name not in sys.modules:
        spec = util.spec_from_file_location(name, os.path.join(HERE, name + ".py"))
        assert spec is not None and spec.loader is not None
        sys.modules[name] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class RunnerWatcher:
    """An import finder that finds nothing. It only notices that a test runner is starting."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if name == "_pytest.helpconfig":  # pytest loads this as it configures itself, before any plugin.
            load("runcard_report")
            load("runcard_pytest").ask_to_be_loaded()
        elif name == "unittest.main":  # unittest has imported its results by then.
            load("runcard_report")
            load("runcard_unittest").watch_results()


def report_modules(folder: str) -> None:
    """Which files this process imported, and where it looked for packages. It runs as the process ends."""
    library = os.path.dirname(os.__file__) + os.sep
    has_run_tests = getattr(sys.modules.get("runcard_report"), "has_run_tests", False)
    lines = ["tests" if has_run_tests else "other"]
    lines += ["site " + each for each in sys.path if isinstance(each, str) and each.endswith("-packages")]
    for module in list(sys.modules.values()):
        try:
            file = object.__getattribute__(module, "__dict__")["__file__"]  # A lazy module would load itself.
            if not file.startswith(HERE) and (not file.startswith(library) or "-packages" in file):
                lines.append("module " + os.path.abspath(file))
        except Exception:
            continue
    try:
        with open(os.path.join(folder, f"{os.getpid()}-{os.urandom(4).hex()}.modules"), "wb") as report:
            report.write(os.fsencode("\0".join(lines)))
    except Exception:
        return


def run_the_projects_own() -> None:
    """This file hides any other `sitecustomize`."""
    from importlib.machinery import PathFinder

    own: ModuleSpec | None = PathFinder.find_spec("sitecustomize")
    if own is not None and own.loader is not None:
        from importlib import util

        sys.modules["sitecustomize"] = util.module_from_spec(own)
        own.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    sys.path[:] = [each for each in sys.path if os.path.abspath(each) != HERE]
    if "RUNCARD_REAL_ROOT" in os.environ:
        load("runcard_redirect").install()
    if "RUNCARD_PROBE_FOLDER" in os.environ:
        import atexit

        sys.meta_path.insert(0, RunnerWatcher)
        atexit.register(report_modules, os.environ["RUNCARD_PROBE_FOLDER"])
    run_the_projects_own()
