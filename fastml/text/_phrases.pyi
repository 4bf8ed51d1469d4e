from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fastml.text._counts import AllCounts, Counter
from fastml.text.blocks import NewBlock

class Grammar:
    phrases: list[str]
    def __init__(
        self,
        delimiter: str,
        connectors: Iterable[str],
        text: NDArray[np.uint8] | None = None,
        ends: NDArray[np.int64] | None = None,
    ) -> None: ...
    def candidates(
        self, counts: AllCounts, shard: Counter, min_count: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.int64]]: ...

class Lister:
    def __init__(self, grammar: Grammar) -> None: ...
    def walk_blocks(
        self, parts: Iterable[tuple[NDArray[np.uint16], NDArray[np.uint8]]]
    ) -> list[NDArray[np.uint8]]: ...

class Walker:
    def __init__(self, grammar: Grammar) -> None: ...
    def walk_blocks(
        self, parts: Iterable[tuple[NDArray[np.uint16], NDArray[np.uint8]]]
    ) -> list[NewBlock]: ...
    def walk_sentence(
        self, sentence: Iterable[str], found: list[tuple[int, int]] | None = None
    ) -> list[str]: ...
