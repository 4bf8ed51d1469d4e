from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

USES_PER_MERGE: int

class ThreadView:
    def __init__(
        self,
        matrices: Sequence[NDArray[np.float32]],
        counts: Sequence[int],
        n_threads: int,
        frozen: NDArray[np.uint8] | None = None,
    ) -> None: ...
    def merge_all(self) -> None: ...
