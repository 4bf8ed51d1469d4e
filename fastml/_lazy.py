"""Lets a package import each of its names on first use."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any


def export(
    package: dict[str, Any],
    homes: Mapping[str, Sequence[str]],
    hints: Mapping[str, str] | None = None,
) -> None:
    """Give a package's globals the names that each of its modules defines."""

    def find(name: str) -> object:
        for home, names in homes.items():
            if name in names:
                package[name] = getattr(import_module(f".{home}", package["__name__"]), name)
                return package[name]
        if name in homes:
            return import_module(f".{name}", package["__name__"])
        hint = f"; {hints[name]}" if hints and name in hints else ""
        raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}{hint}")

    public = sorted({name for names in homes.values() for name in names})
    package.update(__all__=public, __getattr__=find, __dir__=lambda: sorted({*package, *public}))
