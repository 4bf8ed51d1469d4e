"""Describes this installation, for bug reports and benchmark tables."""

import platform
from importlib.metadata import version

import fastml
from fastml._runtime._dispatch import active_isa, available_isas
from fastml._runtime.machine import usable_memory
from fastml._runtime.threads import count_threads


def show_config() -> None:
    """Print the versions, the instruction set in use, and the default number of threads."""
    facts = {
        "fastml": fastml.__version__,
        "python": platform.python_version(),
        "numpy": version("numpy"),
        "system": f"{platform.system()} {platform.machine()}",
        "instruction set": f"{active_isa()} (available: {', '.join(available_isas())})",
        "threads": count_threads(),
        "memory": f"{usable_memory() / 1e9:.1f} GB",
    }
    for name, value in facts.items():
        print(f"{name:>15}: {value}")
