"""Training from end to end, with the faults that the users of other trainers report."""

import gc
import logging
import signal
import threading
import time

import numpy as np
import pytest

import fastml
from fastml import CallbackAny2Vec, LineSentence, Word2Vec
from fastml.text import corpus, encoded
from fastml.word2vec import sampling

from ..corpora import MODES, assert_same_model, purity, topic_sentences, write_lines

SMALL = {"vector_size": 20, "epochs": 2, "workers": 1}


def n_predictions(model):
    return round(model.get_latest_training_loss() / model.loss_history[-1])


@pytest.mark.parametrize("workers", [1, 2, 8])
@pytest.mark.parametrize("mode", MODES)
def test_words_of_one_topic_end_up_together(isa, sentences, mode, workers):
    model = Word2Vec(sentences, vector_size=24, workers=workers, sample=0, **MODES[mode])
    assert purity(model.wv) > 0.98
    assert model.loss_history[-1] < model.loss_history[0]


@pytest.mark.parametrize("mode", MODES)
def test_the_loss_does_not_depend_on_the_threads(sentences, mode, monkeypatch):
    monkeypatch.setattr(sampling, "MIN_MERGES", 2)  # so that most rows are private copies
    losses = [
        Word2Vec(sentences, vector_size=24, workers=n, sample=0, **MODES[mode]).loss_history[-1]
        for n in (1, 2, 8)
    ]
    assert losses[1:] == pytest.approx(losses[:1] * 2, rel=0.03)


@pytest.mark.parametrize("mode", MODES)
def test_one_worker_repeats_bit_for_bit(sentences, mode):
    a, b, other = (Word2Vec(sentences, seed=seed, **SMALL, **MODES[mode]) for seed in (5, 5, 6))
    assert_same_model(a, b)
    assert not np.allclose(a.wv.vectors, other.wv.vectors, atol=1e-3)


def test_every_way_in_gives_the_same_bits(sentences, corpus_file):
    expected = Word2Vec(sentences, **SMALL)
    for given in (
        {"corpus_file": corpus_file},
        {"sentences": fastml.Corpus(corpus_file)},
        {"corpus_file": str(corpus_file)},
        {"sentences": LineSentence(corpus_file)},
        {"sentences": (iter(words) for words in sentences)},
        {"sentences": [tuple(words) for words in sentences]},
        {"sentences": [np.array(words) for words in sentences]},
    ):
        assert_same_model(Word2Vec(**given, **SMALL), expected)


def test_a_spilled_corpus_gives_the_same_bits(sentences, monkeypatch):
    expected = Word2Vec(sentences, **SMALL)
    monkeypatch.setattr(corpus, "CORPUS_BUDGET", 0)
    monkeypatch.setattr(encoded, "ROWS_BUDGET", 0)
    assert_same_model(Word2Vec(sentences, **SMALL), expected)


def test_build_vocab_then_train_equals_the_constructor(sentences):
    for source in sentences, iter(sentences):
        model = Word2Vec(**SMALL)
        model.build_vocab(source)
        model.train(source, total_examples=model.corpus_count, epochs=model.epochs)
        assert_same_model(model, Word2Vec(sentences, **SMALL))


def test_train_sees_changes_made_after_build_vocab(tmp_path):
    text, path = [["a", "b"]], tmp_path / "text"
    for given in {"corpus_iterable": text}, {"corpus_file": path}:
        model = Word2Vec(min_count=1, sample=0, epochs=1)
        write_lines(path, text)
        model.build_vocab(**given)
        text.append(["b", "a", "b"])
        write_lines(path, text)
        assert model.train(**given) == (sum(map(len, text)),) * 2


def test_a_used_up_iterator_is_an_error(sentences):
    source = iter(sentences)
    model = Word2Vec(source, **SMALL)
    with pytest.raises(ValueError, match="iterator that was used up"):
        model.train(source)


@pytest.mark.parametrize("workers", [1, 3, 8])
@pytest.mark.parametrize("window", [3, 700])
def test_every_pair_is_seen_once_an_epoch(workers, window, tmp_path):
    lengths = [1, 2, 25_000, 3, 1, 700, 12_001, 5]
    path = write_lines(tmp_path / "text", [[f"w{i % 50}" for i in range(n)] for n in lengths])
    model = Word2Vec(
        corpus_file=path, sg=1, window=window, shrink_windows=False, sample=0, epochs=1,
        vector_size=1, negative=1, alpha=1e-6, workers=workers,
    )  # fmt: skip
    pairs = sum(2 * max(0, n - apart) for n in lengths for apart in range(1, window + 1))
    assert n_predictions(model) == pairs


