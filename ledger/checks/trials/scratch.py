"""A temporary folder that is removed however this process ends."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

# An overlay and Go's module cache both leave folders that even their owner may not empty.
_REMOVE_AT_END_OF_INPUT = 'read -r _; chmod -R u+rwx "$1"; rm -rf "$1"'


class Scratch(Struct, frozen=True):
    path: str
    keep_alive: int  # A descriptor. The folder stays until every process that holds it has ended.


@contextmanager
def scratch_folder() -> Iterator[Scratch]:
    path = os.path.realpath(tempfile.mkdtemp(prefix="runcard-trial-"))
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, "sh", path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as remover:
        assert remover.stdin
        yield Scratch(path, remover.stdin.fileno())
