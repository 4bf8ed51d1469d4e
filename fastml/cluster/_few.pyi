import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles

def neighbour_lists(
    rows: Doubles, norm: int, limit: float
) -> tuple[NDArray[np.int64], NDArray[np.int32]] | None: ...
