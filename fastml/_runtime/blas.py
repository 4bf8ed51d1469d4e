"""Keeps BLAS to one thread for each of ours."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.threads import Task, run_in_order, run_tasks


@cache
def _controller(_has_scipy: bool) -> Any:
    """Find the libraries that are loaded. SciPy brings a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _set_threads(counts: dict[Any, int]) -> None:
    # threadpoolctl lets only one thread set OpenBLAS's limit, until that thread leaves a block.
    # Ours may be lifted by another, so each setting gets a block, which itself restores nothing.
    with _no_libraries().limit():
        for library, count in counts.items():
            library.set_num_threads(count)


@cache
def _no_libraries() -> Any:
    return _controller(False).select(user_api=[])


class _Limit:
    """The limit is the whole process's: overlapping calls share it, and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: list[int] = []  # a thread for each call
        self._before: dict[Any, int] = {}
        os.register_at_fork(
            before=self._lock.acquire,
            after_in_parent=self._lock.release,
            after_in_child=self._forget_other_threads,
        )

    def _forget_other_threads(self) -> None:
        self._lock.release()
        for thread in [user for user in self._users if user != threading.get_ident()]:
            self._leave(thread)

    def _leave(self, thread: int) -> None:
        with self._lock:
            self._users.remove(thread)
            if not self._users:
                _set_threads(self._before)
                self._before = {}

    def extend(self) -> None:
        """If the limit is held, put a library that has just been loaded under it."""
        if self._users:
            with self.held():
                pass

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            # A library may have been loaded since the first call came in.
            libraries = _controller("scipy.linalg" in sys.modules).lib_controllers
            limited = {library.filepath for library in self._before}
            if new := [library for library in libraries if library.filepath not in limited]:
                self._before |= {library: library.num_threads for library in new}
                _set_threads(dict.fromkeys(new, 1))
            self._users.append(thread := threading.get_ident())
        try:
            yield
        finally:
            self._leave(thread)


_limit = _Limit()
# Makes BLAS calls run on their caller's thread inside a `with` block.
one_blas_thread = _limit.held


def run_products(work: Callable[[Task], object], tasks: Sequence[Task], n_threads: int) -> None:
    """As `run_tasks`, for work that calls BLAS."""
    with one_blas_thread() if len(tasks) > 1 else nullcontext():
        run_tasks(work, tasks, n_threads)


def sum_products(
    work: Callable[[Task], NDArray[Any]], tasks: Sequence[Task], n_threads: int
) -> Doubles:
    """Return the sum in float64, and in order, of the new arrays that such work gives."""
    if len(tasks) == 1:
        return work(tasks[0]).astype(np.float64, copy=False)
    totals: list[Doubles] = []

    def add(part: NDArray[Any]) -> None:
        if not totals:
            return totals.append(part.astype(np.float64, copy=False))
        with np.errstate(all="ignore"):
            totals[0] += part

    with one_blas_thread():
        run_in_order(work, tasks, add, n_threads)
    return totals[0]


@cache
def scipy_linalg() -> Any:
    """Return `scipy.linalg`, which is slow to import and loads another BLAS."""
    import scipy.linalg

    _limit.extend()
    return scipy.linalg
