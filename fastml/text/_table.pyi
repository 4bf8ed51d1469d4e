from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MAX_WORD_BYTES: int

class WordTable:
    size: int
    def __init__(self, keys: Iterable[str | int] = ()) -> None: ...

def pack_keys(keys: Iterable[str | int]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]: ...
def unpack_keys(text: NDArray[np.uint8], ends: NDArray[np.int64]) -> list[str | int]: ...
