import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import Gauge
from fastml._runtime.arrays import Doubles

class Overworked(Exception): ...

def cell_keys(
    points: Doubles,
    lows: Doubles,
    per_side: float,
    steps: NDArray[np.int64],
    offset: int,
    index_bits: int,
    out: NDArray[np.int64],
    start: int,
    stop: int,
) -> None: ...
def find_cells(
    keys: NDArray[np.int64], index_bits: int
) -> tuple[NDArray[np.int64], NDArray[np.int32]]: ...

class Grid:
    def __init__(
        self,
        cells: NDArray[np.int64],
        starts: NDArray[np.int32],
        rows: NDArray[np.int64],
        dim: int,
        gauge: Gauge,
        norm: int,
        limits: tuple[float, float, float],
        budget: int,
    ) -> None: ...
    def fill(
        self, points: Doubles, order: NDArray[np.int64], mask: int, start: int, stop: int
    ) -> None: ...
    def weigh(self, weights: NDArray[np.int64] | None, need: int) -> None: ...
    def forest(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
    def count(self, start: int, stop: int) -> None: ...
    def link(self, start: int, stop: int) -> None: ...
    def label(
        self,
        clusters: NDArray[np.int32],
        labels: NDArray[np.int64],
        is_core: NDArray[np.uint8],
        start: int,
        stop: int,
    ) -> None: ...
