"""Run a batch on this machine's cores. The kernels release the GIL."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from abcsn.inference.options import whole_number

Map = Callable[..., Iterator[Any]]

MOST_WORKERS = 1024


def available_cores() -> int:
    """The cores that this process may use, which a batch system may have limited."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def thread_map(workers: int | None) -> Iterator[Map]:
    """An ordered `map` over `workers` threads, each with single-threaded BLAS."""
    if workers is not None:
        workers = whole_number("workers", workers, 1, MOST_WORKERS)
    pool = ThreadPoolExecutor(workers or available_cores())
    with threadpool_limits(1):
        try:
            yield pool.map
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for all that is queued
