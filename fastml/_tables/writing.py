"""Writes columns as CSV, TSV or Parquet."""

import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import PathLike, exporting, is_compressed, local
from fastml._tables.database import database
from fastml._tables.table import Table

OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".npy", ".feather", ".npz", ".png")
# A spreadsheet would run text that starts so, unless it is a plain number.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
PLAIN_NUMBER = r"[-+]?(\d+,)*\d*\.?\d+([eE][-+]?\d+)?"
# The first bytes of letters and digits, but for those that some Unicode space starts with too.
SAFE_INITIALS = {*filter(lambda byte: chr(byte).isalnum(), range(128)), *range(0xC3, 0xF5)}
SAFE_INITIALS -= {0xE1, 0xE2, 0xE3}


def as_cell(value: Any) -> str:
    """Return a value as text that a spreadsheet shows, and does not run."""
    text = str(value)
    return f"'{text}" if re.match(FORMULA, text) and not re.fullmatch(PLAIN_NUMBER, text) else text


def _plain(column: NDArray[Any], is_parquet: bool) -> NDArray[Any]:
    """Return a column in a type that DuckDB takes."""
    if column.dtype.kind in "biufM":
        column = np.ascontiguousarray(column, column.dtype.newbyteorder("="))
        is_coarse = column.dtype.kind == "M" and np.can_cast(column.dtype, "M8[s]")
        return column.astype("M8[s]") if is_coarse else column
    listed = column.tolist()
    distinct = set(listed)
    if distinct and all(type(value) is int and abs(value) < 2**63 for value in distinct):
        return column.astype(np.int64)
    is_text = all(type(value) is str for value in distinct)
    if is_text and (is_parquet or not any(map(re.compile(FORMULA).match, distinct))):
        return np.ascontiguousarray(column, object)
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


class Carried(NamedTuple):
    """A column of an open table, to be written as it was read.

    One that `has_numbers` has been read as such, so it can hold no formula.
    """

    table: Table
    column: int
    has_numbers: bool = False

    def selected(self, is_parquet: bool) -> str:
        """Return the SQL for its cells."""
        cell = f"cells.c{self.column}"
        if is_parquet or self.has_numbers:
            return cell
        text, formula = f"{cell}::VARCHAR", FORMULA.replace(r"\s", r"[\s\v\pZ]")
        return f"""if(regexp_matches({text}, '{formula}')
            AND NOT regexp_full_match({text}, '{PLAIN_NUMBER}'), chr(39) || {text}, {text})"""


def is_parquet_name(path: PathLike) -> bool:
    """Tell whether an output will be Parquet, which has types."""
    return check_table_name(path) == ".parquet"


def _pasted_columns(columns: Sequence[NDArray[Any] | Carried], delimiter: str) -> list[int]:
    """Return the carried columns, if their bytes can be put before lines of numbers unchanged."""
    carried = [own for own in columns if isinstance(own, Carried)]
    others, places = columns[len(carried) :], [own.column for own in carried]
    if not (carried and others and (plain := carried[0].table.plain)):
        return []
    quoted = {"#", '"', delimiter} - {plain.delimiter}
    is_safe = (
        all(isinstance(own, np.ndarray) and own.dtype.kind in "biuf" for own in others)
        and len(set(places)) == len(places)
        and all(plain.text.find(mark.encode(), 0) < 0 for mark in quoted)
        and plain.initials([own.column for own in carried if not own.has_numbers]) <= SAFE_INITIALS
    )
    return places if is_safe else []


def write_table(path: PathLike, columns: Mapping[str, NDArray[Any] | Carried]) -> None:
    """Write a file in the format that its name ends in; CSV for any other name.

    NaN and masked values are blanks. In CSV and TSV, text that would be a formula gets a ' in
    front. Any carried columns are of one table.
    """
    is_parquet = is_parquet_name(path)
    arrays: dict[str, NDArray[Any]] = {}
    values, labels, table = [], [], None
    for i, (name, column) in enumerate(columns.items()):
        if isinstance(column, Carried):
            value, table = column.selected(is_parquet), column.table
        else:
            value, arrays[f"v{i}"] = f"v{i}", _plain(np.ma.getdata(column), is_parquet)
            if np.ma.is_masked(column):
                value, arrays[f"m{i}"] = f"if(m{i}, NULL, v{i})", np.ma.getmaskarray(column)
        values.append(value)
        labels.append((name if is_parquet else as_cell(name)).replace('"', '""'))
    delimiter = "\t" if check_table_name(path) == ".tsv" else ","
    how = "FORMAT parquet" if is_parquet else f"FORMAT csv, DELIMITER '{delimiter}'"
    pasted = [] if is_parquet else _pasted_columns(list(columns.values()), delimiter)
    values[: len(pasted)] = ["NULL"] * len(pasted)
    selected = ", ".join(
        f'{value} AS "{label}"' for value, label in zip(values, labels, strict=True)
    )
    with database() as own, exporting(path) as target:
        connection = table.load() if table and not pasted else own.connection
        connection.register("given", arrays)
        source = "cells POSITIONAL JOIN given" if table and not pasted else "given"
        # Where rows are pasted, this writes only the header.
        query = f"SELECT {selected} FROM {source}{' LIMIT 0' * bool(pasted)}"
        connection.execute(f"COPY ({query}) TO ? ({how})", [str(own.folder / "table")])
        with open(own.folder / "table", "rb") as written:
            shutil.copyfileobj(written, target)
        if pasted and table and table.plain:
            # One empty column stays, so that each line starts with a delimiter.
            query = f"SELECT {', '.join(values[len(pasted) - 1 :])} FROM given"
            tails = own.folder / "tails"
            connection.execute(f"COPY ({query}) TO ? ({how}, HEADER false)", [str(tails)])
            table.plain.paste(pasted, delimiter, tails, target)
