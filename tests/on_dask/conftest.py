import contextlib
import logging
import os
import signal
import warnings

import pytest
from distributed import Client, LocalCluster


@contextlib.contextmanager
def cluster_of(n_workers, **how):
    """Worker processes on 127.0.0.1."""
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)
        with (
            LocalCluster(n_workers=n_workers, threads_per_worker=1, **settings | how) as cluster,
            Client(cluster) as client,
        ):
            yield client


@pytest.fixture(scope="package")
def client():
    with cluster_of(3) as client:
        yield client


def dying_once(marker, after):
    """Return what kills its worker at the given call of all, counted in a file."""

    def count(*args):
        with open(marker, "ab", buffering=0) as file:
            file.write(b".")
            if file.tell() == after:
                os.kill(os.getpid(), signal.SIGKILL)

    return count
