"""The process that runs one trial. It cuts itself off from the project first, and can never undo that.

It reads a pickled Request from stdin, and writes a pickled Trial to stdout.
"""

import os
import pickle
import re
import select
import sys
import tempfile
from contextlib import suppress
from importlib import import_module

from msgspec.structs import replace

from ...base.phrases import listed
from ...base.process import Command
from ...core.events import TrialCheck
from ...core.paths import matches
from ..errors_seen import errors_in, first_error
from ..probes import ONLY_TESTS
from ..result import Conclusion, read_unrecorded
from . import barrier, settings
from .copy import Copy
from .files import Files, place_of
from .model import CannotIsolate, Request, Step, Trial
from .observer import Observer
from .placing import never_read, put_in_place, watching_for_opens
from .products import products_of
from .steps import is_build

# runcard may be installed in the very environment that a check then changes.
_IMPORTED_ON_DEMAND = ("tree_sitter_bash", "defusedxml.ElementTree")
_MOST_ERRORS = 200
_DID_NOT_BUILD = re.compile(
    r"\[build failed\]|^error: could not compile|error.{0,12} TS\d{4}|Transform failed", re.MULTILINE
)


def run(request: Request) -> Trial:
    files = request.files | dict.fromkeys(request.selection.left_out)
    files |= dict.fromkeys(_stale_products(request, files))
    with watching_for_opens(request.root, request.files) as opened_real:
        if request.isolation == "overlay":
            root, steps = _enter_overlay(request)
        else:
            root, steps = _enter_copy(request, files)
        observer = Observer(root, request)
        put_in_place(root, observer.with_marks_file(files), request.listing.files)
        variables = settings.for_any_trial(root, request.listing.files)
        if request.selection.until_a_failure:
            variables = settings.stopping_at_a_failure(variables)
        if request.selection.only:
            variables[ONLY_TESTS] = "\n".join(request.selection.only)
        checks = _run_steps(root, steps, variables, observer)
    unread = never_read(root, request.files)
    if request.isolation == "overlay":
        # Nothing inside an overlay can reach the real file. So this was an editor, unless it took the trial's place.
        opened_real = [path for path in opened_real if path in unread]
    if opened_real:
        return Trial(doubt=f"it read {listed(opened_real)} in the project itself, and not the trial's version")
    return Trial(checks=tuple(checks), unread=tuple(unread))


def _stale_products(request: Request, files: Files) -> list[str]:
    """A build does not remove what it made from a source that is gone."""
    gone = [path for path, version in files.items() if version is None]
    made = products_of(gone, request.root, request.listing.ignored)
    stale = [product for products in made.values() for product in products]
    outputs = tuple(pattern for step in request.steps for pattern in step.check.outputs)
    declared = [entry for entry in map(os.fsdecode, request.listing.ignored) if _is_output(entry, outputs)]
    return [*stale, *(entry.rstrip("/") for entry in declared)]


def _is_output(entry: str, outputs: tuple[str, ...]) -> bool:
    """A folder is one if whatever it might hold is."""
    return matches(outputs, f"{entry}anything" if entry.endswith("/") else entry)


def _enter_overlay(request: Request) -> tuple[str, tuple[Step, ...]]:
    from . import overlay

    overlay.enter(request.scratch, [os.path.expanduser("~"), tempfile.gettempdir()], request.root)
    return request.root, request.steps


def _enter_copy(request: Request, files: Files) -> tuple[str, tuple[Step, ...]]:
    folder = os.path.join(request.scratch, "writable")
    os.mkdir(folder)
    copy = Copy(request.root, folder)
    barrier.forbid_writes_outside(folder, [place_of(request.root, path) for path in request.files])
    os.environ.update(settings.for_a_copy(copy, folder))
    tempfile.tempdir = None
    copy.fill(request.listing, files)

    def moved(command: Command) -> Command:
        if isinstance(command, str):
            return copy.moved(command)
        return [copy.moved(word) for word in command]

    return str(copy.root), tuple(replace(step, command=moved(step.command)) for step in request.steps)


def _run_steps(root: str, steps: tuple[Step, ...], variables: dict[str, str], observer: Observer) -> list[TrialCheck]:
    checks = []
    for step in steps:
        cwd = os.path.normpath(os.path.join(root, step.check.cwd))
        check = replace(step.check, timeout_s=step.check.timeout_s or step.limit_s)
        observer.before(step)
        execution, reading = read_unrecorded(check, step.command, cwd, variables, _has_runcard_ended)
        output = execution.output.replace(f"{root}/", "")
        result = _result_of(step, reading, execution.exit_code, output, root)
        checks.append(observer.after(step, result, reading))
        is_failed_build = reading.result != "pass" and not (step.runs_tests or reading.tests)
        if is_failed_build:
            break  # What follows would test an older build.
    return checks


def _result_of(step: Step, reading: Conclusion, exit_code: int | None, output: str, root: str) -> TrialCheck:
    failed = [name for name, result in reading.tests.items() if result == "failed"][:_MOST_ERRORS]
    errors = errors_in(output, [name for name in failed if name not in reading.errors])
    for name in failed:
        if name in reading.errors:
            error = reading.errors[name]
            errors[name] = replace(error, message=error.message.replace(f"{root}/", ""))
    return TrialCheck(
        check=step.check.id,
        result=reading.result,
        actual=reading.actual,
        exit_code=exit_code,
        tally=reading.tally,
        below_coverage=bool(reading.report and reading.report.below_coverage),
        tests=reading.tests,
        errors=errors,
        error=first_error(output) if reading.result != "pass" else None,
        did_not_build=reading.result == "fail" and (is_build(step) or _DID_NOT_BUILD.search(output) is not None),
    )


def _has_runcard_ended() -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], 0)
    return bool(readable)


def main() -> None:
    request = pickle.load(sys.stdin.buffer)
    for name in _IMPORTED_ON_DEMAND:
        import_module(name)
    if sys.platform == "linux":
        from . import linux

        linux.adopt_orphans()
    answer: Trial | CannotIsolate
    try:
        answer = run(request)
    except CannotIsolate as refusal:
        answer = refusal
    except OSError as error:
        answer = Trial(doubt=f"its files could not be put in place ({error})")
    finally:
        if sys.platform == "linux":
            linux.end_children()
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):  # runcard has ended, so nobody waits for the answer.
        main()
