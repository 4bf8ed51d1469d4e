"""The trie's arrays: a level for each order, with a row of `Entry` (_nodes.pxd) for each n-gram."""

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats, row_batches
from fastml._runtime.threads import run_tasks
from fastml.lm._trie import make_index

Level = NDArray[np.uint32]

WORD, OWN, WEIGHT, FIRST_CHILD = range(4)
NONE = 2**32 - 1
MAX_ENTRIES = NONE - 1
N_INDEXED = 3  # levels above the unigrams. Longer contexts seldom have many children


def shape_of(n: int, is_last: bool) -> tuple[int, int]:
    """Return the shape of a level of `n` n-grams. One more row ends the last one's children."""
    return (n, 2) if is_last else (n + 1, 4)


def size_of(level: Level) -> int:
    """Return a level's number of n-grams."""
    return len(level) - int(level.shape[1] == 4)


def floats(level: Level, column: int) -> Floats:
    """Return a view of the n-grams' OWN or WEIGHT."""
    return level.view(np.float32)[: size_of(level), column]


def children_of(level: Level, entry: int) -> slice:
    """Return the rows of the next level that continue an n-gram."""
    return slice(*level[entry : entry + 2, FIRST_CHILD].tolist())


def indexes_of(levels: list[Level], n_threads: int, first: int = 1) -> list[Level]:
    """Return the indexes of the levels from `first` on that have one."""

    def index(k: int) -> Level:
        return make_index(levels[k - 1], levels[k], len(levels[0]))

    return run_tasks(index, range(first, min(len(levels), N_INDEXED + 1)), n_threads)


def check_shapes(levels: list[Level], n_words: int) -> None:
    """Raise unless the kernels, which trust no value, can read the levels."""
    widths = [level.shape[1] for level in levels]
    if (
        widths != [4] * (len(levels) - 1) + [2]
        or min(map(size_of, levels)) < 0
        or size_of(levels[0]) != n_words
    ):
        raise ValueError("its n-grams have the wrong shape")


def check_values(levels: list[Level]) -> None:
    """Raise unless each word and each child exists."""
    for k, level in enumerate(levels):
        for batch in row_batches(level):
            is_sound = level[batch, WORD].max() < size_of(levels[0])
            if k + 1 < len(levels):
                firsts = level[batch.start : batch.stop + 1, FIRST_CHILD]
                is_sound &= (firsts[1:] >= firsts[:-1]).all() and level[0, FIRST_CHILD] == 0
                is_sound &= level[-1, FIRST_CHILD] == size_of(levels[k + 1])
            if not is_sound:
                raise ValueError(f"its {k + 1}-grams point outside the model")
