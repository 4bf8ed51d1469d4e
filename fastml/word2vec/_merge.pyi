import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats

def changes_of(before: Floats, after: Floats) -> tuple[NDArray[np.int32], Floats, Floats]: ...
def add_changes(
    matrix: Floats, rows: NDArray[np.int32], changes: Floats, limits: Floats | None = None
) -> None: ...
