from fastml._runtime.arrays import Floats
from fastml.recommend.sparse import Codes, Counts

def alternate(
    fixed: Floats,
    gram: Floats,
    starts: Counts,
    columns: Codes,
    weights: Floats,
    n_steps: int,
    rows: Floats,
) -> None: ...
