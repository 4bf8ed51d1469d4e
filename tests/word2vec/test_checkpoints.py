import itertools
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import fastml
from fastml import CallbackAny2Vec, Word2Vec
from fastml.word2vec.checkpoint import Checkpoint

from ..corpora import MODES, assert_same_model, purity

SMALL = {"vector_size": 16, "epochs": 2, "workers": 1, "sample": 0}


class Stopped(Exception):
    pass


@pytest.fixture
def stop_after(monkeypatch):
    """Make training fail just after every n-th save."""

    def arrange(n):
        saves, save = itertools.count(1), Checkpoint.save

        def save_and_stop(*arguments):
            save(*arguments)
            if next(saves) % n == 0:
                raise Stopped

        monkeypatch.setattr(Checkpoint, "save", save_and_stop)

    return arrange


def until_done(call):
    for n_stops in range(1000):
        try:
            return call(), n_stops
        except Stopped:
            pass
    raise AssertionError("the run makes no progress")


@pytest.mark.parametrize("mode", MODES)
def test_a_run_broken_many_times_gives_the_same_bits(sentences, tmp_path, stop_after, mode):
    class Slow(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            model.alpha *= 0.9

        def on_epoch_end(self, model):
            model.wv.vectors_lockf = [0, 1] * 100

    settings = SMALL | MODES[mode] | {"callbacks": [Slow()]}
    stop_after(7)
    model, n_stops = until_done(
        lambda: Word2Vec(sentences, checkpoint=tmp_path / "run", checkpoint_interval=0, **settings)
    )
    unbroken = Word2Vec(sentences, **settings)
    assert n_stops > 4
    assert_same_model(model, unbroken)
    assert model.get_latest_training_loss() == unbroken.get_latest_training_loss()
    assert_same_model(fastml.load(tmp_path / "run"), unbroken)


def test_the_workers_may_change_and_every_token_is_still_seen_once(sentences, tmp_path, stop_after):
    workers = itertools.cycle([4, 1, 2])

    def run():
        model = Word2Vec(vector_size=24, sample=0, workers=next(workers))
        model.build_vocab(sentences)
        return model, model.train(sentences, checkpoint=tmp_path / "run", checkpoint_interval=0.001)

    stop_after(3)
    (model, counts), n_stops = until_done(run)
    assert n_stops
    assert counts == (5 * sum(map(len, sentences)),) * 2
    assert purity(model.wv) > 0.98


def test_a_finished_run_is_not_trained_again(sentences, corpus_file, tmp_path, monkeypatch):
    first = Word2Vec(sentences, checkpoint=tmp_path / "run", workers=2)
    monkeypatch.delattr("fastml.word2vec.training.Training.advance")
    assert_same_model(Word2Vec(corpus_file=corpus_file, checkpoint=tmp_path / "run"), first)


def test_another_run_is_refused_and_its_file_is_kept(sentences, tmp_path):
    path = tmp_path / "run"
    model = Word2Vec(sentences, checkpoint=path, **SMALL)
    saved = path.read_bytes()
    for text, more, message in [
        (sentences, {"window": 6}, r"window \(5, not 6\)"),
        (sentences, {"epochs": 3}, "epochs"),
        (sentences[:-1], {}, "corpus"),
        ([*sentences[:-1], sentences[-1][::-1]], {}, "corpus"),
        ([[word.upper() for word in words] for words in sentences], {}, "vocabulary"),
        (sentences, {"init_vectors": model.wv}, "starting vectors"),
    ]:
        with pytest.raises(ValueError, match=f"another run: they differ in {message}"):
            Word2Vec(text, checkpoint=path, **SMALL | more)
    assert path.read_bytes() == saved
    path.write_bytes(saved[:-9000] + b"x" + saved[-8999:])
    with pytest.raises(ValueError, match="damaged"):
        Word2Vec(sentences, checkpoint=path, **SMALL)


def test_a_bad_path_is_refused_before_the_text_is_read(corpus_file, tmp_path):
    Word2Vec().save(tmp_path / "model")
    for path, message in [
        (tmp_path / "no" / "run", "folder does not exist"),
        (corpus_file, "not a fastml model file"),
        (tmp_path / "model", "not a checkpoint"),
    ]:
        with pytest.raises((OSError, ValueError), match=message):
            Word2Vec(corpus_file="missing", checkpoint=path)


def test_a_full_disk_leaves_the_last_good_checkpoint(sentences, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    class Fill(CallbackAny2Vec):
        def on_epoch_end(self, model):
            resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1]))

    settings = SMALL | {"checkpoint": tmp_path / "run", "checkpoint_interval": 0}
    try:
        with pytest.raises(OSError, match=r"too large.*run"):
            Word2Vec(sentences, callbacks=[Fill()], **settings)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert_same_model(Word2Vec(sentences, **settings), Word2Vec(sentences, **SMALL))


