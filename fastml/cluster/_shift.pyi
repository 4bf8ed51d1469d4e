import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._tree import Tree
from fastml._runtime.arrays import Doubles

class Field:
    def __init__(self, tree: Tree, weights: NDArray[np.int64]) -> None: ...
    def pull(
        self, seeds: Doubles, limit: float, decay: float, out: Doubles, start: int, stop: int
    ) -> None: ...

def thin_out(
    tree: Tree, modes: Doubles, limit: float, is_kept: NDArray[np.uint8], start: int, stop: int
) -> None: ...
