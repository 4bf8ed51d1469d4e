"""The binary tree of hierarchical softmax, held as `huffman_tree` returns it."""

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import require_memory
from fastml.word2vec._tables import huffman_tree, list_paths, path_lengths

Tree = NDArray[np.int32]

NO_TREE: Tree = np.empty(0, np.int32)


def count_leaves(tree: Tree) -> int:
    """Return the number of words in a tree."""
    return (len(tree) + 1) // 2


def grow_tree(tree: Tree, counts: NDArray[np.int64]) -> Tree:
    """Return a tree over all of `counts` in which each node of `tree` keeps its meaning.

    One old word gives its place to a Huffman tree of itself and the new words. It is the word
    that makes the corpus's paths shortest, so repeated growth does not build a chain.
    """
    n_old = count_leaves(tree)
    if n_old == len(counts):
        return tree
    if n_old <= 1:
        return huffman_tree(counts)
    new_total = max(1.0, float(counts[n_old:].sum()))
    host = int(np.argmin(counts[:n_old] + new_total * path_lengths(tree)))
    graft = huffman_tree(np.append(counts[host], counts[n_old:])) + np.int32(2 * (n_old - 1))
    graft[count_leaves(graft)] = tree[host]
    words, nodes = np.split(graft, [count_leaves(graft)])
    grown = np.concatenate([tree[:n_old], words[1:], tree[n_old:], nodes])
    grown[host] = words[0]
    return grown


def check_tree(tree: Tree) -> None:
    """Raise unless each node has two children and comes after its parent."""
    n_words = count_leaves(tree)
    is_whole = np.array_equal(np.sort(tree), np.arange(-1, len(tree) - 1)) and len(tree) % 2
    if len(tree) and not (is_whole and (tree[n_words:] >> 1 < np.arange(n_words - 1)).all()):
        raise ValueError("its word tree is not a tree")


def paths_of(tree: Tree) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Return `(starts, steps)`: word w's path is `steps[starts[w]:starts[w + 1]]`, leaf first."""
    starts = np.append(0, np.cumsum(path_lengths(tree)))
    require_memory(4 * int(starts[-1]), "the word tree", "use negative sampling (hs=0)")
    return starts, list_paths(tree, int(starts[-1]))
