"""Exact nearest rows from a copy a quarter of the size, because a scan waits on memory.

A row at length 1 is stored as u = s (r + e), with bytes r and every |e| <= 1/2. A query q becomes
q S = p + f, with 16-bit p and every |f| <= 1/2. So

    S u.q = s (r.p + r.f + e.q S) <= s (r.p + 127 |f|_1 + S |q|_1 / 2).

The k rows with the highest bounds are scored exactly. The lowest of those scores is one that the
true k best all reach, so only rows whose bounds reach it as well need scoring.
"""

from functools import partial

import numpy as np

from fastml._neighbors._scan import CODE_LIMIT, code_query, score_coded
from fastml._neighbors._top import top_k
from fastml._neighbors.cosine import Neighbours, cosine_scores, nearest, scan
from fastml._runtime.arrays import LINE_BYTES, Floats
from fastml._runtime.threads import count_threads, run_tasks, spans

CODING_VALUES = 1 << 17  # coded at once, so that NumPy's temporaries stay in the cache
MAX_RESCORED = 1 / 8  # past this share of the rows, scanning them all is quicker
# Outside these squared lengths float32 loses digits, so such a row is always scored exactly.
SAFE_SQUARES = 1e-25, 1e25


class CompactRows:
    """Serves for as long as `rows` do not change."""

    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        n_rows, dim = rows.shape
        self._codes = np.zeros((n_rows, -(-dim // LINE_BYTES) * LINE_BYTES), np.int8)
        self._scales = np.empty(n_rows, np.float32)
        run_tasks(self._code, spans(n_rows, max(1, CODING_VALUES // dim)), count_threads())

    def _code(self, batch: slice) -> None:
        rows = self._rows[batch]
        with np.errstate(all="ignore"):
            squares, largest = np.einsum("ij,ij->i", rows, rows), np.abs(rows).max(axis=1)
            is_safe = (squares > SAFE_SQUARES[0]) & (squares < SAFE_SQUARES[1])
            scaled = rows * (CODE_LIMIT / largest)[:, np.newaxis]
            scaled[~is_safe] = 0
            self._codes[batch, : rows.shape[1]] = np.rint(scaled, out=scaled)
            scales = largest / (CODE_LIMIT * np.sqrt(squares))
        self._scales[batch] = np.where(is_safe, scales, np.where(largest == 0, 0, np.inf))

    def nearest(self, query: Floats, k: int, span: slice) -> Neighbours:
        """Return just what `nearest(rows[span], query, k)` does."""
        rows, codes, scales = self._rows[span], self._codes[span], self._scales[span]
        coded = np.zeros(codes.shape[1], np.int16)
        scale, margin = code_query(query, coded)
        if not (0 < k <= MAX_RESCORED * len(rows) and scale):
            return nearest(rows, query, k)
        bounds = np.empty(len(rows), np.float32)
        scan(partial(score_coded, codes, scales, coded, margin, bounds), codes)
        # float32's rounding of a length, a bound and an exact score, each at its worst.
        slack = (len(query) + 16) * 2.0**-21
        floor = cosine_scores(rows[top_k(bounds, k)], query).min() - slack
        candidates = np.flatnonzero(bounds >= floor * scale)
        if not k <= len(candidates) <= MAX_RESCORED * len(rows):
            return nearest(rows, query, k)
        best, scores = nearest(rows[candidates], query, k)
        return candidates[best], scores
