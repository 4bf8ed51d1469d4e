"""What is random has the right distribution, and the tree is Huffman's."""

import heapq

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import Word2Vec
from fastml.word2vec._tables import alias_table, huffman_tree, path_lengths
from fastml.word2vec.tree import check_tree, grow_tree, paths_of

from .reference import path

counts_lists = st.lists(st.integers(1, 10**12), min_size=1, max_size=60).map(np.array)
STILL = {"alpha": 1e-9, "min_alpha": 1e-9, "epochs": 1, "min_count": 1, "vector_size": 1}


@given(counts_lists)
def test_the_alias_table_holds_the_weights(counts):
    table = alias_table(counts.astype(float))
    own = table[:, 0] / 2**32
    shares = (own + np.bincount(table[:, 1], 1 - own, len(counts))) / len(counts)
    np.testing.assert_allclose(shares, counts / counts.sum(), atol=1e-9)


@given(counts_lists)
def test_the_tree_costs_what_a_heap_built_one_does(counts):
    heap, cost = sorted(counts.tolist()), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, joined)
        cost += joined
    tree = huffman_tree(counts)
    check_tree(tree)
    assert counts @ path_lengths(tree) == cost


@given(counts_lists, counts_lists)
def test_a_grown_tree_keeps_the_meaning_of_each_old_node(old, new):
    before = huffman_tree(old)
    after = grow_tree(before, np.append(old, new))
    check_tree(after)
    assert np.exp2(-path_lengths(after)).sum() == pytest.approx(1)
    for word in range(len(old)):
        steps = list(zip(*path(before, word), strict=True))
        assert list(zip(*path(after, word), strict=True))[::-1][: len(steps)] == steps[::-1]


def test_a_path_may_be_longer_than_forty_steps():
    counts = [1, 1]
    while len(counts) < 60:
        counts.append(counts[-1] + counts[-2])
    assert np.diff(paths_of(huffman_tree(np.array(counts)))[0]).max() == 59
    model = Word2Vec(hs=1, negative=0, sample=0, **STILL)
    model.build_vocab_from_freq(dict(enumerate(counts)))
    model.syn1[:] = 0
    model.train([[0, 1]])
    assert model.loss_history[0] == pytest.approx(59 * np.log(2), rel=1e-4)


@pytest.mark.parametrize("exponent", [0.75, 0, -0.5])
def test_negatives_follow_the_count_to_the_power(exponent):
    counts = np.array([5000, 900, 300, 20, 7])
    model = Word2Vec(sample=0, ns_exponent=exponent, negative=3, workers=1, **STILL)
    model.build_vocab_from_freq(dict(enumerate(counts.tolist())))
    model.wv.vectors[:], model.syn1neg[:] = 1, 0
    n_windows = 400_000
    model.train([[0] * n_windows])
    # With every input 1 and every score near 0, each use moves its row by -alpha / 2.
    uses = model.syn1neg[:, 0] / -0.5e-9
    shares = counts**exponent / np.sum(counts**exponent)
    np.testing.assert_allclose(uses[1:], 3 * n_windows * shares[1:], rtol=0.08)
    assert -uses[0] == pytest.approx(n_windows, rel=0.01), "the target is never its own negative"


def test_subsampling_keeps_the_stated_share():
    model = Word2Vec(sample=0.01, **STILL)
    model.build_vocab_from_freq({"often": 900, "seldom": 99, "once": 1})
    for word, frequency in ("often", 0.9), ("seldom", 0.099), ("once", 0.001):
        survival = min(1, (0.01 / frequency) ** 0.5 + 0.01 / frequency)
        trained, read = model.train([[word] * 200_000])
        assert trained / read == pytest.approx(survival, rel=0.02)


@pytest.mark.parametrize(("shrink", "pairs"), [(True, 8), (False, 14)])
def test_the_radius_is_uniform_up_to_the_window(shrink, pairs):
    text = [list(range(1000)) * 100]
    model = Word2Vec(text, sg=1, window=7, shrink_windows=shrink, sample=0, **STILL)
    n_pairs = model.get_latest_training_loss() / model.loss_history[0]
    assert n_pairs / 100_000 == pytest.approx(pairs, rel=0.01)


def test_the_rate_falls_linearly_over_all_epochs(monkeypatch):
    monkeypatch.setattr("fastml.word2vec.training.STRIPES", 1)
    n = 5000
    model = Word2Vec(sample=0, sg=1, ns_exponent=10, min_count=1, vector_size=1)
    model.build_vocab_from_freq({"noise": 10**9} | dict.fromkeys(range(n), 1))
    model.wv.vectors[:], model.syn1neg[:] = 1, 0
    model.train(np.arange(n).reshape(-1, 2), epochs=2, start_alpha=9e-6, end_alpha=1e-6)
    # Each word is a target once an epoch, and moves by half the rate of that moment.
    expected = np.linspace(9e-6, 5e-6, n) + np.linspace(5e-6, 1e-6, n)
    np.testing.assert_allclose(2 * model.syn1neg[1:, 0], expected, rtol=2e-3)
