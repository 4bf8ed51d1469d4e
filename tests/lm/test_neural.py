import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastml import KeyedVectors, NeuralLM, NgramModel
from fastml.lm._network import drop_out
from fastml.lm.network import Network
from fastml.lm.training import MEMORY, SHARD, Gradients, Optimizer, Sampler

from .reference import zipf_sentences

TRAIN, TEST = zipf_sentences(1500), zipf_sentences(200, seed=1)


def random_network(random, n_words, width, dim, n_hidden):
    shapes = (
        (n_words, dim),
        (n_hidden, width * dim),
        (n_hidden, 1),
        (n_words, n_hidden),
        (n_words, 1),
    )
    return Network(*(random.normal(0, 0.4, shape).astype(np.float32) for shape in shapes))


def mask(shape, drop, seeds):
    ones = np.ones(shape, np.float32)
    for first, seed in zip(range(0, len(ones), SHARD), seeds, strict=True):
        drop_out(ones[first : first + SHARD], drop, seed)
    return ones


def loss_of(network, batch, drop):
    inputs = network.vectors[batch.contexts].reshape(len(batch.contexts), -1)
    hidden = np.tanh(
        inputs * mask(inputs.shape, drop, batch.seeds[::2]) @ network.hidden.T
        + network.hidden_biases.T
    )
    hidden = hidden * mask(hidden.shape, drop, batch.seeds[1::2])
    scores = (hidden @ network.output.T + network.output_biases.T)[:, batch.candidates]
    is_target = np.arange(len(batch.candidates)) == batch.targets[:, None]
    sums = np.exp(scores - np.where(is_target, 0, batch.log_chances)).sum(axis=1)
    return np.sum(np.log(sums) - scores[is_target])


@settings(max_examples=15)
@given(
    st.integers(0, 2**32),
    st.integers(1, 300),
    st.sampled_from([0, 0.3]),
    st.sampled_from([None, 50]),
    st.sampled_from([(1, 1, 1), (3, 5, 19), (2, 16, 140)]),
)
def test_gradients_match_finite_differences(isa, seed, n, drop, n_samples, sizes):
    random, n_words = np.random.default_rng(seed), 700
    network, contexts = (
        random_network(random, n_words, *sizes),
        random.integers(n_words, size=(n, sizes[0]), dtype=np.int32),
    )
    sampler = Sampler(random.integers(1, 99, n_words), n_samples, n)
    batch = sampler.batch(contexts, random.integers(2, n_words, size=n, dtype=np.int32), random)
    found = {name: np.zeros(table.shape) for name, table in network._asdict().items()}
    loss = Gradients(network, n, drop, 2).run(
        batch, lambda name, rows, own: np.add.at(found[name], rows, own), list
    )
    exact = Network(*(table.astype(float) for table in network))
    assert loss == pytest.approx(loss_of(exact, batch, drop), rel=1e-4)
    for name, gradient in found.items():
        step = 1e-6 * random.normal(size=gradient.shape)
        up, down = (
            loss_of(exact._replace(**{name: getattr(exact, name) + s}), batch, drop)
            for s in (step, -step)
        )
        assert (gradient * step).sum() == pytest.approx(
            (up - down) / 2, abs=1e-3 * np.linalg.norm(gradient * step) + 1e-10
        )


