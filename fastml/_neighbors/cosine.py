"""Cosine similarity of a query to every row of a matrix."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._scan import score_cosine
from fastml._neighbors._top import top_k
from fastml._runtime.arrays import Floats
from fastml._runtime.threads import count_threads, run_spans

Neighbours = tuple[NDArray[np.int64], Floats]

MIN_SHARED_BYTES, BYTES_PER_NANOSECOND = 8 << 20, 20


def unit(vectors: Floats) -> Floats:
    """Scale each vector to length 1. A vector of zeros stays as it is."""
    if vectors.ndim == 1:
        return np.asarray(vectors / (math.sqrt(np.vdot(vectors, vectors)) or 1), np.float32)
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., np.newaxis]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def scan(work: Callable[[int, int], None], rows: NDArray[Any]) -> None:
    """Call `work(start, stop)` on stretches of rows, in threads if they outgrow the cache."""
    if rows.nbytes > MIN_SHARED_BYTES:
        run_spans(work, len(rows), rows[0].nbytes / BYTES_PER_NANOSECOND, count_threads())
    elif len(rows):
        work(0, len(rows))


def cosine_scores(rows: Floats, query: Floats) -> Floats:
    """Return each row's cosine to a contiguous query of length 1."""
    scores = np.empty(len(rows), np.float32)
    scan(lambda start, stop: score_cosine(rows[start:stop], query, scores[start:stop]), rows)
    return scores


def nearest(rows: Floats, query: Floats, k: int) -> Neighbours:
    """Return the indices and cosines of the `k` rows nearest to a query of length 1."""
    scores = cosine_scores(rows, query)
    best = top_k(scores, k)
    return best, scores[best]
