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

# A spreadsheet would run text that starts so, unless it is a plain number.
FORMULA = re.compile(r"(?![-+]?\d*\.?\d+\Z)\s*[=+\-@]|[\t\r]")


def as_cell(value: Any) -> str:
    """Return a value as text that a spreadsheet shows, and does not run."""
    return f"'{text}" if FORMULA.match(text := "" if value is None else str(value)) else text


def write_table(path: PathLike, columns: Mapping[str, NDArray[Any]]) -> None:
    """Write a file in the format that its name ends in; CSV for any other name.

    In CSV and TSV, text that would be a formula gets a ' in front.
    """
    name = Path(local(path))
    suffix = (name.with_suffix("") if is_compressed(name) else name).suffix.lower()
    is_parquet = suffix == ".parquet"
    arrays = {}
    for place, column in enumerate(columns.values()):
        if column.dtype.kind not in "biufM":
            listed = column.tolist()
            cells = {value: str(value) if is_parquet else as_cell(value) for value in set(listed)}
            column = np.fromiter(map(cells.__getitem__, listed), object, len(listed))
        arrays[f"c{place}"] = column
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
