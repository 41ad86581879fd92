"""One loop drives a run at a time. It holds the run's lease, which passes on if its worker dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..base.errors import StorageError
from ..base.phrases import SHORT_ID
from ..store.log import Log

RETRY_S = 0.05
# The runs that this task drives. A tool may start a loop of its own on one of them, which must not wait for itself.
_DRIVEN: ContextVar[dict[str, Log]] = ContextVar("driven")


class Lease:
    def __init__(self, log: Log, run: str) -> None:
        self._log = log
        self._run = run
        self._is_inherited = run in _DRIVEN.get({})
        self._is_taken = False
        self.waited_from: int | None = None  # The last event when another worker was first found to have it.

    def take(self) -> bool:
        if self._is_inherited:
            return True
        head = self._log.head()
        with self._log.database.locking() as locks:
            self._is_taken = locks.take(_name_of(self._run))
        if not self._is_taken and self.waited_from is None:
            self.waited_from = head
        return self._is_taken

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Around the whole loop, from before it is taken."""
        token = _DRIVEN.set({self._run: self._log} | _DRIVEN.get({}))
        try:
            yield
        finally:
            _DRIVEN.reset(token)
            if self._is_taken:
                with self._log.database.locking() as locks:
                    locks.release(_name_of(self._run))


def require_unbroken(run: str) -> None:
    """Within the transaction of a loop's next act. A lease on a server ends with the connection to it."""
    log = _DRIVEN.get({}).get(run)
    if log is None:
        return
    with log.database.locking() as locks:
        if not locks.is_ours(_name_of(run)):
            cause = f"The lease on run {run[:SHORT_ID]} was lost, so another worker may be driving it."
            raise StorageError(f"{cause} Nothing more was done here. Run the loop again.")


def _name_of(run: str) -> str:
    return f"{run}.lease"
