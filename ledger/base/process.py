"""Runs a command in a process group of its own, passing its output on as it comes."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, Literal

from msgspec import Struct

from .capture import Capture, Sieve

Sink = Callable[[bytes], object]
Command = str | Sequence[str]

# Git tells its hooks which repository they serve. A test that made its own would then commit to the user's.
GIT_LOCATION = frozenset(
    """GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_PREFIX GIT_OBJECT_DIRECTORY
    GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_QUARANTINE_PATH GIT_CONFIG GIT_CONFIG_PARAMETERS GIT_GRAFT_FILE
    GIT_SHALLOW_FILE GIT_NO_REPLACE_OBJECTS GIT_REPLACE_REF_BASE GIT_INTERNAL_SUPER_PREFIX""".split()
)
_SET_FOR_A_HOOK = frozenset(
    "GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_AUTHOR_DATE GIT_EDITOR GIT_EXEC_PATH GIT_REFLOG_ACTION".split()
)
_GRACE_S = 2.0
_POLL_S = 0.05
_SIGNAL_NAMES = {1: "SIGHUP", 9: "SIGKILL"} | {int(each): each.name for each in signal.Signals}

if sys.platform == "win32":
    from .windows.processes import Pipes, ProcessGroup
else:
    Pipes = selectors.DefaultSelector

    class ProcessGroup(subprocess.Popen[bytes]):
        """A command and all that it starts. Only Windows can honour `ends_with_us` when this process is killed."""

        def __init__(self, argv: Sequence[str], *, ends_with_us: bool, **options: Any) -> None:
            super().__init__(argv, start_new_session=True, **options)

        @property
        def exit_code(self) -> int | None:
            return self.returncode

        def ask_to_end(self, interrupted: bool) -> None:
            os.killpg(self.pid, signal.SIGINT if interrupted else signal.SIGTERM)

        def end(self) -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)


class Execution(Struct, frozen=True, kw_only=True):
    """True only for exit 0."""

    ending: Literal["exited", "timed_out", "interrupted", "not_started"]
    exit_code: int | None = None  # Negative for a signal.
    output: str = ""
    cut: bool = False
    duration_ms: int = 0

    def __bool__(self) -> bool:
        return self.exit_code == 0


def signal_name(number: int) -> str:
    """A shell reports POSIX signals on Windows too, where Python names few of them."""
    return _SIGNAL_NAMES.get(number, f"signal {number}")


def users_environment() -> dict[str, str]:
    """This process's environment, less what git adds when it starts a hook."""
    helpers = os.environ.get("GIT_EXEC_PATH")
    added = GIT_LOCATION | _SET_FOR_A_HOOK if helpers or "GIT_INDEX_FILE" in os.environ else GIT_LOCATION
    environment = {name: value for name, value in os.environ.items() if name not in added}
    if helpers and "PATH" in environment:
        environment["PATH"] = environment["PATH"].removeprefix(helpers + os.pathsep)
    return environment


def execute(
    command: Command,
    cwd: str,
    *,
    stdout: Sink | None = None,
    stderr: Sink | None = None,
    stdin: int | IO[bytes] | None = subprocess.DEVNULL,
    timeout_s: float | None = None,
    environment: Mapping[str, str] | None = None,
    end_stragglers: bool = True,
    cancelled: Callable[[], bool] | None = None,
    sieve: Sieve | None = None,
) -> Execution:
    """Text goes to `sh`. Without a `stderr` sink, both streams go to `stdout`. Ctrl-C is a result, not an error."""
    began = time.monotonic()
    try:
        process = ProcessGroup(
            ["/bin/sh", "-c", command] if isinstance(command, str) else command,
            cwd=cwd,
            env={"PYTHONUNBUFFERED": "1", **users_environment(), **(environment or {})},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if stderr else subprocess.STDOUT,
            ends_with_us=end_stragglers,
        )
    except (OSError, ValueError) as error:
        cause = f"{error.filename or command[0]}: {error.strerror}" if isinstance(error, OSError) else str(error)
        return Execution(ending="not_started", output=cause)
    capture = Capture(sieve)
    ending: Literal["exited", "timed_out", "interrupted"] = "interrupted"
    with process, Pipes() as pipes:
        for pipe, sink in ((process.stdout, stdout), (process.stderr, stderr)):
            if pipe:
                pipes.register(pipe, selectors.EVENT_READ, [sink])
        try:
            ending = _follow(process, pipes, capture, began + timeout_s if timeout_s else None, cancelled)
        except KeyboardInterrupt:
            pass
        finally:
            if ending != "exited" or end_stragglers:
                _end_group(process, pipes, capture, ending == "interrupted")
    return Execution(
        ending=ending,
        exit_code=process.exit_code if ending == "exited" else None,
        output=capture.text(),
        cut=capture.cut,
        duration_ms=round((time.monotonic() - began) * 1000),
    )


def _follow(
    process: subprocess.Popen[bytes],
    pipes: selectors.BaseSelector,
    capture: Capture,
    deadline: float | None,
    cancelled: Callable[[], bool] | None,
) -> Literal["exited", "timed_out", "interrupted"]:
    while process.poll() is None:
        if deadline is not None and time.monotonic() > deadline:
            return "timed_out"
        if cancelled and cancelled():
            return "interrupted"
        if pipes.get_map():
            _pump(pipes, capture, _POLL_S)
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_S)
    # A background child can keep the pipe open for ever, so take what is there and stop.
    stop = time.monotonic() + _GRACE_S
    while pipes.get_map() and _pump(pipes, capture, 0.2) and time.monotonic() < stop:
        pass
    return "exited"


def _pump(pipes: selectors.BaseSelector, capture: Capture, wait_s: float) -> bool:
    ready = pipes.select(wait_s)
    for key, _ in ready:
        if not (chunk := os.read(key.fd, 1 << 16)):
            pipes.unregister(key.fileobj)
            continue
        capture.add(chunk)
        if sink := key.data[0]:
            try:
                sink(chunk)
            except OSError:  # The reader has gone, as with `| head`. The result still matters.
                key.data[0] = None
    return bool(ready)


def _end_group(process: ProcessGroup, pipes: selectors.BaseSelector, capture: Capture, interrupted: bool) -> None:
    try:
        process.ask_to_end(interrupted)
        stop = time.monotonic() + _GRACE_S
        while time.monotonic() < stop and (process.poll() is None or pipes.get_map()):
            if not _pump(pipes, capture, _POLL_S) and not pipes.get_map():
                time.sleep(0.005)
    except (ProcessLookupError, PermissionError, KeyboardInterrupt):
        pass
    process.end()
