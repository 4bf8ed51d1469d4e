"""Lets a package import each of its names on first use."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module


def finder(
    package: str, homes: Mapping[str, Sequence[str]], hints: Mapping[str, str] | None = None
) -> Callable[[str], object]:
    """Return a package's `__getattr__`, given the names that each module defines."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                setattr(sys.modules[package], name, found := getattr(import_module(home), name))
                return found
            if home == f"{package}.{name}":
                return import_module(home)
        hint = f"; {hints[name]}" if hints and name in hints else ""
        raise AttributeError(f"module {package!r} has no attribute {name!r}{hint}")

    return find
