from fastml._runtime.arrays import Doubles, Floats
from fastml.recommend.sparse import Codes, Counts

def multiply_pairs(
    users: Floats, items: Floats, user_rows: Codes, item_rows: Codes, out: Doubles
) -> None: ...
def alternate(
    fixed: Floats,
    gram: Floats,
    starts: Counts,
    columns: Codes,
    weights: Floats,
    n_steps: int,
    rows: Floats,
) -> None: ...
