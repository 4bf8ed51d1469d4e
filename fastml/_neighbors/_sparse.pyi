from fastml._runtime.arrays import Doubles, Matrix

class Compressed:
    def __init__(self, matrix: Matrix) -> None: ...

def differences(
    queries: Compressed,
    query_norms: Doubles,
    rows: Compressed,
    columns: Compressed,
    norms: Doubles,
    squares: bool,
    limit: float,
    first: int,
    out: Doubles,
) -> None: ...
