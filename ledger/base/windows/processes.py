"""Starting, following and ending a command on Windows, where a job object stands in for a process group."""

from __future__ import annotations

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import msvcrt
import os
import re
import selectors
import shlex
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..plain_commands import is_one_plain_command
from .files import kernel

_SUSPENDED, _EXTENDED_LIMITS, _KILL_ON_CLOSE = 0x4, 9, 0x2000
_ENDED_BY_CTRL_C = 0xC000013A
_NO_SHELL = "Git for Windows, whose `sh` runs shell text"


class ProcessGroup(subprocess.Popen[bytes]):
    """A command and all that it starts. With `ends_with_us`, they also end if this process is killed."""

    def __init__(self, argv: Sequence[str], *, ends_with_us: bool, **options: Any) -> None:
        program, line = _command_line(list(argv), options["cwd"], options["env"])
        # It begins suspended, so that it can start nothing before it is in the job.
        flags = _SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        super().__init__(line, executable=program, creationflags=flags, **options)
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        self._job, process = (
            ctypes.c_void_p(kernel.CreateJobObjectW(None, None)),
            ctypes.c_void_p(vars(self)["_handle"]),
        )
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 1 << 32 else 28))()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        limits[4] = _KILL_ON_CLOSE if ends_with_us else 0
        kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
        kernel.AssignProcessToJobObject(self._job, process)
        ctypes.WinDLL("ntdll").NtResumeProcess(process)

    def __exit__(self, *error: Any) -> None:
        kernel.CloseHandle(self._job)
        super().__exit__(*error)

    @property
    def exit_code(self) -> int | None:
        return -signal.SIGINT if self.returncode == _ENDED_BY_CTRL_C else self.returncode

    def ask_to_end(self, interrupted: bool) -> None:
        """Windows has no SIGTERM, and Ctrl-Break reaches only a live group that shares our console."""
        is_asked = interrupted and self.poll() is None
        if not (is_asked and kernel.GenerateConsoleCtrlEvent(signal.CTRL_BREAK_EVENT, self.pid)):
            self.end()

    def end(self) -> None:
        kernel.TerminateJobObject(self._job, 1)
        with suppress(OSError):
            self.kill()


class Pipes(selectors.SelectSelector):
    """`select` takes only sockets here."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        stop, pause_s = time.monotonic() + (timeout or 0), 0.0001
        while True:
            ready = [(key, selectors.EVENT_READ) for key in self.get_map().values() if _can_read(key.fd)]
            if ready or time.monotonic() >= stop:
                return ready
            time.sleep(pause_s := min(pause_s * 2, 0.01))


def _can_read(descriptor: int) -> bool:
    try:
        return bool(_winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor), 0)[-2])
    except OSError:  # It is closed, which reading it will show.
        return True


def _command_line(argv: list[str], cwd: str, environment: Mapping[str, str]) -> tuple[str | None, str]:
    """Windows hands a program one line of text, which each kind of program splits in its own way."""
    name = Path(argv[0]).name.lower().removesuffix(".exe")
    if name in ("sh", "bash"):
        if shell := _posix_shell(name, argv[0], cwd, environment):
            words = ('"' + re.sub(r'[\\"]', r"\\\g<0>", word) + '"' for word in argv[1:])
            return shell, " ".join([f'"{shell}"', *words])
        if not (len(argv) == 3 and argv[1] in ("-c", "-ec") and is_one_plain_command(argv[2])):
            raise ValueError(_NO_SHELL)
        return _command_line(shlex.split(argv[2]), cwd, environment)
    if not (programs := _programs(argv[0], cwd, environment)):
        raise ValueError(f"{argv[0]}: no such program")
    program = programs[0]
    if program.lower().endswith((".bat", ".cmd")):  # cmd reads their arguments, where `&` would begin a new command.
        if any(re.search(r'["%\r\n]', word) for word in argv[1:]):
            raise ValueError(f"{program} with a quote, `%` or line break in an argument, which cmd would misread")
        words = (word if re.fullmatch(r"[\w./:=@+\\-]+", word) else f'"{word}"' for word in (program, *argv[1:]))
        return None, f'"{environment.get("COMSPEC", "cmd.exe")}" /d /s /c "{" ".join(words)}"'
    return program, subprocess.list2cmdline([program, *argv[1:]])


def _programs(name: str, cwd: str, environment: Mapping[str, str]) -> list[str]:
    """As a shell finds them. Windows itself would look beside our own Python first, and never find `npm.cmd`."""
    endings = [each for each in environment.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";") if each]
    names = [name] if name.lower().endswith(tuple(endings)) else [name + ending for ending in endings]
    folders = [""] if os.path.dirname(name) else filter(None, environment.get("PATH", "").split(";"))
    paths = (os.path.normpath(os.path.join(cwd, folder.strip('"'), each)) for folder in folders for each in names)
    return [path for path in paths if os.path.lexists(path) and not os.path.isdir(path)]


def _posix_shell(name: str, given: str, cwd: str, environment: Mapping[str, str]) -> str | None:
    """Never the `bash.exe` of WSL: it runs in another system, where the exit codes that it hides cannot be noted."""
    named = _programs(given, cwd, environment) if os.path.dirname(given) else []
    # Git's own `bin` comes before the PATH, since the shell there also puts `grep` and the like on the PATH.
    gits = _programs("git", cwd, environment)
    beside_git = [str(top / "bin" / f"{name}.exe") for git in gits for top in Path(git).parents[1:3]]
    found = filter(os.path.isfile, (*named, *beside_git, *_programs(name, cwd, environment)))
    return next((path for path in found if Path(path).parent.name.lower() not in ("system32", "windowsapps")), None)