def test_candidates_come_with_their_chances():
    random = np.random.default_rng(0)
    counts = np.append([5, 0], 3000 // np.arange(1, 99))
    sampler, seen = Sampler(counts, 10, 8), np.zeros(100)
    for targets in random.choice(100, (4000, 8), p=counts / counts.sum()).astype(np.int32):
        batch = sampler.batch(targets[:, None], targets, random)
        seen[batch.candidates] += np.exp(-batch.log_chances) / 4000
    assert seen == pytest.approx(np.sign(counts), abs=0.2)


def test_rows_that_waited_move_as_if_they_had_not(isa):
    random = np.random.default_rng(0)
    network = random_network(random, 3, 1, 21, 2)
    optimizer, wanted, squares = (
        Optimizer(network, 0.5),
        network.vectors.astype(float),
        np.zeros((3, 1)),
    )
    for number, rows in enumerate([[0, 1, 2], [0], [0], [1], [0, 1, 2]], 1):
        gradients = np.zeros((3, 21), np.float32)
        gradients[rows] = random.normal(size=(len(rows), 21))
        optimizer.begin_step(0.1)
        optimizer.apply("vectors", np.array(rows, np.int32), gradients[rows])
        squares = MEMORY * squares + (1 - MEMORY) * np.mean(gradients**2, axis=1, keepdims=True)
        wanted = wanted * np.exp(-0.05) - 0.1 * gradients / np.sqrt(squares / (1 - MEMORY**number))
    assert network.vectors == pytest.approx(wanted, abs=1e-4)


def test_dropout_keeps_the_mean(isa):
    kept = mask((SHARD, 999), 0.25, [7])
    assert set(np.unique(kept)) == {0, np.float32(4 / 3)}
    assert np.abs(kept.mean(axis=1) - 1).max() < 0.08


def test_scores_are_exact_over_many_blocks(isa):
    random = np.random.default_rng(0)
    network = random_network(random, 3000, 2, 5, 9)
    network.output_biases[:] *= 40
    words = random.integers(3000, size=(300, 3), dtype=np.int32)
    hidden = np.tanh(
        network.vectors[words[:, :2]].reshape(300, -1) @ network.hidden.T + network.hidden_biases.T
    )
    scores = hidden.astype(float) @ network.output.T + network.output_biases.T
    wanted = scores[np.arange(300), words[:, 2]] - np.logaddexp.reduce(scores, axis=1)
    assert network.log_chances(words[:, :2].copy(), words[:, 2], 2) == pytest.approx(
        wanted, abs=1e-4
    )


@pytest.mark.parametrize("n_samples", [None, 5])
def test_it_learns_what_kneser_ney_does(n_samples):
    lm = NeuralLM(3, 16, 32, n_epochs=6, n_samples=n_samples, learning_rate=0.02).fit(TRAIN)
    assert lm.perplexity(TEST) < 1.05 * NgramModel(3).fit(TRAIN).perplexity(TEST)
    assert lm.loss_history_[-1] < lm.loss_history_[0]


def test_the_same_bits_on_any_number_of_threads():
    corpus = zipf_sentences(5000, 2000)
    first, second = (NeuralLM(3, 8, 140, n_epochs=1, n_jobs=n).fit(corpus) for n in (1, 5))
    assert all(map(np.array_equal, first._network, second._network))


def test_early_stopping_keeps_the_best_epoch():
    lm = NeuralLM(5, 16, 32, n_epochs=50, dropout=0, weight_decay=0, learning_rate=0.02).fit(
        TRAIN[:60], TEST
    )
    assert len(lm.validation_history_) == np.argmin(lm.validation_history_) + 3 < 50
    assert lm.perplexity(TEST) == pytest.approx(min(lm.validation_history_))


def test_validation_text_has_no_inner_markers():
    with pytest.raises(ValueError, match="validation text has <s> inside"):
        NeuralLM().fit(TRAIN, ["w1 <s> w2"])


def test_word_vectors_in_and_out(tmp_path):
    given = KeyedVectors(3)
    given.add_vectors(["w1", "w2", "absent"], [[9, 0, 0], [-9, 0, 0], [0, 1, 0]])
    lm = NeuralLM(2, n_epochs=1, learning_rate=1e-9, init_vectors=given).fit(TRAIN)
    assert lm.wv.similarity("w1", "w2") == pytest.approx(-1)
    assert set(lm.wv.index_to_key) == {word for sentence in TRAIN for word in sentence}
    lm.save(tmp_path / "model")
    assert np.array_equal(NeuralLM.load(tmp_path / "model").wv.vectors, lm.wv.vectors)
    with pytest.raises(ValueError, match="vector_size is 4, and init_vectors' is 3"):
        NeuralLM(2, 4, init_vectors=given)


@pytest.mark.parametrize("rate", [1e3, 1e38])
def test_divergence_is_an_error(rate):
    with pytest.raises(FloatingPointError, match="diverged in epoch 1; lower learning_rate"):
        NeuralLM(learning_rate=rate).fit(TRAIN)
