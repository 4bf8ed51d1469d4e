import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles
from fastml.text._table import WordTable

_Bytes = NDArray[np.uint8]
_Ints = NDArray[np.int32]
_Columns = NDArray[np.int64]

def unquote(piece: _Bytes, delimiter: int, mark: int, bare: _Bytes) -> int: ...
def count_rows(piece: _Bytes, delimiter: int, width: int) -> int: ...
def split(piece: _Bytes, delimiter: int, width: int, bounds: _Ints) -> bool: ...
def number_cells(
    text: _Bytes, bounds: _Ints, width: int, column: int, table: WordTable, codes: _Ints
) -> None: ...
def sort_cells(table: WordTable, codes: _Ints) -> list[str]: ...
def parse(
    text: _Bytes,
    bounds: _Ints,
    width: int,
    columns: _Columns,
    blanks: WordTable,
    has_points: bool,
    numbers: Doubles,
) -> list[int]: ...
def mark_initials(
    text: _Bytes, bounds: _Ints, width: int, columns: _Columns, is_initial: _Bytes
) -> None: ...
def paste(
    text: _Bytes, bounds: _Ints, width: int, columns: _Columns, delimiter: int, tails: _Bytes
) -> _Bytes: ...
def measure_lines(text: _Bytes, n_lines: int) -> int: ...
