"""Cosine similarity of queries to every row of a matrix."""

import itertools

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors._scan import score_cosine
from fastml._neighbors._top import TopK, top_k
from fastml._runtime.arrays import Floats, row_batches
from fastml._runtime.blas import one_blas_thread
from fastml._runtime.threads import count_threads, poll, run_tasks, spans

Neighbours = tuple[NDArray[np.int64], Floats]

# One matrix product: large enough for BLAS's full speed, with scores that stay in the cache.
BLOCK_QUERIES, BLOCK_ROWS = 1024, 1024
TASKS_PER_THREAD = 4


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


def nearest_to_each(rows: Floats, queries: Floats, k: int) -> Neighbours:
    """As `nearest` with a row for each query, by matrix products. -1 stands for no row."""
    k, n_threads = min(k, len(rows)), count_threads()
    groups = spans(len(queries), BLOCK_QUERIES)
    # With few groups, the threads share the rows as well.
    n_parts = -(-TASKS_PER_THREAD * n_threads // max(1, len(groups)))
    parts = spans(len(rows), BLOCK_ROWS * max(1, -(-len(rows) // (BLOCK_ROWS * n_parts))))
    if not (groups and k):
        return TopK(len(queries), 0).finish()

    def search(task: tuple[slice, slice]) -> Neighbours:
        group, part = queries[task[0]], task[1]
        top, room = TopK(len(group), k), np.empty(len(group) * BLOCK_ROWS, np.float32)
        for first in range(part.start, part.stop, BLOCK_ROWS):
            poll()
            block = rows[first : first + BLOCK_ROWS]
            scores = room[: len(group) * len(block)].reshape(len(group), len(block))
            with np.errstate(all="ignore"):
                top.offer(np.matmul(group, unit(block).T, out=scores), first)
        return top.finish()

    with one_blas_thread():
        found = iter(run_tasks(search, list(itertools.product(groups, parts)), n_threads))
    merged = []
    for group in groups:
        indices, scores = map(np.hstack, zip(*itertools.islice(found, len(parts)), strict=True))
        top = TopK(len(queries[group]), k)
        top.offer(scores, 0)
        places, scores = top.finish()
        merged.append((np.where(places < 0, -1, np.take_along_axis(indices, places, 1)), scores))
    return np.vstack([pair[0] for pair in merged]), np.vstack([pair[1] for pair in merged])
