"""Dates that are written as numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def compact_dates(numbers: NDArray[Any]) -> NDArray[Any]:
    """Return numbers such as 20240213 or 20240213093000 as datetime64, and others as they are."""
    if numbers.dtype.kind == "M":
        return numbers
    for scale in 1, 10**6:
        if 1900_01_01 * scale <= float(numbers.min()) <= float(numbers.max()) < 2101_00_00 * scale:
            days, clocks = np.divmod(numbers.astype(np.int64), scale)
            years, months, days = days // 10**4, days // 100 % 100, days % 100
            if months.min() >= 1 and months.max() <= 12 and days.min() >= 1 and days.max() <= 31:
                seconds = clocks // 10**4 * 3600 + clocks // 100 % 100 * 60 + clocks % 100
                starts = ((years - 1970) * 12 + months - 1).astype("M8[M]").astype("M8[us]")
                return np.asarray(starts + ((days - 1) * 86_400 + seconds).astype("m8[s]"))
    return numbers
