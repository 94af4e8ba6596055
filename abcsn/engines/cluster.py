"""Run tasks on a Dask cluster."""

import io
import pickle
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from threading import Lock
from typing import Any

import cloudpickle
import distributed
import numpy as np
from threadpoolctl import threadpool_limits

from abcsn.errors import InputError
from abcsn_sim.arrays import aligned_copy

_SECONDS_TO_CONNECT = 10
_MOST_OPENED = 4

# In a worker's process, the shared functions by key.
_opened: dict[str, Callable[..., Any]] = {}
_opening = Lock()


@dataclass(frozen=True)
class Cluster:
    client: Any
    address: str

    def share(
        self, function: Callable[..., Any], most_together: int
    ) -> Callable[[Sequence[tuple[Any, ...]]], Iterator[Any]]:
        packed, key = io.BytesIO(), f"abcsn-{uuid.uuid4().hex}"
        _Pickler(packed).dump(function)
        # A task's result, unlike scattered data, is made again if its workers die.
        with self._explained(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self.client.submit(bytes, packed.getvalue(), key=key)

        def spread(tasks: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
            with self._explained():
                # Dask would look inside a tuple for tasks of its own.
                threads = sum(self.client.nthreads().values()) if most_together > 1 else 1
                arguments = list(map(pickle.dumps, _grouped(tasks, threads, most_together)))
                named = {"shared": shared, "name": key, "release": _release()}
                futures = self.client.map(_call, arguments, pure=False, **named)[::-1]
                while futures:
                    yield from futures.pop().result()

        return spread

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise InputError(
                f"{self.address}: one task kept killing its workers; they may need more memory"
            ) from None
        except (Exception, CancelledError) as error:
            if self.client.status == "running" and not isinstance(error, CancelledError):
                raise  # the simulator's own
            raise InputError(
                f"{self.address}: the scheduler was lost. Finished work is in the output folder; "
                "run again to resume"
            ) from None


def _grouped(tasks: Sequence[Any], threads: int, most: int) -> Iterator[Sequence[Any]]:
    """Large groups spare the scheduler, and small ones at the end leave no worker waiting."""
    done = 0
    while done < len(tasks):
        size = int(np.clip((len(tasks) - done) // (2 * max(threads, 1)), 1, most))
        yield tasks[done : done + size]
        done += size


@contextmanager
def connected(scheduler: Any) -> Iterator[Cluster]:
    if isinstance(scheduler, distributed.Client):
        if scheduler.status != "running":
            raise InputError(f"scheduler: the client is {scheduler.status}")
        yield Cluster(scheduler, scheduler.scheduler.address)
        return
    # Given no address, a client would start a cluster of its own.
    if not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError("scheduler: expected an address such as tcp://HOST:8786, or a Dask Client")
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{scheduler}: no Dask scheduler answers there ({error})") from None
    try:
        yield Cluster(client, scheduler)
    finally:
        client.close()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Flux tables are read faster if they still start on a cache line."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype == np.float32 and value.flags.c_contiguous:
            return aligned_copy, (value.tobytes(), value.shape)
        return super().reducer_override(value)


@cache
def _release() -> str:
    return version("abcsn")


def _call(arguments: bytes, shared: bytes, name: str, release: str) -> Any:
    if release != _release():
        raise InputError(f"a worker has abcsn {_release()}, but this machine has {release}")
    with _opening:
        if name not in _opened:
            threadpool_limits(1)
            _opened[name] = pickle.loads(shared)
            for old in list(_opened)[:-_MOST_OPENED]:
                del _opened[old]
        function = _opened[name]
    return [function(*task) for task in pickle.loads(arguments)]
