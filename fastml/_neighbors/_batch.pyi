import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._top import TopK

class BatchSearch:
    top: TopK
    def __init__(self, queries: NDArray[np.float32], k: int) -> None: ...
    def offer(self, rows: NDArray[np.float32], first: int) -> None: ...
