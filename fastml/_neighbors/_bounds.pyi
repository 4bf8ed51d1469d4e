import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._assign import Narrower
from fastml._neighbors._points import DensePoints
from fastml._runtime.arrays import Doubles

PANEL: int
MAX_GROUPS: int

class BoundedAssigner:
    def __init__(
        self,
        points: DensePoints,
        labels: NDArray[np.int32],
        order: NDArray[np.int32],
        group_size: int,
        narrower: Narrower,
        keeps_bounds: bool,
    ) -> None: ...
    def guide(self, means: Doubles, gaps: Doubles) -> None: ...
    def move(self, centres: Doubles) -> None: ...
    def assign(self, start: int, stop: int) -> NDArray[np.int64] | None: ...
