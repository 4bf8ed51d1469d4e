import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles

SQUARES: int
SIZES: int
LARGEST: int
POWERS: int
HAVERSINE: int

class Gauge:
    def __init__(self, kind: int, p: float, queries: Doubles, rows: Doubles) -> None: ...
    def radius(self, reduced: float) -> float: ...

def distinct_rows(rows: Doubles) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
