"""Writes each row's results beside the columns that it came with."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import is_compressed, replacing
from fastml.cli.common import is_model_name
from fastml.cli.features import Features


def _is_array_name(path: str) -> bool:
    return Path(path).suffix.lower() == ".npy"


def check_result_name(path: str) -> None:
    """Raise now if results cannot be written in the format that a name asks for."""
    if is_model_name(path):
        raise ValueError(f"-output is for the rows' results; for the model, use -save {path}")
    if is_compressed(path) and _is_array_name(Path(path).stem):
        raise ValueError(f"cannot compress an array; name it {Path(path).with_suffix('')}")
    if not _is_array_name(path):
        from fastml._tables.writing import check_table_name

        check_table_name(path)


def _distinct(names: Iterable[str]) -> list[str]:
    """Number each name that an earlier one has, in any case: x, x_2, x_3."""
    taken: dict[str, str] = {}
    for name in names:
        own, number = name, 1
        while own.casefold() in taken:
            own = f"{name}_{(number := number + 1)}"
        taken[own.casefold()] = own
    return list(taken.values())


def write_results(
    path: str, features: Features, keep: str, results: NDArray[Any], names: Sequence[str]
) -> list[str]:
    """Write the results, of which the masked are blank. Return the names that they got."""
    if _is_array_name(path):
        if np.ma.is_masked(results):
            results = np.ma.filled(results.astype(float), np.nan)
        with replacing(path) as file:
            np.save(file, results, allow_pickle=False)
        return []
    from fastml._tables.writing import Carried, is_parquet_name, write_table

    source, places = features.source, {column: i for i, column in enumerate(features.used)}

    def carried(column: int) -> NDArray[Any] | Carried:
        if isinstance(source, np.ndarray):
            return source[:, column]
        if column in places and source.types[column] == "VARCHAR" and is_parquet_name(path):
            return features.numbers[:, places[column]]
        return Carried(source, column, column in places)

    kept = {"all": range(features.width), "others": sorted(features.unused), "none": ()}[keep]
    labels = _distinct([*map(features.name, kept), *names])
    values = [*map(carried, kept), *results.reshape(len(results), -1).T]
    write_table(path, dict(zip(labels, values, strict=True)))
    return labels[len(kept) :]
