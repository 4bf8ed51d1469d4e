import numpy as np
from numpy.typing import NDArray

CODE_LIMIT: int

def code_query(query: NDArray[np.float32], coded: NDArray[np.int16]) -> tuple[float, float]: ...
def score_cosine(
    rows: NDArray[np.float32],
    queries: NDArray[np.float32],
    scores: NDArray[np.float32],
    start: int,
    stop: int,
) -> None: ...
def scale_rows(
    rows: NDArray[np.float32], out: NDArray[np.float32], start: int, stop: int
) -> None: ...
def add_rows(
    rows: NDArray[np.float32],
    indices: list[int],
    weights: list[float],
    as_units: bool,
    total: NDArray[np.float64],
) -> None: ...
def score_coded(
    codes: NDArray[np.int8],
    scales: NDArray[np.float32],
    query: NDArray[np.int16],
    margin: float,
    bounds: NDArray[np.float32],
    start: int,
    stop: int,
) -> None: ...
