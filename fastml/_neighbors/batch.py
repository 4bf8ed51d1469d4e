"""The nearest rows to each of many queries."""

import itertools

import numpy as np

from fastml._neighbors._batch import BatchSearch
from fastml._neighbors._top import TopK
from fastml._neighbors.cosine import Neighbours
from fastml._runtime.arrays import Floats
from fastml._runtime.threads import count_threads, poll, run_tasks, spans

# Each group of queries rounds the rows again, which costs as much as 30 queries.
MIN_GROUP, MAX_GROUP = 256, 2048
BLOCK_VALUES = 1 << 16  # a block of rows stays in the cache while every query passes it
MAX_BLOCK_ROWS = 1024  # a query's floor rises only between blocks


def nearest_to_each(rows: Floats, queries: Floats, k: int) -> Neighbours:
    """Return just what `nearest` does, with a row for each query. -1 stands for no row."""
    k, n_threads = min(k, len(rows)), count_threads()
    if not (len(queries) and k):
        return TopK(len(queries), 0).finish()
    n_groups = n_threads * -(-len(queries) // (MAX_GROUP * n_threads))
    n_groups = min(n_groups, max(1, len(queries) // MIN_GROUP))
    groups = spans(len(queries), -(-len(queries) // n_groups))
    block = min(max(1, BLOCK_VALUES // rows.shape[1]), MAX_BLOCK_ROWS)
    # With few groups, the threads share the rows as well.
    n_parts = -(-n_threads // len(groups))
    parts = spans(len(rows), block * -(-len(rows) // (block * n_parts)))

    def search(task: tuple[slice, slice]) -> Neighbours:
        group = BatchSearch(np.ascontiguousarray(queries[task[0]]), k)
        for first in range(task[1].start, task[1].stop, block):
            poll()
            group.offer(rows[first : first + block], first)
        return group.top.finish()

    found = iter(run_tasks(search, list(itertools.product(groups, parts)), n_threads))
    merged = []
    for group in groups:
        indices, scores = map(np.hstack, zip(*itertools.islice(found, len(parts)), strict=True))
        top = TopK(len(queries[group]), k)
        top.offer(scores, 0)
        places, scores = top.finish()
        merged.append((np.where(places < 0, -1, np.take_along_axis(indices, places, 1)), scores))
    return np.vstack([pair[0] for pair in merged]), np.vstack([pair[1] for pair in merged])
