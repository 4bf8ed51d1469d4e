"""The matrices that training changes: their starting values, growth and stored form."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._runtime.arrays import Floats, padded_zeros, require_memory, row_batches, row_bytes
from fastml._runtime.model_file import State
from fastml._runtime.threads import count_threads, run_tasks
from fastml.word2vec.settings import Settings
from fastml.word2vec.tree import NO_TREE, check_tree, count_leaves, grow_tree

KEY_BYTES = 160  # a word's string, list and dictionary entries, count and sampling tables
# Output rows start uniform within these over sqrt(size). From zero, the vectors would get almost no
# gradient until the outputs had grown; from much higher, the noise would outlast training.
WORD_START, NODE_START = 1.6, 0.8


def require_room(n_words: int, settings: Settings) -> None:
    """Refuse a model that cannot fit in memory."""
    n_matrices = 1 + settings.hs + (settings.negative > 0)
    require_memory(
        n_words * (n_matrices * row_bytes(settings.vector_size) + KEY_BYTES),
        f"a model of {n_words:,} words by {settings.vector_size:,} dimensions",
        "lower vector_size, raise min_count or set max_final_vocab",
    )


def _with_random_rows(
    rows: Floats, n_rows: int, bound: float, stream: int, settings: Settings
) -> Floats:
    """Return `rows` followed by rows uniform within `bound`, at least `n_rows` in all."""
    if len(rows) >= n_rows:
        return rows
    grown = padded_zeros(n_rows, rows.shape[1])
    grown[: len(rows)] = rows
    new = grown[len(rows) :]

    def fill(batch: slice) -> None:
        random = np.random.default_rng([settings.seed, stream, len(rows) + batch.start])
        values = random.random(new[batch].shape, np.float32)
        values -= 0.5
        np.multiply(values, 2 * bound, out=new[batch])

    run_tasks(fill, row_batches(new), count_threads(settings.workers))
    return grown


def grow_inputs(rows: Floats, n_rows: int, settings: Settings) -> Floats:
    """Return `rows` followed by small random rows, `n_rows` in all."""
    return _with_random_rows(rows, n_rows, 1 / settings.vector_size, 0, settings)


class OutputLayer:
    """A row per word for negative sampling; a tree and a row per node for hierarchical softmax."""

    def __init__(self, dim: int) -> None:
        self.words: Floats = np.empty((0, dim), np.float32)
        self.nodes: Floats = np.empty((0, dim), np.float32)
        self.tree = NO_TREE

    def grow(self, counts: NDArray[np.int64], settings: Settings) -> None:
        """Cover every word with what the settings call for."""
        if max(len(self.words), count_leaves(self.tree)) > len(counts):
            raise ValueError("words were removed from wv; call build_vocab before training again")
        scale = 1 / math.sqrt(settings.vector_size)
        if settings.negative:
            self.words = _with_random_rows(self.words, len(counts), WORD_START * scale, 1, settings)
        if settings.hs:
            n_nodes = len(counts) - 1
            self.nodes = _with_random_rows(self.nodes, n_nodes, NODE_START * scale, 2, settings)
            self.tree = grow_tree(self.tree, counts)

    def assign(self, name: str, rows: ArrayLike) -> None:
        """Replace `words` or `nodes` by rows of the same shape."""
        rows, shape = np.asarray(rows, np.float32), getattr(self, name).shape
        if rows.shape != shape:
            raise ValueError(f"the output layer's {name} have shape {shape}, not {rows.shape}")
        setattr(self, name, rows)

    def arrays(self) -> dict[str, NDArray[np.generic]]:
        """Return the arrays to save."""
        return {"output_words": self.words, "output_nodes": self.nodes, "tree": self.tree}

    @classmethod
    def restore(cls, state: State) -> Self:
        """Undo `arrays`. Whether the layer suits the vocabulary is checked before training."""
        words = state.array("output_words", np.float32, None, None)
        layer = cls(words.shape[1])
        layer.words, layer.tree = words, np.array(state.array("tree", np.int32, None))
        check_tree(layer.tree)
        n_nodes = max(0, count_leaves(layer.tree) - 1)
        layer.nodes = state.array("output_nodes", np.float32, n_nodes, words.shape[1])
        return layer
