"""Has the kernel refuse every write by this process and its children, outside one folder."""

import ctypes
import json
import os
import struct
import sys
import tempfile

from .model import CannotIsolate

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_WRITES = 0x1FF2  # To write a file, and to remove or make an entry of any type.
_MOVES = 0x2000  # From version 2.
_TRUNCATES = 0x4000  # From version 3.


def forbid_writes_outside(folder: str, unreadable: list[str]) -> None:
    """Where the system can, the `unreadable` files are also kept from being read."""
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(folder), delete=False) as witness:
        pass
    try:
        if sys.platform == "linux":
            _landlock(folder)
        elif sys.platform == "darwin":
            _seatbelt(folder, unreadable)
    except OSError as error:
        raise CannotIsolate(f"this system will not refuse writes: {error.strerror}") from error
    try:
        open(witness.name, "ab").close()
    except PermissionError:
        return
    raise CannotIsolate("this system will not refuse writes")


def _landlock(folder: str) -> None:
    from .linux import O_PATH, call

    version = call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    rights = _WRITES
    if version >= 2:
        rights |= _MOVES
    if version >= 3:
        rights |= _TRUNCATES
    rules = call("syscall", _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    for allowed in (folder, "/dev"):
        rule = struct.pack("=Qi", rights, os.open(allowed, O_PATH))
        call("syscall", _ADD_RULE, rules, _PATH_BENEATH, rule, 0)
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    call("syscall", _RESTRICT_SELF, rules, 0)


def _seatbelt(folder: str, unreadable: list[str]) -> None:
    def quoted(path: str) -> str:
        return json.dumps(path, ensure_ascii=False)

    rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
    rules.append(f'(allow file-write* (subpath {quoted(folder)}) (subpath "/dev"))')
    rules += [f"(deny file-read-data (literal {quoted(path)}))" for path in unreadable]
    message = ctypes.c_char_p()
    if ctypes.CDLL(None).sandbox_init(os.fsencode("\n".join(rules)), ctypes.c_uint64(0), ctypes.byref(message)):
        raise OSError(0, os.fsdecode(message.value or b"its sandbox refused the rules"))
