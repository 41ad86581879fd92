"""Versions of a project's files, which a trial puts in place of today's."""

import os
from collections.abc import Iterable
from hashlib import sha256

from msgspec import Struct

from ...base.text import decode_text
from ...workspace.locate import path_bytes


class Version(Struct, frozen=True):
    kind: str  # `file`, `exec` or `link`.
    data: bytes
    recorded_as: str | None = None  # Its state, where that is known. It is keyed if the file holds a secret.

    @property
    def state(self) -> str:
        return self.recorded_as or f"{self.kind}:{sha256(self.data).hexdigest()}"


Files = dict[str, Version | None]  # By path. None means that there is no such file.


def place_of(root: str, path: str) -> str:
    """Where an artifact is on disk."""
    return os.path.join(root, os.fsdecode(path_bytes(path)))


def read_version(root: str, path: str) -> Version | None:
    place = place_of(root, path)
    if os.path.islink(place):
        return Version("link", os.fsencode(os.readlink(place)))
    if not os.path.isfile(place):
        return None
    with open(place, "rb") as file:
        is_executable = os.fstat(file.fileno()).st_mode & 0o100
        return Version("exec" if is_executable else "file", file.read())


def read_versions(root: str, paths: Iterable[str]) -> Files:
    return {path: read_version(root, path) for path in paths}


def text_of(version: Version | None) -> str:
    """Empty for a file that is missing or binary."""
    if version is None or b"\0" in version.data[:1000]:
        return ""
    return decode_text(version.data)
