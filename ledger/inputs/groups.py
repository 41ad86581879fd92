"""Reads the present state of a group of inputs, and compares it with a recorded one."""

import os
import stat
from collections.abc import Iterable
from hashlib import blake2b, sha256

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..base import system
from ..core.events import Change, InputsRecorded
from ..workspace.locate import path_bytes, path_text
from .packages import installed_in

_LARGEST_READ = 8 << 20


class Reader(Struct, frozen=True):
    """Reads inputs for one workspace."""

    root: str
    key: bytes

    def name_of(self, place: str) -> str:
        """Relative, if it lies in the workspace, so that the name means the same in another worktree."""
        is_inside = place.startswith(os.path.join(self.root, ""))
        return path_text(os.fsencode(system.relative(place, self.root) if is_inside else system.slashed(place)))

    def place_of(self, name: str, folder: str | None = None) -> str:
        parts = [os.fsdecode(path_bytes(part)) for part in (folder, name) if part]
        return os.path.normpath(os.path.join(self.root, *parts))

    def group(
        self,
        files: Iterable[str],
        *,
        folder: str | None = None,
        programs: Iterable[str] = (),
        settings: Iterable[str] | None = None,
    ) -> InputsRecorded:
        """As it is now. What does not exist is left out."""
        states = {name: self.state_of(self.place_of(name, folder)) for name in sorted(files)}
        tools = {name: self._by_size_and_time(self.place_of(name)) for name in sorted(programs)}
        versions = installed_in(self.place_of(folder)).versions if folder else {}
        group = InputsRecorded(
            digest="",
            folder=folder,
            packages={path_text(os.fsencode(name)): version for name, version in versions.items()},
            files={name: state for name, state in states.items() if state},
            programs={name: state for name, state in tools.items() if state},
            settings=None if settings is None else tuple(sorted(settings)),
        )
        return replace(group, digest=sha256(msgspec.json.encode(group)).hexdigest()[:24])

    def witnesses_of(self, group: InputsRecorded) -> list[str]:
        """While none of these has been touched, the group is as it was."""
        places = [self.place_of(name, group.folder) for name in group.files]
        places += [self.place_of(name) for name in group.programs]
        if group.folder:
            places += installed_in(self.place_of(group.folder)).witnesses
        return places

    def changes_to(self, then: InputsRecorded) -> list[Change]:
        """An upgrade says more than the files that it changed, so those are then left out."""
        now = self.group(then.files, folder=then.folder, programs=then.programs)
        if upgrades := _differences(then.packages, now.packages, "version"):
            return upgrades
        prefix = f"{then.folder}/" if then.folder else ""
        edits = [replace(each, path=prefix + each.path) for each in _differences(then.files, now.files, "input")]
        return [*edits, *_differences(then.programs, now.programs, "input")]

    def state_of(self, place: str) -> str | None:
        try:
            status = os.stat(place)
            if not stat.S_ISREG(status.st_mode):
                return None
            if status.st_size > _LARGEST_READ:
                return self._by_size_and_time(place)
            with open(place, "rb") as file:
                data = file.read()
        except OSError:
            return None
        # Each worktree's environment holds that worktree's own path.
        return self.digest(data.replace(os.fsencode(self.root), b"\0"))

    def _by_size_and_time(self, place: str) -> str | None:
        try:
            status = os.stat(place)
        except OSError:
            return None
        return self.digest(f"{status.st_size} {status.st_mtime_ns}".encode())

    def digest(self, data: bytes) -> str:
        return blake2b(data, key=self.key[:64], digest_size=10).hexdigest()


def _differences(then: dict[str, str], now: dict[str, str], kind: str) -> list[Change]:
    changes = []
    for name in sorted(then.keys() | now.keys()):
        before, after = then.get(name), now.get(name)
        if before != after:
            changes.append(Change(name, before and f"{kind}:{before}", after and f"{kind}:{after}"))
    return changes
