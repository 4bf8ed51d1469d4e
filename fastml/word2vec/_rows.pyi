import numpy as np
from numpy.typing import NDArray

def format_rows(
    text: NDArray[np.uint8], ends: NDArray[np.int64], rows: NDArray[np.float32], binary: bool
) -> NDArray[np.uint8]: ...
