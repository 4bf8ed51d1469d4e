"""Calls a Python function in forked processes, where threads would queue for the GIL."""

import pickle
import signal
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from fastml._runtime.threads import poll

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

POLL_SECONDS = 0.05


def _portable(error: Exception) -> Exception:
    """Return an error that survives pickling and remembers where it was raised."""
    place = "".join(traceback.format_tb(error.__traceback__)[-2:])
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(repr(error))
    copy.add_note(place.rstrip())
    return copy


def _serve(
    function: Callable[[Any], Any], pipe: "Connection", others: Sequence["Connection"]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    for other in others:
        other.close()  # so that the pipe breaks, and this process ends, if the parent is killed
    with suppress(EOFError, OSError):
        while True:
            argument = pipe.recv()
            try:
                answer: tuple[Any, Exception | None] = function(argument), None
            except Exception as error:
                answer = None, _portable(error)
            pipe.send(answer)


@contextmanager
def in_processes(function: Callable[[Any], Any], count: int) -> Iterator[Callable[[Any], Any]]:
    """Yield a stand-in for `function` that `count` threads may call at once.

    Forking needs no pickle of the function, so lambdas and loaded dictionaries work.
    """
    if count > 1:
        import multiprocessing  # which takes as long as reading a small corpus
    if count <= 1 or multiprocessing.current_process().daemon:  # a daemon may have no children
        yield function
        return
    context = multiprocessing.get_context("fork")
    idle: SimpleQueue[Connection] = SimpleQueue()
    pipes: list[Connection] = []
    processes = []

    def call(argument: Any) -> Any:
        pipe = idle.get()
        try:
            pipe.send(argument)
            while not pipe.poll(POLL_SECONDS):
                poll()
            result, error = pipe.recv()
        except (EOFError, OSError):
            raise ChildProcessError("a worker process died; workers=1 uses none") from None
        finally:
            idle.put(pipe)
        if error is not None:
            raise error
        return result

    try:
        for _ in range(count):
            mine, theirs = context.Pipe()
            pipes.append(mine)
            process = context.Process(target=_serve, args=(function, theirs, pipes))
            with theirs, warnings.catch_warnings():
                # Python warns of any other thread, and BLAS always has some.
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                process.start()
            processes.append(process)
            idle.put(mine)
        yield call
    finally:
        for process in processes:
            process.kill()
            process.join()
        for pipe in pipes:
            pipe.close()
