import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import Gauge
from fastml._neighbors._tree import Tree
from fastml._runtime.arrays import Doubles

class KthWalk:
    def __init__(self, tree: Tree, gauge: Gauge, repeats: NDArray[np.int64], k: int) -> None: ...
    def run(self, out: Doubles, start: int, stop: int) -> None: ...

def kth_squares(
    rows: Doubles, panels: Doubles, n: int, k: int, out: Doubles, start: int, stop: int
) -> None: ...