def test_a_programs_own_handler_runs_after_the_save(sentences, tmp_path):
    class Terminate(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            signal.raise_signal(signal.SIGTERM)
            signal.raise_signal(signal.SIGTERM)  # as a wrapper passes on its group's

    seen = []

    def handler(*_):
        seen.append(len(fastml.load(tmp_path / "run").loss_history))

    previous = signal.signal(signal.SIGTERM, handler)
    try:
        model = Word2Vec(sentences, checkpoint=tmp_path / "run", callbacks=[Terminate()], **SMALL)
    finally:
        assert signal.signal(signal.SIGTERM, previous) is handler
    assert seen == [0, 1]
    assert_same_model(model, Word2Vec(sentences, **SMALL))


def test_checkpoints_work_off_the_main_thread(sentences, tmp_path):
    settings = SMALL | {"checkpoint": tmp_path / "run"}
    thread = threading.Thread(target=Word2Vec, args=[sentences], kwargs=settings)
    thread.start()
    thread.join()
    assert len(fastml.load(tmp_path / "run").loss_history) == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_the_command_resumes_after_a_signal(corpus_file, tmp_path, number):
    def start(flags):
        line = f"-m fastml word2vec -train corpus.txt -threads 1 -iter 60 -sample 0 {flags}"
        return subprocess.Popen(
            [sys.executable, *line.split()],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    flags = "-output broken -checkpoint run"
    with start(flags + " -checkpoint-interval 0" * (number == signal.SIGKILL)) as process:
        next(line for line in process.stderr if line.startswith(b"epoch 1 "))
        time.sleep(0.005)
        process.send_signal(number)
        process.communicate()
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert not (tmp_path / "broken").exists()
    assert len(fastml.load(tmp_path / "run").loss_history) < 60
    (tmp_path / ".run.0.partial").touch()
    assert b"resuming" in start(flags).communicate()[1]
    start("-output whole").communicate()
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("reload", [False, True])
def test_the_stopped_model_itself_resumes(sentences, tmp_path, stop_after, reload):
    class Slow(CallbackAny2Vec):
        def on_epoch_begin(self, model):
            model.alpha *= 0.9

    path, model = tmp_path / "run", Word2Vec(**SMALL)
    model.build_vocab(sentences)

    def train():
        own = fastml.load(path) if reload and path.exists() else model
        own.train(sentences, callbacks=[Slow()], checkpoint=path, checkpoint_interval=0)
        return own

    stop_after(7)
    resumed, n_stops = until_done(train)
    assert n_stops > 2
    assert_same_model(resumed, Word2Vec(sentences, **SMALL, callbacks=[Slow()]))


def test_a_drawn_seed_resumes(sentences, tmp_path, stop_after):
    stop_after(7)
    saving = {"checkpoint": tmp_path / "run", "checkpoint_interval": 0}
    resumed, _ = until_done(lambda: Word2Vec(sentences, **SMALL, seed=None, **saving))
    assert_same_model(resumed, Word2Vec(sentences, **SMALL, seed=resumed.seed))


def test_a_checkpoint_of_format_1_resumes(tmp_path):
    saved = Path(__file__).parents[1] / "saved" / "checkpoint-format-1.fastml"
    text = [[i % 7, i % 5, i % 3] for i in range(1500)]
    settings = SMALL | {"vector_size": 4}
    resumed = Word2Vec(text, **settings, checkpoint=shutil.copy(saved, tmp_path))
    assert resumed.loss_history[0] == fastml.load(saved).loss_history[0]
    np.testing.assert_allclose(resumed.wv.vectors, Word2Vec(text, **settings).wv.vectors, atol=1e-3)
