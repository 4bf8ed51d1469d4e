import numpy as np
from numpy.typing import NDArray

def deal_records(
    stream: NDArray[np.int32],
    start: int,
    stop: int,
    depth: int,
    routes: NDArray[np.int32],
    n_buckets: int,
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...

class BucketCounter:
    def __init__(self, thresholds: NDArray[np.int64], n_words: int, adjusts: bool) -> None: ...
    def count(
        self, records: NDArray[np.uint32]
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64]]: ...
