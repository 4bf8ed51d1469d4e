"""Picks the quickest exact way to find each point's nearest centre."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._assign import Narrower, PanelAssigner, PlainAssigner
from fastml._neighbors._bounds import MAX_GROUPS, PANEL, BoundedAssigner
from fastml._neighbors._codes import MAX_CODE, MAX_CODED_DIM, CodedAssigner, has_fast_bytes
from fastml._neighbors._points import DensePoints, Points
from fastml._runtime.arrays import Doubles, is_mapped

Labels = NDArray[np.int32]

# Up to these columns, and centres * (columns + 5), measuring every centre beats keeping bounds.
MAX_PANEL_DIM, MAX_PANEL_WORK = 128, 5000
BOUNDS_BYTES = 128 << 20  # lower bounds may take this much, or a quarter of the points' size
MIN_GROUPS, GROUPS_PER_COLUMN = 4, 8  # with more, reading a bound costs as much as its group
LONE_GROUP = 256  # centres in a group when no bounds are kept; more cost float32 digits
NARROW_EXPONENT = 30  # float32 sees the furthest centre or point at 2^30
MIDDLE_SAMPLE = 15
# One round is planned from a sample if it has this many rows for each centre, and in all.
PLANNED_ROWS_EACH, PLANNED_ROWS, PLAN_SAMPLE = 20, 5000, 32
MAX_GUIDED = 4096  # centres, whose every gap is measured
MAX_OPEN_SHARE = 0.4  # of the groups; a guide that leaves more of them open does not pay
MIN_CODED_DIM, MAX_DOUBT_SHARE = 192, 1 / 24  # of the centres, that codes may leave in doubt


class Plan(NamedTuple):
    """A kernel, the items that its stretches count, and the nanoseconds that one takes at most."""

    kernel: BoundedAssigner | CodedAssigner | PlainAssigner
    n_items: int
    cost: float


def _grouped(centres: Doubles, listed: NDArray[np.int32], size: int) -> list[NDArray[np.int32]]:
    """Split centres across their longest direction, until each part is a group."""
    if len(listed) <= size:
        return [listed]
    offsets = centres[listed] - centres[listed].mean(axis=0)
    offsets /= np.abs(offsets).max() or 1
    along = offsets @ offsets[np.einsum("ij,ij->i", offsets, offsets).argmax()]
    for _ in range(3):
        along = offsets @ (along @ offsets) / len(listed)
    listed, half = listed[along.argsort()], -(-len(listed) // size) // 2 * size
    return _grouped(centres, listed[:half], size) + _grouped(centres, listed[half:], size)


def _narrower(points: DensePoints, centres: Doubles, extent: float) -> Narrower:
    # A median, so that a far centre does not cost the others their digits.
    sample = np.sort(centres[:: -(-len(centres) // MIDDLE_SAMPLE)], axis=0)
    middle = sample[len(sample) // 2]
    exponent = math.frexp(np.abs(centres - middle).max() + extent)[1]
    return Narrower(points, middle, math.ldexp(1, min(NARROW_EXPONENT - exponent, 1000)))


def _distances(rows: Doubles, centres: Doubles) -> Doubles:
    points, out = (
        DensePoints(rows, 1.0, np.zeros(rows.shape[1])),
        np.empty((len(rows), len(centres))),
    )
    points.distances(points.pack(centres), out, 0, len(rows))
    return out


def _group_size(k: int, n_groups: int) -> int:
    return PANEL * -(-k // (PANEL * min(n_groups, MAX_GROUPS)))


def _guided(
    points: DensePoints, centres: Doubles, labels: Labels, distances: Doubles
) -> BoundedAssigner | None:
    k, size = len(centres), _group_size(len(centres), MAX_GROUPS)
    if not 4 * PANEL < k <= MAX_GUIDED:
        return None
    is_open = _distances(centres[distances.argmin(axis=1)], centres) < 2 * distances.min(1)[:, None]
    if is_open.mean() > MAX_OPEN_SHARE / 2:
        return None
    groups = _grouped(centres, np.arange(k, dtype=np.int32), size)
    order, starts = np.concatenate(groups), np.arange(0, k, size)
    if np.maximum.reduceat(is_open[:, order], starts, axis=1).mean() > MAX_OPEN_SHARE:
        return None
    kernel = BoundedAssigner(points, labels, order, size, _narrower(points, centres, 0), False)
    gaps = np.minimum.reduceat(_distances(centres, centres[order]), starts, axis=1)
    kernel.guide(np.array([centres[group].mean(axis=0) for group in groups]), gaps)
    return kernel


def _coded(
    points: DensePoints, both: Doubles, labels: Labels, distances: Doubles
) -> CodedAssigner | None:
    if not (MIN_CODED_DIM <= points.dim <= MAX_CODED_DIM and has_fast_bytes()):
        return None
    lows, highs = both.min(axis=0), both.max(axis=0)
    step = (highs - lows).max() / (2 * MAX_CODE)
    is_in_doubt = distances <= distances.min(1)[:, None] + 4 * step * math.sqrt(points.dim / 12)
    if step < 1e-300 or is_in_doubt.mean() > MAX_DOUBT_SHARE:
        return None
    return CodedAssigner(points, labels, Narrower(points, (lows + highs) / 2, 1 / step))


def _shortcut(points: DensePoints, centres: Doubles, labels: Labels) -> Any:
    """Return a kernel for one round that a sample shows to skip most of the work, or None."""
    sample = points.take(slice(None, None, points.n // PLAN_SAMPLE))
    if not np.isfinite(distances := _distances(sample, centres)).all():
        return None
    guided = _guided(points, centres, labels, distances)
    return guided or _coded(points, np.vstack([sample, centres]), labels, distances)


def plan(points: Points, centres: Doubles, padded: Labels, extent: float | None) -> Plan:
    """`padded` takes the labels, and has room for whole panels. `extent` is as for `Assignment`."""
    k, n, dim, repeats = len(centres), points.n, points.dim, extent is not None
    labels, cost = padded[:n], 10 + dim / 2 + (dim + 8) * k / 50
    if not isinstance(points, DensePoints):
        return Plan(PlainAssigner(points, labels), n, (points.row_size + 4) * (k + 8) / 3)
    is_light, is_streamed = k * (dim + 5) <= MAX_PANEL_WORK, is_mapped(points.matrix)
    is_planned = not (repeats or is_light) and n >= max(PLANNED_ROWS, PLANNED_ROWS_EACH * k)
    if is_planned and (kernel := _shortcut(points, centres, labels)):
        return Plan(kernel, n, cost)
    narrower = _narrower(points, centres, extent or 0)
    if dim <= MAX_PANEL_DIM and (is_light or not repeats):
        keeps_panels = repeats and not is_streamed
        cost = PANEL * (1 + (dim + 5) * (k + 12 * (not keeps_panels)) / 50)
        kernel = PanelAssigner(points, padded, narrower, repeats, keeps_panels)
        return Plan(kernel, len(padded) // PANEL, cost)
    order, size = np.arange(k, dtype=np.int32), _group_size(k, -(-k // LONE_GROUP))
    if repeats:
        room = max(BOUNDS_BYTES * (not is_streamed), points.matrix.nbytes // 4)
        size = _group_size(k, max(MIN_GROUPS, min(room // (4 * n), GROUPS_PER_COLUMN * dim)))
        order = np.concatenate(_grouped(centres, order, size))
    return Plan(BoundedAssigner(points, labels, order, size, narrower, repeats), n, cost)