def test_a_file_that_is_one_100_mb_line(tmp_path):
    path = tmp_path / "line.txt"
    words = " ".join(f"{i:049}" for i in range(1000)) + " "
    path.write_text(words * 2000 + "last " * 5)
    model = Word2Vec(corpus_file=path, sample=0, epochs=1, vector_size=4)
    assert (model.corpus_count, model.corpus_total_words) == (1, 2_000_005)
    assert n_predictions(model) == 2_000_005
    assert model.wv.get_vecattr("last", "count") == 5


def test_the_loss_is_a_float64_mean_past_2_to_the_27():
    model = Word2Vec(sg=1, negative=40, epochs=1, vector_size=1, sample=0, alpha=1e-9)
    model.build_vocab([list(range(1000)) * 5])
    model.syn1neg[:] = 0
    model.train([list(range(1000)) * 1000])
    assert model.get_latest_training_loss() > 2**27
    assert model.loss_history[0] == pytest.approx((1 + 40 * 0.999) * np.log(2), rel=1e-3)


@pytest.mark.parametrize("workers", [1, 8])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("n_words", [1, 2, 5])
def test_tiny_vocabularies_at_high_rates_are_stable(mode, n_words, workers):
    text = np.random.default_rng(0).integers(n_words, size=(1000, 30))
    model = Word2Vec(text, sample=0, alpha=0.2, epochs=2, workers=workers, **MODES[mode])
    assert np.abs(model.wv.vectors).max() < 20
    assert np.isfinite(model.loss_history).all()


@pytest.mark.parametrize("mode", MODES)
def test_divergence_is_an_error_and_leaves_no_nan(sentences, mode):
    model = Word2Vec(alpha=10, sample=0, **MODES[mode])
    model.build_vocab(sentences)
    with pytest.raises(FloatingPointError, match=r"diverged.*alpha"):
        model.train(sentences)
    assert np.isfinite(model.wv.vectors).all()


def test_an_error_in_the_iterator_reaches_the_caller(sentences):
    def broken():
        yield from sentences
        raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        Word2Vec(broken(), workers=4)


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("slow", [{"epochs": 10**6}, {"vector_size": 20_000, "negative": 200}])
def test_ctrl_c_stops_every_worker(sentences, workers, slow):
    main = threading.main_thread().ident
    timer = threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGINT])

    class Interrupt(CallbackAny2Vec):
        def on_train_begin(self, model):
            timer.start()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()  # Hypothesis leaves a collector callback, which would swallow the interrupt
    try:
        with pytest.raises(KeyboardInterrupt):
            Word2Vec(sentences, sg=1, sample=0, workers=workers, callbacks=[Interrupt()], **slow)
    finally:
        timer.cancel()
        gc.enable()
        signal.signal(signal.SIGINT, previous)


def test_python_runs_while_the_kernel_does(sentences, monkeypatch):
    """With one chunk and no forced switches, only releasing the GIL lets this thread see inside."""
    monkeypatch.setattr("fastml.word2vec.training.MIN_CHUNK", 10**9)
    model = Word2Vec(sg=1, epochs=1, workers=1, sample=0, vector_size=500)
    model.build_vocab(sentences)
    worker = threading.Thread(target=model.train, args=[sentences])
    seen = set()
    worker.start()
    while worker.is_alive():
        seen.add(float(model.syn1neg[0, 0]))
        time.sleep(0.0005)
    assert len(seen) > 8


def test_callbacks_run_in_order_while_the_workers_rest(sentences, tmp_path):
    events = []

    class Watch(CallbackAny2Vec):
        def on_train_begin(self, model):
            events.append("begin")

        def on_epoch_begin(self, model):
            events.append("(")

        def on_epoch_end(self, model):
            events.append(")")
            assert not any(thread.name == "fastml" for thread in threading.enumerate())
            model.save(tmp_path / "model")
            assert_same_model(fastml.load(tmp_path / "model"), model)

        def on_train_end(self, model):
            events.append("end")

    model = Word2Vec(sentences, epochs=2, workers=4, callbacks=[Watch()])
    assert "".join(events) == "begin()()end"
    assert_same_model(fastml.load(tmp_path / "model"), model)


