import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import Gauge
from fastml._neighbors._tree import Tree

class Links:
    def __init__(
        self,
        tree: Tree,
        weights: NDArray[np.int64],
        counts: NDArray[np.int64],
        parents: NDArray[np.int32],
        has_neighbours: NDArray[np.uint8],
    ) -> None: ...

class RadiusWalk:
    def __init__(
        self, tree: Tree, source: Tree, gauge: Gauge, radii: tuple[float, float], limit: float
    ) -> None: ...

class LinkWalk(RadiusWalk):
    def run(self, links: Links, need: int, is_counting: bool, start: int, stop: int) -> None: ...

class BorderWalk(RadiusWalk):
    def run(
        self,
        clusters: NDArray[np.int32],
        lowest: NDArray[np.int32],
        is_asked: NDArray[np.uint8],
        out: NDArray[np.int32],
        start: int,
        stop: int,
    ) -> None: ...

def lowest_clusters(tree: Tree, clusters: NDArray[np.int32]) -> NDArray[np.int32]: ...
