"""Checks a cluster before a job, and says where a task failed."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dask
import distributed

import fastml

FAN_IN = 16  # results that one task merges
WAIT_SECONDS = 120  # for a first worker


def current_client() -> Any:
    """Return the client that Dask computes on, or None if it uses this process's threads."""
    with suppress(ValueError):
        return distributed.get_client()
    return None


def checked_workers(client: Any) -> dict[str, Any]:
    """Return the facts about each worker, after checking that all have this fastml."""
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client, not {type(client).__name__}")

    def version() -> str:  # which is sent as code, and so runs without fastml
        try:
            return f"fastml {__import__('fastml._runtime').__version__}"
        except ImportError as error:
            return f"no working fastml ({error})"

    try:
        client.wait_for_workers(1, WAIT_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"no Dask worker has come in {WAIT_SECONDS} seconds") from None
    found = client.run(version, on_error="ignore") | {
        "the scheduler": client.run_on_scheduler(version)
    }
    for address, own in found.items():
        if own != f"fastml {fastml.__version__}":
            raise ImportError(f"{address} has {own}; install fastml {fastml.__version__} there")
    workers: dict[str, Any] = client.scheduler_info(n_workers=-1)["workers"]
    return workers


class _Parcel:
    """Holds a value, so that Dask does not look into it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def sent_to(client: Any, value: Any) -> Any:
    """Return a future of a value. Unlike scattered data, the scheduler can send it again."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(getattr, _Parcel(value), "value", pure=False)


@contextmanager
def naming_the_worker() -> Iterator[None]:
    """Say in a file's error which worker could not read it."""
    try:
        yield
    except OSError as error:
        with suppress(ValueError):
            place = f"On the worker {distributed.get_worker().address}"
            error.strerror = error.strerror and f"{place}: {error.strerror}"
            error.args = (error.errno, error.strerror) if error.errno else (f"{place}: {error}",)
        raise
