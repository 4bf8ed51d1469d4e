import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._points import DensePoints, Points
from fastml._runtime.arrays import Doubles

class Narrower:
    def __init__(self, points: DensePoints, middle: Doubles, shrink: float) -> None: ...

class PlainAssigner:
    def __init__(self, points: Points, labels: NDArray[np.int32]) -> None: ...
    def move(self, centres: Doubles) -> None: ...
    def assign(self, start: int, stop: int) -> NDArray[np.int64] | None: ...

class PanelAssigner(PlainAssigner):
    def __init__(
        self,
        points: DensePoints,
        labels: NDArray[np.int32],
        narrower: Narrower,
        lists_moves: bool,
        keeps_panels: bool,
    ) -> None: ...
