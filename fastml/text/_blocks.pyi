from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from fastml.text._table import WordTable

def blocks_of_sentences(
    sentences: Iterable[Iterable[str | int]],
) -> Iterator[tuple[NDArray[np.uint16], NDArray[np.uint8], int]]: ...
def find_rows(
    dictionary: NDArray[np.uint8], vocabulary: WordTable | Mapping[str | int, int]
) -> NDArray[np.int32]: ...
def translate(
    tokens: NDArray[np.uint16], rows: NDArray[np.int32], out: NDArray[np.int32]
) -> None: ...
def words_of_block(
    tokens: NDArray[np.uint16], dictionary: NDArray[np.uint8]
) -> list[list[str | int]]: ...
def text_of_block(
    tokens: NDArray[np.uint16], dictionary: NDArray[np.uint8], ends_next: bool
) -> NDArray[np.uint8]: ...
def some_words(dictionary: NDArray[np.uint8], limit: int) -> list[tuple[str | int, int]]: ...
