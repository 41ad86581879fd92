"""How a call went, in the terms that every format's results are read into."""

from __future__ import annotations

from msgspec import Struct

from ..core.events import Lost, Status


class Outcome(Struct, frozen=True, gc=False):
    status: Status
    output: str | None = None
    exit_code: int | None = None
    lost: Lost = None
    cwd: str | None = None  # Where a lasting shell was left.
    process: str | None = None  # The id by which a command that goes on running is polled.
