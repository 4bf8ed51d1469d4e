from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

NO_CLUSTER: int

def number_trees(parents: NDArray[np.int32], firsts: NDArray[np.int32]) -> NDArray[np.int32]: ...
def spread(
    is_core: NDArray[np.uint8],
    starts: NDArray[np.int64] | None,
    edges: NDArray[np.int32] | None,
    find: Callable[[int], NDArray[np.int32]] | None,
) -> NDArray[np.int64]: ...
