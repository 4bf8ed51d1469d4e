import numpy as np
from numpy.typing import NDArray

def tally_contexts(
    parents: NDArray[np.uint32], children: NDArray[np.uint32]
) -> NDArray[np.int64]: ...
def smooth(
    parents: NDArray[np.uint32],
    children: NDArray[np.uint32],
    tallies: NDArray[np.int64] | None,
    discounts: NDArray[np.float64],
    extra: float,
    contexts: NDArray[np.uint32],
    entries: NDArray[np.uint32],
    first: int,
) -> None: ...
