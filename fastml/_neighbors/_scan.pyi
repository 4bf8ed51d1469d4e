import numpy as np
from numpy.typing import NDArray

def score_cosine(
    rows: NDArray[np.float32], query: NDArray[np.float32], scores: NDArray[np.float32]
) -> None: ...
def top_k(scores: NDArray[np.float32], k: int) -> NDArray[np.int64]: ...
