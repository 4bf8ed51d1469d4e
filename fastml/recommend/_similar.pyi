import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, Floats
from fastml.recommend.scan import Scan
from fastml.recommend.sparse import Codes, Counts, Sparse

TALLIES: dict[str, tuple[int, int]]

class Poll:
    counts: Counts
    def __init__(self, voters: Sparse, k: int, quorum: int) -> None: ...

class Comparer:
    def __init__(self, scan: Scan) -> None: ...
    def aim(self, scan: Scan) -> None: ...
    def neighbours(self, queries: Codes, k: int) -> tuple[Counts, Codes, Floats]: ...
    def rank(self, queries: Codes, rows: NDArray[np.int64], scores: Doubles) -> None: ...
    def vote_once(self, query: int, column: int, poll: Poll) -> float: ...
    def vote(
        self,
        queries: Codes,
        starts: Counts,
        columns: Codes,
        outs: NDArray[np.uint32],
        poll: Poll,
        means: Doubles,
        counts: Codes,
    ) -> None: ...
