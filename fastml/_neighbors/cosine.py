"""Cosine similarity of a query to every row of a matrix."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._scan import scale_rows, score_cosine
from fastml._neighbors._top import top_k
from fastml._runtime.arrays import Floats
from fastml._runtime.threads import count_threads, run_spans

Neighbours = tuple[NDArray[np.int64], Floats]

MIN_SHARED_BYTES, BYTES_PER_NANOSECOND = 8 << 20, 20


def unit(vectors: Floats) -> Floats:
    """Scale each vector to length 1. A vector of zeros stays as it is."""
    if vectors.ndim == 1:
        return np.asarray(vectors / (math.sqrt(np.vdot(vectors, vectors)) or 1), np.float32)
    if vectors.dtype != np.float32 or vectors.strides[-1] != 4 or not vectors.flags.aligned:
        vectors = np.array(vectors, np.float32, order="C")
    out = np.empty(vectors.shape, np.float32)
    if out.size:
        rows = vectors.reshape(-1, vectors.shape[-1])
        scan(partial(scale_rows, rows, out.reshape(rows.shape)), rows, 4)
    return out


def scan(work: Callable[[int, int], None], rows: NDArray[Any], effort: float = 1) -> None:
    """Call `work(start, stop)` on stretches of rows, in threads if there are enough."""
    if rows.nbytes * effort > MIN_SHARED_BYTES:
        cost = rows[0].nbytes * effort / BYTES_PER_NANOSECOND
        run_spans(work, len(rows), cost, count_threads())
    elif len(rows):
        work(0, len(rows))


def cosine_scores(rows: Floats, queries: Floats) -> Floats:
    """Return each row's cosine to a contiguous query of length 1, or to each of several."""
    is_one = queries.ndim == 1
    scores = np.empty((1 if is_one else len(queries), len(rows)), np.float32)
    work = partial(score_cosine, rows, queries[np.newaxis] if is_one else queries, scores)
    scan(work, rows, (1 + len(scores)) / 2)
    return scores[0] if is_one else scores


def nearest(rows: Floats, query: Floats, k: int) -> Neighbours:
    """Return the indices and cosines of the `k` rows nearest to a query of length 1."""
    scores = cosine_scores(rows, query)
    best = top_k(scores, k)
    return best, scores[best]
