"""Writes columns as CSV, TSV or Parquet."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import PathLike, exporting, is_compressed, local
from fastml._tables.database import database

OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".npy", ".feather")
# A spreadsheet would run text that starts so, unless it is a plain number.
FORMULA = re.compile(r"(?![-+]?\d*\.?\d+\Z)\s*[=+\-@]|[\t\r]")


def as_cell(value: Any) -> str:
    """Return a value as text that a spreadsheet shows, and does not run."""
    return f"'{text}" if FORMULA.match(text := str(value)) else text


def _plain(column: NDArray[Any], is_parquet: bool) -> NDArray[Any]:
    """Return a column in a type that DuckDB takes."""
    if column.dtype.kind in "biufM":
        is_coarse = column.dtype.kind == "M" and np.can_cast(column.dtype, "M8[s]")
        return column.astype("M8[s]") if is_coarse else column
    listed = column.tolist()
    distinct = set(listed)
    if distinct and all(type(value) is int and abs(value) < 2**63 for value in distinct):
        return column.astype(np.int64)
    cells = {
        value: None if value is None else (str if is_parquet else as_cell)(value)
        for value in distinct
    }
    return np.fromiter(map(cells.__getitem__, listed), object, len(listed))


def check_table_name(path: PathLike) -> str:
    """Return the ending that says an output's format, or raise if that cannot be written."""
    name = Path(local(path))
    suffix = (name.with_suffix("") if is_compressed(name) else name).suffix.lower()
    if suffix in OTHER_FORMATS:
        raise ValueError(f"cannot write {suffix}; name a .csv, .tsv or .parquet file")
    return suffix


def write_table(path: PathLike, columns: Mapping[str, NDArray[Any]]) -> None:
    """Write a file in the format that its name ends in; CSV for any other name.

    In CSV and TSV, text that would be a formula gets a ' in front.
    """
    suffix = check_table_name(path)
    is_parquet = suffix == ".parquet"
    arrays = {f"c{i}": _plain(column, is_parquet) for i, column in enumerate(columns.values())}
    labels = (
        label.replace('"', '""') for label in (columns if is_parquet else map(as_cell, columns))
    )
    selected = ", ".join(f'{own} AS "{label}"' for own, label in zip(arrays, labels, strict=True))
    how = (
        "FORMAT parquet"
        if is_parquet
        else f"FORMAT csv, DELIMITER '{chr(9) if suffix == '.tsv' else ','}'"
    )
    with database() as (connection, folder), exporting(path) as target:
        connection.register("cells", arrays)
        connection.execute(
            f"COPY (SELECT {selected} FROM cells) TO ? ({how})", [str(folder / "table")]
        )
        with open(folder / "table", "rb") as source:
            shutil.copyfileobj(source, target)
