"""Spreads work over the machine's cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from .errors import StorageError

Item = TypeVar("Item")
Result = TypeVar("Result")

_job: Callable[[Any], Any] | None = None  # Forked workers inherit it, so it need not be picklable.


def mapped(job: Callable[[Item], Result], items: Sequence[Item], *, is_worth_forking: bool) -> Iterator[Result]:
    """In order. It stays in this process if that has other threads, which a fork would not copy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, len(items))
    if workers < 2 or not is_worth_forking or not hasattr(os, "fork") or threading.active_count() > 1:
        return map(job, items)
    return _forked(job, items, workers)


def _work(item: object) -> Any:
    assert _job is not None
    return _job(item)


def _prepare_worker(parent: int) -> None:
    import signal
    import time

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _forked(job: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    import gc
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    global _job
    _job = job
    gc.freeze()  # Or each worker's collector would touch, and so copy, every page that it inherits.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _prepare_worker, (os.getpid(),))
    try:
        yield from pool.map(_work, items, chunksize=min(1 + len(items) // (workers * 50), 50))
    except BrokenProcessPool:
        raise StorageError(
            "A worker process died, perhaps for lack of memory. Try again; nothing is doubled."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()
