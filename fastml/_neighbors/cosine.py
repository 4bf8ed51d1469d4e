"""Cosine similarity of a query to every row of a matrix."""

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._scan import score_cosine
from fastml._neighbors._top import top_k
from fastml._runtime.arrays import Floats, row_batches
from fastml._runtime.threads import count_threads, run_tasks

Neighbours = tuple[NDArray[np.int64], Floats]


def unit(vectors: Floats) -> Floats:
    """Scale each vector to length 1. A vector of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., np.newaxis]
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), np.float32)


def cosine_scores(rows: Floats, query: Floats) -> Floats:
    """Return each row's cosine to a contiguous query of length 1."""
    scores = np.empty(len(rows), np.float32)
    batches = row_batches(rows)
    n_threads = count_threads() if len(batches) > 1 else 1
    run_tasks(lambda batch: score_cosine(rows[batch], query, scores[batch]), batches, n_threads)
    return scores


def nearest(rows: Floats, query: Floats, k: int) -> Neighbours:
    """Return the indices and cosines of the `k` rows nearest to a query of length 1."""
    scores = cosine_scores(rows, query)
    best = top_k(scores, k)
    return best, scores[best]
