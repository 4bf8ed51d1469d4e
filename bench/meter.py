"""Runs commands, and measures the peak memory of a call and of the commands that it runs."""

import multiprocessing
import re
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest

from fastml._runtime.machine import return_free_memory


def _own(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class Commands:
    """Starts commands from a small process, because a child's peak counts its parent's memory."""

    def __init__(self) -> None:
        self._launcher: ProcessPoolExecutor | None = None

    def restart(self) -> None:
        """Forget the commands so far."""
        self.close()
        self._launcher = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.peak()

    def close(self) -> None:
        if self._launcher:
            self._launcher.shutdown()

    def peak(self) -> int:
        """Return the most bytes that a command has held."""
        usage = self._launcher.submit(resource.getrusage, resource.RUSAGE_CHILDREN).result()
        return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    def __call__(self, *command: object, **how: Any) -> str:
        """Run a command, and return what it prints."""
        if not shutil.which(str(command[0])):
            pytest.skip(f"missing: {command[0]} is not installed")
        words, how = list(map(str, command)), {"capture_output": True, "text": True} | how
        done = self._launcher.submit(subprocess.run, words, **how).result()
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fastml(self, *arguments: object, **how: Any) -> str:
        return self.python("-m", "fastml", *arguments, **how)

    def python(self, *arguments: object, **how: Any) -> str:
        return self(sys.executable, "-P", *arguments, **how)


@contextmanager
def peak_memory(commands: Commands | None) -> Iterator[list[int]]:
    """Yield a list that gets the block's peak bytes, where the system tells them."""
    peaks, before = [], None
    if commands:
        commands.restart()
    return_free_memory()
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
        before = _own("VmRSS")
    yield peaks
    if commands and commands.peak():
        peaks.append(commands.peak())
    elif before is not None:
        peaks.append(max(0, _own("VmHWM") - before))
