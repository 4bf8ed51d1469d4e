"""DBSCAN on a Dask array, with exactly one machine's labels.

Space is cut into boxes of equally many rows. Each box is clustered with a halo of 2 eps, so that it
knows which points within eps are core. Local clusters that share a core point are then one.
"""

import copy
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import delayed
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fastml._distributed.blocks import Block, Blocks, opaque
from fastml._neighbors.metrics import Metric
from fastml._runtime.arrays import Doubles, require_finite
from fastml._runtime.threads import count_threads

if TYPE_CHECKING:
    from fastml.cluster.plain_dbscan import DBSCAN

Numbers = NDArray[np.int64]

SAMPLE_EACH = 2000  # rows of the sample for each box
BOX_BYTES, MIN_BOX_ROWS = 64 << 20, 1000
BOXES_PER_THREAD = 2
NORMS = ("euclidean", "manhattan", "chebyshev", "minkowski")


class Cut(NamedTuple):
    """Rows below `value` in a column go left. Either side is a cut, or a box's number."""

    column: int
    value: float
    left: "Cut | int"
    right: "Cut | int"


def _cut(sample: Doubles, n_boxes: int, first: int, reach: float) -> tuple[Cut | int, int]:
    """Share a sample among at most `n_boxes`, numbered from `first`. Return the next number too."""
    if n_boxes > 1 and len(sample) > 1:
        values = np.quantile(sample, n_boxes // 2 / n_boxes, axis=0, method="lower")
        # The best cut has the fewest rows in its halo. One that is mostly halo would not pay.
        halos = (np.abs(sample / 2 - values / 2) <= reach / 2).mean(axis=0)
        column = int(halos.argmin())
        is_left = sample[:, column] < values[column]
        if halos[column] < 0.9 and is_left.any():
            left, first = _cut(sample[is_left], n_boxes // 2, first, reach)
            right, first = _cut(sample[~is_left], n_boxes - n_boxes // 2, first, reach)
            return Cut(column, values[column], left, right), first
    return first, first + 1


def _sample(block: Block, step: int, is_sphere: bool) -> list[Doubles]:
    if not isinstance(block.rows, np.ndarray):
        raise TypeError("DBSCAN on Dask needs dense blocks")
    require_finite(block.rows)
    if is_sphere and (is_beyond := np.abs(block.rows[:, 0]) > np.pi / 2 + 1e-6).any():
        raise ValueError(
            f"row {block.first + is_beyond.argmax()} has a latitude beyond pi / 2; give radians"
        )
    places = np.random.default_rng(block.first).integers(
        len(block.rows), size=-(-len(block.rows) // step)
    )
    return [block.rows[places, : 1 if is_sphere else None].astype(float)]


class Piece(NamedTuple):
    """A box's rows, in order. Those not its own are halo. Shared ones are in other boxes too."""

    numbers: Numbers
    rows: NDArray[Any]
    weights: Doubles
    is_own: NDArray[np.bool_]
    is_shared: NDArray[np.bool_]


def _pieces(block: Block, tree: Cut | int, n_boxes: int, reach: float) -> list[Piece]:
    rows, found = block.rows, {}

    def descend(node: Cut | int, places: Numbers, is_own: NDArray[np.bool_]) -> None:
        if not isinstance(node, Cut):
            found[node] = places, is_own
            return
        values = rows[places, node.column].astype(float)
        margin = reach + 4 * np.spacing(abs(node.value))
        for side, is_near, is_in in (
            (node.left, values <= node.value + margin, values < node.value),
            (node.right, values >= node.value - margin, values >= node.value),
        ):
            descend(side, places[is_near], (is_own & is_in)[is_near])

    descend(tree, np.arange(len(rows)), np.ones(len(rows), bool))
    is_shared = np.zeros(len(rows), bool)
    for places, is_own in found.values():
        is_shared[places[~is_own]] = True
    weights = np.empty(0) if block.weights is None else block.weights
    return [
        Piece(
            places + block.first,
            rows[places],
            weights[places] if len(weights) else weights,
            is_own,
            is_shared[places],
        )
        for places, is_own in map(found.__getitem__, range(n_boxes))
    ]


class Box(NamedTuple):
    """A box's rows and their local clusters."""

    piece: Piece
    labels: Numbers
    cores: Numbers


def _cluster(model: "DBSCAN", pieces: list[Piece]) -> Box:
    piece = Piece(*map(np.concatenate, zip(*pieces, strict=True)))
    if not len(piece.rows) or (len(piece.weights) and not piece.weights.any()):
        return Box(piece, np.full(len(piece.rows), -1), np.empty(0, np.int64))
    fitted = copy.copy(model).fit(
        piece.rows, sample_weight=piece.weights if len(piece.weights) else None
    )
    return Box(piece, fitted.labels_, fitted.core_sample_indices_)


def _seams(box: Box) -> tuple[Numbers, Numbers, Numbers]:
    """Return each local cluster's first core point, and the shared ones with their clusters."""
    firsts = np.unique(box.labels[box.cores], return_index=True)[1]
    shared = box.cores[box.piece.is_shared[box.cores]]
    return box.piece.numbers[box.cores[firsts]], box.piece.numbers[shared], box.labels[shared]


def _join(seams: list[tuple[Numbers, Numbers, Numbers]]) -> list[Numbers]:
    """Return each box's clusters' final labels, which are in the order of first core points."""
    starts = np.cumsum([0, *(len(seam[0]) for seam in seams)])
    firsts, points = (np.concatenate([seam[i] for seam in seams]) for i in (0, 1))
    clusters = np.concatenate([seam[2] + start for seam, start in zip(seams, starts, strict=False)])
    order = np.argsort(points, kind="stable")
    clusters, is_same = clusters[order], np.diff(points[order]) == 0
    links = np.ones(is_same.sum(), bool), (clusters[1:][is_same], clusters[:-1][is_same])
    n_joined, joined = connected_components(coo_array(links, (len(firsts), len(firsts))), False)
    lowest = np.full(n_joined, np.iinfo(np.int64).max)
    np.minimum.at(lowest, joined, firsts)
    return np.split(lowest.argsort().argsort()[joined], starts[1:-1])


def _label(
    model: "DBSCAN", box: Box, names: Numbers, starts: Numbers
) -> list[tuple[Numbers, Numbers, NDArray[np.bool_]]]:
    """Return the box's own rows, their labels and whether they are core, for each block."""
    piece, labels = box.piece, np.append(names, -1)[box.labels]
    is_core = np.zeros(len(labels), bool)
    is_core[box.cores] = True
    # A border point takes its neighbours' lowest cluster, which the new names may have changed.
    borders = np.flatnonzero(piece.is_own & ~is_core & (labels >= 0))
    if len(borders) and (np.diff(names) < 0).any():
        model = copy.copy(model)
        model.labels_, model.core_sample_indices_ = labels, box.cores
        model.components_, model.n_features_in_ = piece.rows[box.cores], piece.rows.shape[1]
        labels[borders] = model.predict(piece.rows[borders])
    own = [part[piece.is_own] for part in (piece.numbers, labels, is_core)]
    return list(
        zip(*(np.split(part, own[0].searchsorted(starts[1:-1])) for part in own), strict=True)
    )


def _assemble(
    parts: list[tuple[Numbers, Numbers, NDArray[np.bool_]]], first: int
) -> tuple[Numbers, NDArray[np.bool_]]:
    numbers, labels, is_core = map(np.concatenate, zip(*parts, strict=True))
    result = np.empty_like(labels), np.empty_like(is_core)
    result[0][numbers - first], result[1][numbers - first] = labels, is_core
    return result


def cluster_blocks(
    model: "DBSCAN", blocks: Blocks, metric: Metric, eps: float
) -> tuple[da.Array, da.Array]:
    """Return each row's label, and whether it is core. `model` goes to the workers."""
    is_sphere, X = metric.name == "haversine", blocks.array
    if not (is_sphere or (metric.name in NORMS and not model.metric_params)):
        raise ValueError(
            f"on Dask, the metric must be haversine or one of {', '.join(NORMS)}, without "
            "metric_params"
        )
    n_threads = sum(worker["nthreads"] for worker in blocks.workers.values()) or count_threads()
    n_boxes = max(
        X.nbytes // BOX_BYTES, min(BOXES_PER_THREAD * n_threads, X.shape[0] // MIN_BOX_ROWS), 1
    )
    step, reach = max(1, X.shape[0] // (SAMPLE_EACH * n_boxes)), 2 * eps * (1 + 1e-5)
    tree, n_boxes = _cut(
        np.vstack(blocks.reduce(_sample, operator.add, step, is_sphere)), n_boxes, 0, reach
    )
    pieces, sent = blocks.each(_pieces, tree, n_boxes, reach), opaque(model)
    boxes = [delayed(_cluster)(sent, [own[i] for own in pieces]) for i in range(n_boxes)]
    names = delayed(_join)(list(map(delayed(_seams), boxes)))
    labelled = [delayed(_label)(sent, box, names[i], blocks.starts) for i, box in enumerate(boxes)]
    results = [
        delayed(_assemble)([own[i] for own in labelled], blocks.starts[i])
        for i in range(X.numblocks[0])
    ]
    labels, is_core = (
        da.concatenate(
            [
                da.from_delayed(own[part], (size,), dtype)
                for own, size in zip(results, X.chunks[0], strict=True)
            ]
        )
        for part, dtype in enumerate([np.int64, bool])
    )
    labels, is_core = dask.persist(labels, is_core)
    return labels, is_core
