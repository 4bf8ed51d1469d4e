"""Threads that wait between the steps of one call: waking one is quicker than starting it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import SimpleQueue

Job = tuple[Callable[[], None], threading.Event] | None


def wait_through(wait: Callable[[], object]) -> BaseException | None:
    """Wait to the end, and return what a signal handler raised meanwhile."""
    interruption = None
    while True:
        try:
            wait()
            return interruption
        except BaseException as error:
            interruption = error


class Pool:
    """Its owner's helpers. Each job has a thread to itself."""

    def __init__(self) -> None:
        self.owner = os.getpid(), threading.get_ident()
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._idle: list[None] = []
        self._threads: list[tuple[threading.Thread, threading.Event]] = []

    def _work(self, ended: threading.Event) -> None:
        while job := self._jobs.get():
            job[0]()
            self._idle.append(None)
            job[1].set()
            del job
        self._jobs.put(None)
        ended.set()

    def start(self, work: Callable[[], None], ends: list[threading.Event]) -> None:
        """Run `work`, which must not raise, and add to `ends` what is set after it."""
        if self._idle:
            self._idle.pop()
        else:
            ended = threading.Event()
            thread = threading.Thread(target=self._work, args=[ended], name="fastml")
            self._threads.append((thread, ended))
            thread.start()
        end = threading.Event()
        self._jobs.put((work, end))
        ends.append(end)

    def close(self) -> None:
        """End every thread."""

        def join() -> None:
            self._jobs.put(None)
            for thread, ended in self._threads:
                if thread.is_alive():
                    ended.wait()  # an interrupted join would take the thread for ended
                    thread.join()

        if interruption := wait_through(join):
            raise interruption


_pool: ContextVar[Pool | None] = ContextVar("fastml_pool", default=None)


@contextmanager
def keeping_threads() -> Iterator[Pool]:
    """Let the `run_tasks` calls of a block or a function share threads, which end with it."""
    pool = _pool.get()
    if pool is not None and pool.owner == (os.getpid(), threading.get_ident()):
        yield pool
        return
    token = _pool.set(pool := Pool())
    try:
        yield pool
    finally:
        _pool.reset(token)
        pool.close()
