"""Runs tasks on a pool of threads that lives for one call."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

from fastml._runtime.checks import check_int
from fastml._runtime.machine import usable_cores
from fastml._runtime.pool import keeping_threads, wait_through

Task = TypeVar("Task")
Result = TypeVar("Result")

MAX_THREADS = 4096
# Nanoseconds of work: what repays starting a thread, and what a task may hold up Ctrl-C for.
MIN_TASK, MAX_TASK = 100_000, 50_000_000
TASKS_PER_THREAD = 4  # more balance the threads better, and each takes the GIL once more

_limit: ContextVar[int | None] = ContextVar("fastml_thread_limit", default=None)
# The errors so far of the pool that this thread works for.
_errors: ContextVar[Sized] = ContextVar("fastml_pool_errors", default=())


class _Cancelled(BaseException):
    """Ends a task whose pool has already failed."""


def poll() -> None:
    """Raise if the running task should give up. Being Python, this also runs signal handlers."""
    if len(_errors.get()):
        raise _Cancelled


@contextmanager
def thread_limit(n: int) -> Iterator[None]:
    """Use `n` threads by default, and never more, inside a `with` block of the calling thread.

    Examples
    --------
    >>> import fastml
    >>> with fastml.thread_limit(1):
    ...     model = fastml.Word2Vec([["a", "b"]], min_count=1)
    """
    token = _limit.set(check_int("the thread limit", n, 1, MAX_THREADS))
    try:
        yield
    finally:
        _limit.reset(token)


def check_workers(workers: object) -> int | None:
    """Return a valid `workers` parameter, with None for every core."""
    return None if workers in (None, -1) else check_int("workers", workers, 1, MAX_THREADS)


def count_threads(requested: int | None = None) -> int:
    """Return the threads to use when a caller asks for `requested`; None and -1 ask for all."""
    limit = _limit.get()
    if requested is None or requested == -1:
        return limit or usable_cores()
    return min(requested, limit or requested)


def count_jobs(n_jobs: int | None) -> int:
    """Return the threads for `n_jobs`. None and -1 are every core, and -2 all but one."""
    if n_jobs is None:
        return count_threads()
    if not (n_jobs := check_int("n_jobs", n_jobs, -MAX_THREADS, MAX_THREADS)):
        raise ValueError("n_jobs must not be 0; None uses every core")
    return count_threads(n_jobs) if n_jobs > 0 else max(1, count_threads() + 1 + n_jobs)


def run_tasks(
    work: Callable[[Task], Result], tasks: Iterable[Task], n_threads: int
) -> list[Result]:
    """Return `[work(task) for task in tasks]`, computed by the caller and `n_threads - 1` others.

    `tasks` is advanced by one thread at a time, and only when a thread is free. Ctrl-C and errors
    take effect between tasks, so a task that may last over 0.1 s must call `poll`. Every task
    has ended when this returns or raises. Of several errors, the earliest task's is raised.
    """
    if isinstance(tasks, Sized):
        n_threads = min(n_threads, len(tasks))
    if n_threads <= 1:
        return [work(task) for task in tasks]

    pending = iter(tasks)
    taken = 0
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    lock = threading.Lock()

    def serve() -> None:
        nonlocal taken
        index = -1
        token = _errors.set(errors)
        try:
            while not errors:
                with lock:
                    index, taken = taken, taken + 1
                    try:
                        task = next(pending)
                    except StopIteration:
                        return
                results[index] = work(task)
        except _Cancelled:
            pass
        except BaseException as error:
            errors[index if isinstance(error, Exception) else -1] = error
        finally:
            _errors.reset(token)

    with keeping_threads() as pool:
        ends: list[threading.Event] = []
        try:
            for _ in range(n_threads - 1):
                pool.start(serve, ends)
            serve()
        except BaseException as error:
            errors[-1] = error
        for end in ends:
            if interruption := wait_through(end.wait):
                errors[-1] = interruption
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(results))]


class InOrder(Generic[Result]):
    """Takes numbered results from any thread, and consumes them one at a time by number.

    Once `consume` has raised, it is not called again.
    """

    def __init__(self, consume: Callable[[Result], object]) -> None:
        self._consume = consume
        self._waiting: dict[int, Result] = {}
        self._next = 0
        self._lock = threading.Lock()

    def put(self, number: int, result: Result) -> None:
        """Hand in result `number`, counting from 0."""
        with self._lock:
            self._waiting[number] = result
            while self._next in self._waiting:
                poll()
                self._consume(self._waiting.pop(self._next))
                self._next += 1


def run_in_order(
    work: Callable[[Task], Result],
    tasks: Iterable[Task],
    consume: Callable[[Result], object],
    n_threads: int,
) -> None:
    """As `run_tasks`, but pass each result to `consume` in order instead of keeping it."""
    results = InOrder(consume)
    n_threads = min(n_threads, len(tasks)) if isinstance(tasks, Sized) else n_threads
    run_tasks(lambda task: results.put(task[0], work(task[1])), enumerate(tasks), n_threads)


def spans(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into slices of `size`; the last may be shorter."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def run_spans(
    work: Callable[[int, int], Result], total: int, cost: float, n_threads: int
) -> list[Result]:
    """Return `work(start, stop)` for stretches of `range(total)`, at `cost` nanoseconds an item.

    The stretches depend on `n_threads`, so what is made of the results must not depend on them.
    """
    if total * cost < 2 * MIN_TASK:
        return [work(0, total)]
    share = total * cost / n_threads
    n_each = max(1, min(TASKS_PER_THREAD, share // (4 * MIN_TASK)), -(-share // MAX_TASK))
    n_parts = int(min(n_each * n_threads, total * cost // MIN_TASK))
    parts = spans(total, -(-total // n_parts))
    return run_tasks(lambda part: work(part.start, part.stop), parts, n_threads)
