"""Where tasks run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from abcsn.engines.threads import Map, thread_map
from abcsn.errors import require_extra

# Calls one function on each tuple of arguments, and yields the results in that order.
Spread = Callable[[Sequence[tuple[Any, ...]]], Iterator[Any]]


@dataclass(frozen=True)
class Pool:
    map: Map  # over this machine's threads
    cluster: Callable[[Callable[..., Any], int], Spread] | None = None

    def share(self, function: Callable[..., Any], most_together: int = 1) -> Spread:
        """On a cluster, `function` and all that it holds go to each worker once.

        Short tasks may travel there up to `most_together` at a time.
        """
        if self.cluster:
            return self.cluster(function, most_together)
        return lambda tasks: (self.map if len(tasks) > 1 else map)(lambda a: function(*a), tasks)


@contextmanager
def open_pool(workers: int | None, scheduler: Any = None) -> Iterator[Pool]:
    """`scheduler` is a Dask scheduler's address, or a `Client`, which is left open."""
    with ExitStack() as stack:
        local = stack.enter_context(thread_map(workers))
        if scheduler is None:
            yield Pool(local)
            return
        require_extra("dask", "a scheduler", "distributed")
        from abcsn.engines.cluster import connected

        yield Pool(local, stack.enter_context(connected(scheduler)).share)
