import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._top import TopK

CODE_LENGTH: int

def product_margin(dim: int) -> float: ...
def count_head_pairs(dim: int) -> int: ...

class BatchSearch:
    top: TopK
    def __init__(self, queries: NDArray[np.float32], k: int) -> None: ...
    def offer(self, rows: NDArray[np.float32], first: int) -> None: ...
