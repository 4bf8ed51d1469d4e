"""DBSCAN on a tree, in any number of dimensions, and the cluster of a new point."""

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._gauge import Gauge
from fastml._neighbors._tree import BLOCK_SIZE, Tree
from fastml._neighbors.metrics import Space
from fastml._neighbors.points import distinct
from fastml._neighbors.tree import Frame
from fastml._runtime.arrays import Matrix
from fastml._runtime.progress import run_watched
from fastml.cluster._clusters import NO_CLUSTER, number_trees
from fastml.cluster._links import BorderWalk, Links, LinkWalk, lowest_clusters
from fastml.cluster.density import Clustering, Density

Places = NDArray[np.int32]


def _labels(tree: Tree, clusters: Places, places: Places) -> NDArray[np.int64]:
    """Return the label of each of the user's rows, from each place's in the tree."""
    labels = np.empty(tree.n, np.int64)
    labels[tree.order] = np.where(clusters == NO_CLUSTER, -1, clusters)
    return labels[places]


class Index:
    """A tree of a space's distinct rows."""

    def __init__(self, space: Space, n_threads: int) -> None:
        self._space = space
        self._rows, self._firsts, self._places = distinct(space.rows)
        coordinates, self._radii = space.coordinates(self._rows), space.radii()
        self._frame = Frame(coordinates, space.norm, self._radii[1], n_threads)
        self._tree = self._frame.tree(coordinates, n_threads)
        # A guess at a block's nanoseconds that errs high, since some blocks do most of the work.
        self._cost = BLOCK_SIZE * self._tree.dim * (10 + min(self._tree.n / 100, 1000))

    def _find_lowest(
        self, source: Tree, gauge: Gauge, is_asked: NDArray[np.bool], out: Places, n_threads: int
    ) -> None:
        def walk(start: int, stop: int) -> None:
            own = BorderWalk(self._tree, source, gauge, self._radii, self._space.limit)
            own.run(*self._clusters, is_asked.view(np.uint8), out, start, stop)

        run_watched("borders", walk, source.n_blocks, self._cost, n_threads, BLOCK_SIZE)

    def cluster(self, density: Density, n_threads: int) -> Clustering:
        """Cluster the space's rows."""
        tree, gauge = self._tree, self._space.gauge(self._rows, self._rows)
        self._frame.add_codes(tree)
        weights = np.zeros(tree.n, np.int64)
        np.add.at(weights, self._places, 1 if density.weights is None else density.weights)
        weights = weights[tree.order]
        counts, parents = weights.copy(), np.arange(tree.n, dtype=np.int32)
        has_neighbours = np.zeros(tree.n, bool)
        links = Links(tree, weights, counts, parents, has_neighbours.view(np.uint8))

        def run(label: str, need: int, is_counting: bool) -> None:
            def walk(start: int, stop: int) -> None:
                own = LinkWalk(tree, tree, gauge, self._radii, self._space.limit)
                own.run(links, need, is_counting, start, stop)

            run_watched(label, walk, tree.n_blocks, self._cost, n_threads, BLOCK_SIZE)

        run("counting", density.need + density.debt, True)
        run("linking", density.need, False)
        is_core = counts >= density.need
        clusters = number_trees(parents, np.where(is_core, self._firsts[tree.order], NO_CLUSTER))
        self._clusters = clusters, lowest_clusters(tree, clusters)
        found = clusters.copy()
        self._find_lowest(tree, gauge, has_neighbours & ~is_core, found, n_threads)
        cores = np.empty(tree.n, bool)
        cores[tree.order] = is_core
        return Clustering(_labels(tree, found, self._places), cores[self._places])

    def name(self, labels: NDArray[np.int64]) -> None:
        """Take the space's rows for core points of these clusters."""
        clusters = labels[self._firsts][self._tree.order].astype(np.int32)
        self._clusters = clusters, lowest_clusters(self._tree, clusters)

    def predict(self, X: Matrix, n_threads: int) -> NDArray[np.int64]:
        """Return the lowest cluster among each row's core neighbours, or -1."""
        queries, _, places = distinct(self._space.admit(X, n_threads))
        source = self._frame.tree(self._space.coordinates(queries), n_threads)
        found = np.empty(source.n, np.int32)
        gauge = self._space.gauge(queries, self._rows)
        self._find_lowest(source, gauge, np.ones(source.n, bool), found, n_threads)
        return _labels(source, found, places)
