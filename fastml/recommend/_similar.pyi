from fastml._runtime.arrays import Doubles, Floats
from fastml.recommend.scan import Scan
from fastml.recommend.sparse import Codes, Counts, Sparse

TALLIES: dict[str, tuple[int, int]]

class Comparer:
    def __init__(self, scan: Scan) -> None: ...
    def neighbours(self, start: int, stop: int, k: int) -> tuple[Counts, Codes, Floats]: ...
    def vote(
        self,
        start: int,
        stop: int,
        asked: Sparse,
        voters: Sparse,
        k: int,
        means: Doubles,
        counts: Codes,
    ) -> None: ...
