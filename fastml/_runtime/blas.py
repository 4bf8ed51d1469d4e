"""Keeps BLAS to one thread for each of ours."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml._runtime.threads import Task, run_in_order, run_tasks

# The limit is the whole process's, so overlapping calls share it and the last one out lifts it.
_lock = threading.Lock()
_limit = ExitStack()
_n_users = 0


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make BLAS calls run on their caller's thread inside the block."""
    global _n_users
    with _lock:
        if not _n_users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _limit.close()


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
