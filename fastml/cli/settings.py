"""`-set NAME=VALUE`, which reaches any parameter of a model's class."""

import ast
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import click

from fastml.cli.flags import flag

set_flag = flag(
    "set",
    str,
    None,
    "A parameter of the model's class. Repeatable.",
    multiple=True,
    metavar="NAME=VALUE",
)


def literal(text: str) -> Any:
    """Return the Python value that a text spells, or else the text."""
    try:
        return ast.literal_eval(
            text.capitalize() if text.lower() in ("true", "false", "none") else text
        )
    except (ValueError, SyntaxError, TypeError):
        return text


def _parsed(settings: Iterable[str]) -> dict[str, Any]:
    pairs = (setting.partition("=") for setting in settings)
    return {name.replace("-", "_"): literal(text) for name, _, text in pairs}


def require_set_once(flags: Mapping[str, Any], parameters: Mapping[str, str]) -> None:
    """Raise if -set names a parameter that a flag sets too. `parameters` has each flag's."""
    for name, parameter in parameters.items():
        if flags[name] is not None and parameter in _parsed(flags["set"]):
            raise ValueError(f"give either -{name.replace('_', '-')} or -set {parameter}")


def model_of(kind: Callable[..., Any], given: Mapping[str, Any], settings: Iterable[str]) -> Any:
    """Make a model, with those of the `given` parameters that it has, and with the settings."""
    known = inspect.signature(kind).parameters
    own = {name: value for name, value in given.items() if name in known}
    for name, value in _parsed(settings).items():
        if name not in known:
            raise click.UsageError(
                f"{kind.__name__} has no parameter {name!r}; it has {', '.join(known)}."
            )
        own[name] = value
    try:
        return kind(**own)
    except TypeError as error:
        raise click.UsageError(f"{error}.") from None
