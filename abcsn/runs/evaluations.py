"""A likelihood run's finished work. A seeded run asks for the same work again when it resumes."""

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Self

import numpy as np

from abcsn.errors import InputError
from abcsn.posterior import Floats
from abcsn.runs.folder import Folder, opened

_SECONDS_BETWEEN_SAVES = 10.0


class Evaluations:
    """The results of each job, by the hash of its name and inputs. Threads may share it."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._files = folder, 0
        self._known: dict[int, Floats] = {}
        self._new: dict[int, Floats] = {}
        self._reused: Counter[str] = Counter()
        self._unsaved_since: float | None = None
        self._lock = threading.RLock()
        self.earlier_seconds = 0.0
        while (path := folder.stored(self._next_name)).exists():
            with opened(path) as stored:
                values = np.split(stored["values"], stored["ends"][:-1])
                self._known |= zip(stored["keys"].tolist(), values, strict=True)
                self.earlier_seconds += float(stored["seconds"])
            self._files += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind in (None, KeyboardInterrupt):  # a job that is refused leaves its folder as it was
            self._save()

    def __call__(
        self,
        job: str,
        work: Callable[[Floats], Floats],
        inputs: Floats,
        agree: Callable[[Floats, Floats], bool] | None = None,
    ) -> Floats:
        """`work(inputs)`, a vector. With `agree`, some stored results are worked out again."""
        key = int.from_bytes(hashlib.sha256(job.encode() + inputs.tobytes()).digest()[:8])
        if key in self._known:
            if agree and self._is_due(job) and not agree(self._known[key], work(inputs)):
                raise InputError(
                    f"{self._folder.path} holds work that this code does not repeat, so the "
                    "likelihood or the simulator has changed. It was left as it is; choose "
                    "another folder"
                )
            return self._known[key].copy()
        started = time.monotonic()
        values = work(inputs)
        with self._lock:
            self._new[key] = values
            self._unsaved_since = self._unsaved_since or started
            if time.monotonic() - self._unsaved_since > _SECONDS_BETWEEN_SAVES:
                self._save()
        return values.copy()

    def _save(self) -> None:
        with self._lock:
            if not (self._new and self._unsaved_since):
                return
            values = list(self._new.values())
            self._folder.store(
                self._next_name,
                seconds=time.monotonic() - self._unsaved_since,
                keys=np.array(list(self._new), np.uint64),
                ends=np.cumsum(list(map(len, values))),
                values=np.hstack(values),
            )
            self._new, self._files, self._unsaved_since = {}, self._files + 1, None

    def _is_due(self, job: str) -> bool:
        """A job's 1st, 2nd, 4th, 8th... results: they span the prior and the posterior."""
        self._reused[job] += 1
        return self._reused[job].bit_count() == 1

    @property
    def _next_name(self) -> str:
        return f"evaluations-{self._files:03}"
