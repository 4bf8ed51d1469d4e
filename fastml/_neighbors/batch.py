"""The nearest rows to each of many queries."""

import itertools

import numpy as np

from fastml._neighbors._batch import BatchSearch
from fastml._neighbors._top import TopK
from fastml._neighbors.cosine import Neighbours
from fastml._runtime.arrays import Floats
from fastml._runtime.threads import count_threads, poll, run_tasks, spans

GROUP_QUERIES = 2048  # each group rounds the rows again, which costs as much as 60 queries
BLOCK_VALUES = 1 << 16  # a block of rows stays in the cache while every query passes it
MAX_BLOCK_ROWS = 1024  # a query's floor rises only between blocks
TASKS_PER_THREAD = 2  # more balance the threads better, and each starts from no floor


def nearest_to_each(rows: Floats, queries: Floats, k: int) -> Neighbours:
    """Return just what `nearest` does, with a row for each query. -1 stands for no row."""
    k, n_threads = min(k, len(rows)), count_threads()
    groups = spans(len(queries), GROUP_QUERIES)
    if not (groups and k):
        return TopK(len(queries), 0).finish()
    block = min(max(1, BLOCK_VALUES // rows.shape[1]), MAX_BLOCK_ROWS)
    # With few groups, the threads share the rows as well.
    n_parts = -(-TASKS_PER_THREAD * n_threads // len(groups))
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
