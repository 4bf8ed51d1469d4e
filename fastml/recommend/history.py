"""Reads what a new user has rated or bought."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastml.recommend._sparse import sorted_row
from fastml.recommend.columns import as_values
from fastml.recommend.ids import Ids
from fastml.recommend.sparse import Sparse


def _as_mapping(given: Any) -> Mapping[Any, Any] | None:
    if hasattr(given, "columns"):
        raise TypeError("a new user's ratings are a mapping or a list of items, not a table")
    is_series = hasattr(given, "keys") and hasattr(given, "dtype") and given.dtype.kind in "biuf"
    if is_series:
        if given.index.name is None and given.index.dtype.kind == "i":
            raise TypeError(
                "a Series of numbers may be items or ratings; pass its tolist() or to_dict()"
            )
        given = given.to_dict()
    return given if isinstance(given, Mapping) else None


def history_of(given: Any, items: Ids, liking: float | None) -> Sparse:
    """Return a new user's ratings of known items, as one row.

    An item that is only named is rated `liking`. If that is None, its mentions are counted.
    """
    if (rated := given if type(given) is dict else _as_mapping(given)) is not None:
        codes, values = items.codes(list(rated)), as_values(list(rated.values()), "the ratings")
    else:
        codes = items.codes(given)
        values = np.full(len(codes), 1.0 if liking is None else liking)
    columns, values = sorted_row(codes, values, rated is None and liking is None)
    return Sparse.of_row(columns, values, len(items))
