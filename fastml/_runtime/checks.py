"""Checks of parameters that name the parameter in their errors."""

import math
import operator
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any


def check_int(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return `value` as an int in `low..high`. A float with no fraction, such as 1e6, counts."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < low:
        raise ValueError(f"{name} must be at least {low}, not {number}")
    if high is not None and number > high:
        raise ValueError(f"{name} must be at most {high:,}, not {number:,}")
    return int(number)


def check_seed(value: Any) -> int | None:
    """Return a `random_state` that is a seed, or None for a new one each time."""
    return None if value is None else check_int("random_state", value, 0)


def refuse_unknown(call: str, unknown: Mapping[str, Any], renamed: Mapping[str, str]) -> None:
    """Raise for a keyword that the call does not take, naming its successor if it has one."""
    for name in unknown:
        hint = f"; it is now called {renamed[name]!r}" if name in renamed else "; leave it out"
        raise TypeError(f"{call}() has no parameter {name!r}{hint}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of the choices."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above 0."""
    if isinstance(value, Real) and not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value!r}")
    return check_float(name, value, 0)


def check_flag(name: str, value: Any) -> int:
    """Return a truth value as 0 or 1."""
    if value not in (0, 1):
        raise ValueError(f"{name} must be 0 or 1 (False or True), not {value!r}")
    return int(value)


def check_float(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return `value` as a finite float in `low..high`."""
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (math.isfinite(number) and low <= number <= high):
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number, {bounds}, not {value!r}")
    return number
