import numpy as np
from numpy.typing import NDArray

def whole_words(text: bytes) -> int: ...
def blocks_of_text(
    text: bytes | NDArray[np.uint8],
) -> tuple[list[tuple[NDArray[np.uint16], NDArray[np.uint8], int]], int]: ...
