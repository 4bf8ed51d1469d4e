from fastml._runtime.arrays import Doubles, Floats
from fastml.recommend.sparse import Codes, Counts

class Grid:
    losses: Doubles
    def __init__(self, n_ratings: int, user_bands: Counts) -> None: ...
    def fill(
        self,
        band: int,
        starts: Counts,
        items: Codes,
        values: Doubles,
        mean: float,
        scale: float,
        item_rows: Codes,
        item_bands: Codes,
    ) -> None: ...

class Sweep:
    def __init__(
        self,
        grid: Grid,
        order: Counts,
        users: Floats,
        items: Floats,
        user_extras: Floats,
        item_extras: Floats,
        rates: tuple[float, float, float, float],
    ) -> None: ...
    def run(self) -> None: ...
