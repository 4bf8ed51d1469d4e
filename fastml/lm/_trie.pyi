import numpy as np
from numpy.typing import NDArray

from fastml.text._table import WordTable

FORMS: dict[str, int]
MAX_ORDER: int

def index_size(n_entries: int) -> int: ...
def make_index(
    contexts: NDArray[np.uint32], entries: NDArray[np.uint32], n_words: int
) -> NDArray[np.uint32]: ...

class Trie:
    def __init__(
        self,
        arrays: list[NDArray[np.uint32]],
        indexes: list[NDArray[np.uint32]],
        form: str,
        base: float,
        table: WordTable,
    ) -> None: ...
    def score(
        self, stream: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.uint16]]: ...
    def total(self, sentence: str, bos: bool, eos: bool) -> float | None: ...
    def listed(
        self, sentence: str, bos: bool, eos: bool
    ) -> list[tuple[float, int, bool]] | None: ...
    def children(
        self, k: int, parents: NDArray[np.uint32], words: NDArray[np.uint32]
    ) -> NDArray[np.uint32]: ...
