import numpy as np
from numpy.typing import NDArray

def parse_text(
    text: bytes, dim: int
) -> tuple[NDArray[np.float32], NDArray[np.int64], NDArray[np.intp]]: ...
def parse_binary(data: memoryview, rows: NDArray[np.float32]) -> tuple[NDArray[np.int64], int]: ...
def decode_keys(
    data: bytes | memoryview,
    spans: NDArray[np.int64],
    encoding: bytes,
    errors: bytes,
    keys: list[str | int],
) -> None: ...
