from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fastml.word2vec._private import ThreadView
from fastml.word2vec.settings import Settings

class WindowTrainer:
    def __init__(
        self,
        settings: Settings,
        *,
        survival: NDArray[np.float64],
        aliases: NDArray[np.uint32],
        top_share: float,
        path_starts: NDArray[np.int64],
        paths: NDArray[np.int32],
        poll: Callable[[], None],
    ) -> None: ...
    def train(
        self,
        view: ThreadView,
        tokens: NDArray[np.int32],
        start: int,
        stop: int,
        alpha: float,
        end_alpha: float,
        stream: int,
    ) -> tuple[float, int, int, int]: ...
