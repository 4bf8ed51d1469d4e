"""What follows from the counts: who survives subsampling, who is drawn as noise, who is busy."""

import math

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats, row_bytes
from fastml._runtime.threads import poll
from fastml.word2vec._private import USES_PER_MERGE
from fastml.word2vec._tables import alias_table
from fastml.word2vec._windows import WindowTrainer
from fastml.word2vec.settings import Settings
from fastml.word2vec.tree import NO_TREE, Tree, paths_of

# The most of each matrix that one thread copies, and that all of them do together. More saves
# traffic between cores, and costs memory.
PRIVATE_ROWS, PRIVATE_BYTES = 4096, 48 << 20
# A row is copied only if each thread will merge it this often. With fewer merges, the threads
# would spend most of the row's training apart, which costs quality.
MIN_MERGES = 64


def survival_odds(counts: NDArray[np.float64], sample: float) -> NDArray[np.float64]:
    """Return the probability that each word survives subsampling."""
    if not sample:
        return np.ones(len(counts))
    # sqrt(r) + r reaches 1 at r = 2 / (3 + sqrt(5)), so a count of `sample` is just kept whole.
    threshold = sample * counts.sum() if sample < 1 else sample * 2 / (3 + math.sqrt(5))
    ratio = threshold / counts
    return np.asarray(np.minimum(np.sqrt(ratio) + ratio, 1))


class Sampling:
    """The tables for one vocabulary and one set of parameters, and the kernel that holds them."""

    def __init__(self, counts: NDArray[np.int64], tree: Tree, settings: Settings) -> None:
        self._made_for = counts.copy(), tree, settings
        weights = np.maximum(counts, 1).astype(np.float64)
        survival = survival_odds(weights, settings.sample)
        noise = weights**settings.ns_exponent
        noise /= noise.sum()
        path_starts, paths = paths_of(tree if settings.hs else NO_TREE)
        self.kernel = WindowTrainer(
            settings,
            survival=survival,
            aliases=alias_table(noise if settings.negative else noise[:1]),
            top_share=noise.max(),
            path_starts=path_starts,
            paths=paths,
            poll=poll,
        )
        self.survival_rate = float((weights * survival).sum() / weights.sum())
        # How often each of the first rows is used, for each token of the corpus.
        top = slice(PRIVATE_ROWS)
        as_centre = weights[top] * survival[top] / weights.sum()
        as_output = as_centre + settings.negative * self.survival_rate * noise[top]
        as_node = self.survival_rate / np.arange(1, len(counts))[top]  # node n: 1 / (n + 1) or more
        self._rates = [as_centre, as_output * (settings.negative > 0), as_node * settings.hs]

    def suits(self, counts: NDArray[np.int64], tree: Tree, settings: Settings) -> bool:
        """Tell whether making the tables again would give the same."""
        old_counts, old_tree, old_settings = self._made_for
        return tree is old_tree and settings == old_settings and np.array_equal(counts, old_counts)

    def check_shapes(self, matrices: list[Floats]) -> None:
        """Raise unless the input, word and node matrices have every row that the kernel names."""
        counts, _, settings = self._made_for
        n_words = len(counts)
        needed = n_words, n_words * (settings.negative > 0), (n_words - 1) * settings.hs
        for matrix, n_rows in zip(matrices, needed, strict=True):
            if len(matrix) < n_rows or matrix.shape[1] != settings.vector_size:
                raise ValueError(
                    f"training needs {n_rows:,} rows of vector_size={settings.vector_size}, and "
                    f"the model has a matrix of shape {matrix.shape}; after changing vector_size "
                    "or removing words, call build_vocab again"
                )

    def private_rows(self, n_tokens: int, n_threads: int) -> list[int]:
        """Return how many leading input, word and node rows each thread should copy."""
        needed = MIN_MERGES * USES_PER_MERGE * n_threads if n_threads > 1 else math.inf
        most = PRIVATE_BYTES // (n_threads * row_bytes(self._made_for[2].vector_size))
        return [int(np.cumprod(rates[:most] * n_tokens >= needed).sum()) for rates in self._rates]
