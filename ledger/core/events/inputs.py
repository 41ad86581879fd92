"""What a check used beside the workspace's own files."""

from typing import ClassVar

from .artifacts import Change
from .base import Event


class InputsRecorded(Event, frozen=True, kw_only=True, tag="inputs.recorded"):
    """A group of inputs. It is recorded once, and each result that used it names its `digest`.

    A path is relative to the workspace if it can be. A file's state is a keyed digest, and its content is never kept.
    """

    digest: str
    folder: str | None = None  # Where packages are installed. `files` are then relative to it.
    packages: dict[str, str] = {}  # Each one's version.
    files: dict[str, str] = {}
    programs: dict[str, str] = {}
    settings: tuple[str, ...] | None = None  # The ignored files, such as .env, that a tool would find by their names.


class InputsChanged(Event, frozen=True, kw_only=True, tag="inputs.changed"):
    """It ends each result that used one of these groups, and the verdict that rests on it."""

    CRITICAL: ClassVar = True

    groups: tuple[str, ...]
    changes: tuple[Change, ...]
