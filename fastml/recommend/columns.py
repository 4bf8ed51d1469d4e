"""Checks a column of ratings or of times."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, realigned
from fastml._runtime.dates import compact_dates
from fastml.recommend._ids import plain_values
from fastml.recommend.ids import as_column, is_missing

NUMBERS = float | int | Real | Decimal | np.bool_
MAX_VALUE = 1e15  # beside it, the square of 1 is still a normal float32
# A Unix time below each limit is in that unit. Each reaches from 1973 to beyond the year 5000.
UNIX_UNITS = {1e11: 1, 1e14: 1e3, 1e17: 1e6, np.inf: 1e9}
MIN_UNIX_TIME = 1e8


def as_values(given: Any, name: str = "values") -> Doubles:
    """Return ratings as float64, with NaN for a blank."""
    if type(given) is list and (values := plain_values(given, MAX_VALUE)) is not None:
        return values
    column = as_column(given, name)
    if column.dtype.kind in "OUS":
        listed = column.tolist()
        for row, value in enumerate(listed):
            if is_missing(value):
                listed[row] = np.nan
            elif not isinstance(value, NUMBERS):
                raise ValueError(f"{name} must be numbers, and row {row} has {value!r:.60}")
        column = np.array(listed, float)
    if column.dtype.kind not in "biuf":
        raise TypeError(f"{name} must be numbers, not {column.dtype}")
    values = np.ascontiguousarray(realigned(column), float)
    if len(values) and max(np.fmax.reduce(values), -np.fmin.reduce(values)) > MAX_VALUE:
        row = int(np.argmax(np.abs(values) > MAX_VALUE))
        raise ValueError(
            f"{name} must be within {MAX_VALUE:g} of 0, and row {row} has {values[row]}"
        )
    return values


def _as_time(value: Any) -> np.datetime64:
    if isinstance(value, str):
        value = datetime.datetime.fromisoformat(value.strip())
    if not isinstance(value, datetime.date | np.datetime64) or is_missing(value):
        raise ValueError
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(value, "us")


def as_times(given: Any) -> NDArray[Any]:
    """Return times as numbers or as datetime64, with NaN or NaT for a blank."""
    column = as_column(given, "times")
    if column.dtype.kind in "iufM":
        return column
    listed = column.tolist()
    if all(is_missing(value) or isinstance(value, NUMBERS) for value in listed):
        return np.array([np.nan if is_missing(value) else value for value in listed], float)
    times = np.full(len(listed), "NaT", "M8[us]")
    for row, value in enumerate(listed):
        try:
            times[row] = times[row] if is_missing(value) else _as_time(value)
        except ValueError:
            raise ValueError(
                f"times must be numbers, dates or ISO 8601 text, and row {row} has {value!r:.60}"
            ) from None
    return times


def _per_second(unix_time: float) -> float:
    return next(unit for limit, unit in UNIX_UNITS.items() if unix_time < limit)


def is_from(times: NDArray[Any], at: Any) -> NDArray[np.bool_]:
    """Tell which times are `at` or later. Beside dates, numbers are Unix times."""
    try:
        (moment,) = as_times([at])
    except ValueError:
        raise ValueError(f"at must be a number, a date or ISO 8601 text, not {at!r}") from None
    if (times := compact_dates(times)).dtype.kind == "M" or times.max() >= MIN_UNIX_TIME:
        (moment,) = compact_dates(np.array([moment]))
    if (times.dtype.kind == "M") == isinstance(moment, np.datetime64):
        return times >= moment  # type: ignore[no-any-return]
    number = times.max() if isinstance(moment, np.datetime64) else moment
    if not number >= MIN_UNIX_TIME:
        raise ValueError(f"at={at!r} cannot be compared with times such as {times[0]}")
    if times.dtype.kind == "M":
        return times >= np.datetime64(round(moment / _per_second(number) * 1e6), "us")
    return times >= moment.astype("M8[us]").astype(np.int64) / 1e6 * _per_second(number)  # type: ignore[no-any-return]
