"""The compiled gradient steps against the NumPy reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import KeyedVectors, Word2Vec
from fastml._runtime.arrays import as_padded, row_bytes
from fastml.word2vec import training
from fastml.word2vec._private import ThreadView
from fastml.word2vec._tables import huffman_tree
from fastml.word2vec.sampling import Sampling
from fastml.word2vec.settings import Settings

from ..corpora import MODES
from .reference import path, window_step

AWKWARD_SIZES = [1, 3, 7, 8, 15, 16, 17, 33, 63, 100, 113, 128, 225, 256, 300]
N_WORDS = 600
ALPHA = 0.03


def one_window(words, centre, dim, seed, **parameters):
    """Step on one window of a random model. Return its matrices before and after, and the loss."""
    random = np.random.default_rng(seed)
    settings = Settings.of(
        Word2Vec(
            vector_size=dim, window=99, shrink_windows=False, sample=0, seed=seed, **parameters
        )
    )
    counts = random.integers(50, 100, N_WORDS)
    tree = huffman_tree(counts)
    before = random.normal(0, 0.5 / dim**0.25, (3, N_WORDS, dim)).astype(np.float32)
    after = [as_padded(matrix) for matrix in before]
    tokens = np.array([7, -1, *words, -1, 9], np.int32)
    loss, *_ = Sampling(counts, tree, settings).kernel.train(
        ThreadView(after, [0, 0, 0], 1), tokens, 2 + centre, 3 + centre, ALPHA, ALPHA, 0
    )
    for matrix in after:
        whole = np.lib.stride_tricks.as_strided(matrix, (N_WORDS, row_bytes(dim) // 4))
        assert not whole[:, dim:].any(), "the padding must stay zero"
    return settings, tree, before.astype(float), np.array(after), loss


def check_window(words, centre, dim, **parameters):
    for seed in range(100):
        settings, tree, before, after, loss = one_window(words, centre, dim, seed, **parameters)
        changed = set(np.flatnonzero((before[1] != after[1]).any(axis=1)))
        negatives = sorted(changed - {words[centre]})
        if len(negatives) == settings.negative:  # no negative was drawn twice
            break
    rows, signs = [], []
    if settings.negative:
        rows, signs = [words[centre], *negatives], [1] + [-1] * settings.negative
    if settings.hs:
        nodes, branches = path(tree, words[centre])
        rows, signs = [*rows, *(N_WORDS + nodes)], [*signs, *branches]
    expected = before.copy()
    inputs, outputs = expected[0], expected[1:].reshape(-1, dim)
    expected_loss = window_step(
        inputs,
        outputs,
        words,
        centre,
        rows,
        np.array(signs),
        ALPHA,
        settings.sg,
        settings.cbow_mean,
    )
    assert np.abs(expected - before).max() > 1e-4
    np.testing.assert_allclose(after - before, expected - before, rtol=1e-3, atol=2e-6)
    assert loss == pytest.approx(expected_loss, rel=1e-4)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dim", AWKWARD_SIZES)
def test_each_update_at_awkward_sizes(isa, mode, dim):
    for n_words in range(2, 9):
        check_window(list(range(20, 20 + n_words)), n_words // 2, dim, **MODES[mode])


@given(
    words=st.lists(st.integers(0, N_WORDS - 1), min_size=2, max_size=30, unique=True),
    dim=st.integers(1, 140),
    negative=st.integers(1, 20),
    sg=st.booleans(),
    hs=st.booleans(),
    data=st.data(),
)
def test_any_window(isa, words, dim, negative, sg, hs, data):
    centre = data.draw(st.integers(0, len(words) - 1))
    check_window(words, centre, dim, negative=negative, sg=sg, hs=hs)


@pytest.mark.parametrize("mode", MODES)
def test_a_word_that_repeats_in_a_window_gets_each_of_its_updates(isa, mode):
    check_window([4, 5, 4, 4, 5, 6], 2, 19, **MODES[mode])


@pytest.mark.parametrize("sg", [0, 1])
def test_whole_epochs_with_the_tree(isa, sg, monkeypatch):
    """Windows stop at sentence ends but not at chunk edges, and rare words go before they form."""
    monkeypatch.setattr(training, "MIN_CHUNK", 7)
    monkeypatch.setattr(training, "STRIPES", 1)
    random = np.random.default_rng(0)
    sentences = [random.zipf(1.5, random.integers(1, 20)).tolist() for _ in range(30)]
    model = Word2Vec(
        vector_size=10, window=4, shrink_windows=False, sample=0, min_count=2, workers=1, epochs=2,
        alpha=ALPHA, min_alpha=ALPHA, sg=sg, hs=1, negative=0,
    )  # fmt: skip
    model.build_vocab(sentences)
    inputs, nodes = model.wv.vectors.astype(float), model.syn1.astype(float)
    index, losses = model.wv.key_to_index, []
    for _ in range(2):
        losses.append([0, 0])
        for sentence in sentences:
            words = [index[word] for word in sentence if word in index]
            for i, word in enumerate(words if len(words) > 1 else []):
                window, outputs = words[max(0, i - 4) : i + 5], path(model._outputs.tree, word)
                losses[-1][0] += window_step(inputs, nodes, window, min(i, 4), *outputs, ALPHA, sg)
                losses[-1][1] += len(window) - 1 if sg else 1
    model.train(sentences)
    np.testing.assert_allclose(model.wv.vectors, inputs, atol=1e-4)
    np.testing.assert_allclose(model.syn1, nodes, atol=1e-4)
    assert model.loss_history == pytest.approx([loss / n for loss, n in losses], rel=1e-4)


@pytest.mark.parametrize(
    ("mine", "theirs", "n_threads", "merged"),
    [
        ([1, 0], [0, 2], 9, [1, 2]),  # different lessons add up
        ([1, 0], [-3, 0], 9, [-2, 0]),
        ([1, 0], [1, 0], 2, [1.75, 0]),  # the same lesson twice must not overshoot
        ([1, 0], [1, 0], 4, [1.25, 0]),
    ],
)
def test_merging_a_private_row(isa, mine, theirs, n_threads, merged):
    matrices = [as_padded(np.full((1, 2), 10, np.float32)) for _ in range(3)]
    view = ThreadView(matrices, [1, 0, 0], n_threads)
    view.owners[1][0] += mine
    matrices[0] += np.float32(theirs)
    view.merge_all()
    np.testing.assert_allclose(matrices[0][0] - 10, merged, atol=1e-5)


def test_a_warm_start_of_integer_keys_from_a_vector_file(tmp_path):
    (tmp_path / "given").write_text("1 2\n7 0.5 0.25\n")
    given = KeyedVectors.load_word2vec_format(tmp_path / "given")
    model = Word2Vec(vector_size=2, min_count=1, init_vectors=given)
    model.build_vocab([[7, 8]])
    assert model.wv[7].tolist() == [0.5, 0.25]
