from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml.text._table import WordTable

class Malformed(ValueError): ...

def format_lines(
    text: NDArray[np.uint8],
    starts: NDArray[np.int64],
    words: NDArray[np.uint32],
    scores: NDArray[np.float32],
    backoffs: NDArray[np.float32],
) -> NDArray[np.uint8]: ...
def parse_lines(
    piece: bytes, order: int, table: WordTable
) -> tuple[Any, NDArray[np.float32], NDArray[Any], int]: ...
