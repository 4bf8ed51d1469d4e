"""A block of a corpus as Python sees it. `_blocks.pxd` describes the bytes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.spill import Handle

# Tokens, dictionary and number of words, as the kernels return them.
NewBlock = tuple[NDArray[np.uint16], NDArray[np.uint8], int]


class Block(NamedTuple):
    """A block that has been put away."""

    tokens: Handle
    dictionary: Handle
    n_words: int
    starts_with_end: bool
    ends_with_end: bool


Keep = Callable[[NewBlock], Block]


def put_away(block: NewBlock, put: Callable[[NDArray[np.generic]], Handle]) -> Block:
    """Hand a block's tokens and then its dictionary to `put`."""
    tokens, dictionary, n_words = block
    return Block(put(tokens), put(dictionary), n_words, not tokens[0], not tokens[-1])
