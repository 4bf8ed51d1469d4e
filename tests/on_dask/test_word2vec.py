import os
import signal

import numpy as np
import pytest

from fastml import CallbackAny2Vec, Word2Vec
from fastml.word2vec._merge import add_changes, changes_of
from fastml.word2vec.dask_training import Changes, RemoteTraining, _summed

from ..corpora import purity, write_lines

SETTINGS = {"vector_size": 20, "sample": 0, "min_count": 2, "sg": 1}


@pytest.fixture
def files(sentences, tmp_path, client):
    client.wait_for_workers(3, 60)
    size = -(-len(sentences) // 6)
    for i in range(6):
        write_lines(tmp_path / f"{i}.txt", sentences[i * size : (i + 1) * size])
    return str(tmp_path / "[0-5].txt")


def test_the_merge_rule_by_hand():
    """Equal changes are averaged, and perpendicular ones add up."""
    model = np.zeros((4, 2), np.float32)
    workers = np.float32([[[1, 1], [3, 0], [0, 0], [0, 0]], [[1, 1], [0, 4], [0, 0], [5, 0]]])
    total = _summed([Changes(*changes_of(model, own)) for own in workers])
    add_changes(model, *total)
    assert (total.rows.tolist(), model.tolist()) == ([0, 1, 3], [[1, 1], [3, 4], [0, 0], [5, 0]])


@pytest.mark.parametrize("mode", [{}, {"sg": 0}, {"hs": 1, "negative": 0}])
@pytest.mark.parametrize("is_one_file", [False, True])
def test_every_word_is_counted_and_trained_once(client, files, corpus_file, mode, is_one_file):
    path, found = corpus_file if is_one_file else files, []
    for model in Word2Vec(**SETTINGS | mode), Word2Vec(**SETTINGS | mode, client=client):
        model.build_vocab(corpus_file=path)
        counts = model.train(corpus_file=path)
        found.append(
            (model.wv.index_to_key, model.wv._counts().tolist(), model.corpus_count, counts)
        )
        assert purity(model.wv) > 0.95
    assert found[0] == found[1]


class Stop(Exception):
    pass


def test_a_checkpoint_resumes_in_mid_epoch(client, files, tmp_path, monkeypatch):
    settings = SETTINGS | {"corpus_file": files, "client": client, "epochs": 2}
    whole, run_round, rounds = Word2Vec(**settings), RemoteTraining._run_round, []

    def counted(*args):
        rounds.append(args[-1])
        if len(rounds) == 5:
            raise Stop
        return run_round(*args)

    monkeypatch.setattr(RemoteTraining, "_run_round", counted)
    with pytest.raises(Stop):
        Word2Vec(**settings, checkpoint=tmp_path / "run", checkpoint_interval=0)
    resumed = Word2Vec(**settings, checkpoint=tmp_path / "run")
    assert rounds == [0, 1, 2, 0, 1, 1, 2]
    np.testing.assert_array_equal(resumed.wv.vectors, whole.wv.vectors)
    assert resumed.loss_history == whole.loss_history


def test_a_killed_worker_changes_nothing(client, files):
    class Kill(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            if len(model.loss_history) == 1:
                os.kill(next(iter(client.run(os.getpid).values())), signal.SIGKILL)

    whole = Word2Vec(corpus_file=files, client=client, **SETTINGS, epochs=3)
    model = Word2Vec(corpus_file=files, client=client, **SETTINGS, epochs=3, callbacks=[Kill()])
    np.testing.assert_array_equal(model.wv.vectors, whole.wv.vectors)


def test_a_model_saves_without_its_client_and_trains_on(client, files, tmp_path):
    Word2Vec(corpus_file=files, client=client, **SETTINGS, epochs=1).save(tmp_path / "model")
    model = Word2Vec.load(tmp_path / "model")
    assert model.client is None
    model.client, model.wv.vectors_lockf = client, np.arange(len(model.wv)) > 0
    before = model.wv.vectors.copy()
    model.train(corpus_file=files)
    assert (model.wv.vectors != before).any(axis=1).tolist() == [False] + [True] * (len(before) - 1)


def test_bad_corpora(client, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"On the worker tcp://127.0.0.1:\d+.*none.txt"):
        Word2Vec(corpus_file=tmp_path / "none.txt", client=client)
    with pytest.raises(TypeError, match="the corpus is files"):
        Word2Vec([["a", "b"]], client=client)
    with pytest.raises(TypeError, match="must be a distributed"):
        Word2Vec(corpus_file=tmp_path, client="tcp://127.0.0.1:1")
    for text, message in (b"", "is empty"), (b"a\n\xff", r"text, line 2"):
        (tmp_path / "text").write_bytes(text)
        with pytest.raises(ValueError, match=message):
            Word2Vec(corpus_file=tmp_path / "text", client=client)
