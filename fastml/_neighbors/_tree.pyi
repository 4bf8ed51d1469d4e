from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._codes import CodedPoints

LEAF_SIZE: int
BLOCK_SIZE: int

class Tree:
    n: int
    dim: int
    n_leaves: int
    n_blocks: int
    order: NDArray[np.int32]
    panels: NDArray[Any]
    def __init__(
        self,
        coordinates: NDArray[Any],
        box_dim: int,
        norm: int,
        factor: float = 1,
        slack: float = 0,
    ) -> None: ...
    def divide(
        self, values: NDArray[Any], a: int, b: int, recurse: bool
    ) -> list[tuple[int, int]]: ...
    def fill(self, values: NDArray[Any], start: int, stop: int) -> None: ...
    def finish(self) -> None: ...
    def use_codes(self, coded: CodedPoints, step: float) -> None: ...