def test_looking_at_the_vectors_does_not_change_training(sentences):
    held = []

    class Look(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            held.append(model.wv.vectors)

    model = Word2Vec(sentences, callbacks=[Look()], **SMALL)
    assert_same_model(model, Word2Vec(sentences, **SMALL))
    assert held[0] is model.wv.vectors


def test_models_train_side_by_side_in_threads(sentences):
    models = [Word2Vec(**SMALL) for _ in range(3)]

    def fit(model):
        model.build_vocab(sentences)
        model.train(sentences)

    threads = [threading.Thread(target=fit, args=[model]) for model in models]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    for model in models:
        assert_same_model(model, Word2Vec(sentences, **SMALL))


@pytest.mark.parametrize("mode", ["sg-ns", "cbow-hs"])
def test_further_training_learns_new_words_and_keeps_the_old(sentences, mode):
    first = [words for words in sentences if words[0][0] < "e"]
    model = Word2Vec(first, vector_size=24, sample=0, **MODES[mode])
    n_old, old = len(model.wv), model.wv.vectors.copy()
    more = topic_sentences(seed=1)
    model.build_vocab(more, update=True)
    np.testing.assert_array_equal(model.wv.vectors[:n_old], old)
    assert model.wv.get_vecattr("a0", "count") == sum(words.count("a0") for words in first + more)
    model.train(more)
    assert len(model.wv) == 2 * n_old
    assert purity(model.wv) > 0.98


def test_subsampling_after_an_update_uses_all_the_counts():
    model = Word2Vec([["old"] * 99_000], sample=0.01, epochs=1, vector_size=2)
    model.build_vocab([["new"] * 1000], update=True)
    assert model.train([["new"] * 1000]) == (1000, 1000)


def test_progress_is_logged(sentences, caplog, monkeypatch):
    monkeypatch.setattr("fastml._runtime.progress.LOG_INTERVAL", 0)
    with caplog.at_level(logging.INFO, "fastml"):
        Word2Vec(sentences, **SMALL)
    assert all(fact in caplog.text for fact in ["tokens/s", "s left", "loss", "epoch 2 of 2"])


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("mode", MODES)
def test_frozen_rows_stay_and_the_others_learn(sentences, mode, workers, monkeypatch):
    monkeypatch.setattr(sampling, "MIN_MERGES", 2)
    model = Word2Vec(sentences, vector_size=9, epochs=1, workers=workers, **MODES[mode])
    before = model.wv.vectors.copy()
    model.wv.vectors_lockf = np.arange(len(model.wv)) % 2
    model.train(sentences)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [False, True] * 100
    model.wv.vectors_lockf = np.full(1, 0.5)
    with pytest.raises(ValueError, match="vectors_lockf"):
        model.train(sentences)


def test_a_callback_may_change_the_rate(sentences):
    class Brake(CallbackAny2Vec):
        def on_train_begin(self, model):
            model.alpha = 1e-9

    assert np.abs(Word2Vec(sentences, callbacks=[Brake()]).wv.vectors).max() < 0.011


def test_one_very_unlikely_pair_is_not_divergence():
    model = Word2Vec([["a", "b"]], min_count=1, sample=0, vector_size=1)
    model.wv.vectors[:], model.syn1neg[:] = 10, -10
    assert model.train([["a", "b"]], epochs=1) == (2, 2)


def test_an_iterator_that_restarts_is_read_again():
    class Restarting:
        def __iter__(self):
            self.left = iter(self.text)
            return self

        def __next__(self):
            return next(self.left)

    source, model = Restarting(), Word2Vec(min_count=1, sample=0, epochs=1)
    source.text = [["a", "b"]]
    model.build_vocab(source)
    source.text = [["a", "b", "a"]]
    assert model.train(source) == (3, 3)


def test_an_empty_batch_changes_nothing(sentences, caplog):
    model = Word2Vec(sentences, **SMALL)
    model.build_vocab([[]], update=True)
    assert model.train([]) == (0, 0)
    assert "nothing was trained" in caplog.text
    np.testing.assert_array_equal(model.wv.vectors, Word2Vec(sentences, **SMALL).wv.vectors)


def test_windows_are_whole_among_mostly_unknown_words():
    text = [[i if i % 100 else "known" for i in range(100_000)]]
    model = Word2Vec(text, sg=1, sample=0, shrink_windows=False, epochs=1, vector_size=1)
    assert n_predictions(model) == sum(2 * (1000 - apart) for apart in range(1, 6))


def test_a_warm_start(sentences):
    given = Word2Vec(
        [words for words in sentences if words[0][0] < "e"], vector_size=24, sample=0
    ).wv
    model = Word2Vec(vector_size=24, init_vectors=given, sample=0)
    model.build_vocab(sentences)
    np.testing.assert_array_equal(model.wv[given.index_to_key], given.vectors)
    model.train(sentences)
    assert purity(model.wv) > 0.98
    assert np.mean([model.wv.distances(given[key], [key]) for key in given.index_to_key]) < 0.2
    with pytest.raises(ValueError, match="24 dimensions, and vector_size is 100"):
        Word2Vec(init_vectors=given)


def test_vectors_taken_from_a_file_are_frozen(sentences, tmp_path):
    (tmp_path / "given").write_text("2 2\nb3 1 2\nunknown 3 4\n")
    model = Word2Vec(vector_size=2)
    model.build_vocab(sentences)
    model.wv.intersect_word2vec_format(tmp_path / "given")
    model.train(sentences)
    assert model.wv["b3"].tolist() == [1, 2]
    assert "unknown" not in model.wv
