import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._assign import Narrower
from fastml._neighbors._points import DensePoints
from fastml._runtime.arrays import Doubles, Floats

MAX_CODE: int
MAX_CODED_DIM: int

def has_fast_bytes() -> bool: ...

class CodedPoints:
    errors: Floats
    def __init__(self, rows: Floats) -> None: ...

class CodedAssigner:
    def __init__(
        self, points: DensePoints, labels: NDArray[np.int32], narrower: Narrower
    ) -> None: ...
    def move(self, centres: Doubles) -> None: ...
    def assign(self, start: int, stop: int) -> NDArray[np.int64] | None: ...
