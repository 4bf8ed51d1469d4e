from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._points import DensePoints
from fastml._neighbors._sparse import Compressed
from fastml._runtime.arrays import Doubles, Floats

def read_block(
    points: DensePoints, float_origin: Floats | None, first: int, out: NDArray[Any]
) -> None: ...
def sparse_product(
    rows: Compressed, dense: Doubles, out: Doubles, start: int, stop: int
) -> None: ...
def gram_tiles(
    points: DensePoints, float_origin: Floats | None, rows: NDArray[Any], start: int, stop: int
) -> Doubles: ...
def project(
    points: DensePoints,
    float_origin: NDArray[np.float32] | None,
    padded: NDArray[Any],
    out: NDArray[Any],
    start: int,
    stop: int,
) -> bool: ...
def parts_along(basis: Doubles, block: Doubles, start: int, stop: int) -> Doubles: ...
def subtract_parts(
    basis: Doubles, parts: Doubles, block: Doubles, start: int, stop: int
) -> None: ...
