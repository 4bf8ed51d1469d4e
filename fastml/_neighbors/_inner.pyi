import numpy as np
from numpy.typing import NDArray

class Catalog:
    listed: NDArray[np.int32]
    def __init__(self, rows: NDArray[np.float32], listed: NDArray[np.int32]) -> None: ...

class InnerSearch:
    def __init__(
        self,
        catalog: Catalog,
        queries: NDArray[np.float32],
        starts: NDArray[np.int64],
        skipped: NDArray[np.int32],
        is_allowed: NDArray[np.bool_],
    ) -> None: ...
    def best(self, k: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]: ...
