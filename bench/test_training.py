"""word2vec, from the text to the vectors, against gensim."""

import pytest

from . import datasets
from .peers import library
from .quality import english_scores, held_out_loss

MODES = {
    "sg-ns": {"sg": 1},
    "cbow-ns": {"sg": 0},
    "sg-hs": {"sg": 1, "hs": 1, "negative": 0},
    "cbow-hs": {"sg": 0, "hs": 1, "negative": 0},
}
SHAPES = {"300d": {"vector_size": 300}, "wide": {"negative": 15, "window": 10}}

both = pytest.mark.parametrize("contender", ["fastml", "gensim"])
every_mode = pytest.mark.parametrize("mode", MODES)


@pytest.fixture
def train(contender, mode, threads):
    """Return a function from parameters to the call to time."""
    model = library(contender, "models").Word2Vec
    return lambda **given: (
        lambda: model(**{"alpha": 0.025, "workers": threads} | MODES[mode] | given)
    )


@pytest.mark.chart("word2vec, {mode}")
@both
@every_mode
def test_headline(race, train, corpus, mode, seed):
    race(mode, train(corpus_file=str(corpus), seed=seed), english_scores)


@pytest.mark.parametrize("contender", ["fastml", "fastml, 1 thread", "fastml, 8 workers"])
@every_mode
def test_workers(race, train, corpus, contender, mode, threads, seed):
    workers = {"fastml, 1 thread": 1, "fastml, 8 workers": 8}.get(contender, threads)
    call = train(corpus_file=str(corpus), workers=workers, seed=seed)
    race(f"{mode}, workers", call, english_scores)


@both
@every_mode
def test_one_epoch(race, train, corpus, contender, mode, seed):
    """For quality alone: gensim's faster mode lowers its rate only part of the way in an epoch."""
    sentences = library(contender, "models").word2vec.LineSentence(str(corpus))
    race(
        f"{mode}, 1 epoch, LineSentence",
        train(sentences=sentences, epochs=1, seed=seed),
        english_scores,
    )


@both
@pytest.mark.parametrize(
    ("shape", "mode"), [(s, m) for s in SHAPES for m in MODES if s == "300d" or "ns" in m]
)
def test_shapes(race, train, corpus, mode, shape):
    call = train(corpus_file=str(corpus), epochs=2, **SHAPES[shape])
    race(f"{mode}, {shape}, 2 epochs", call, english_scores)


@both
@every_mode
def test_lists(race, train, corpus, mode):
    call = train(sentences=datasets.read_sentences(corpus), epochs=2)
    race(f"{mode}, lists, 2 epochs", call, english_scores)


@both
@every_mode
@pytest.mark.parametrize("name", ["penn_treebank", "peoples_daily"])
def test_million_words(race, train, name, mode, seed, tmp_path):
    sentences = datasets.read_sentences(getattr(datasets, name)())
    held_out = sentences[::20]
    del sentences[::20]
    path = tmp_path / "train.txt"
    path.write_text("".join(" ".join(words) + "\n" for words in sentences), "utf-8")
    call = train(corpus_file=str(path), seed=seed)
    race(f"{mode}, {name}", call, lambda model: {"held-out loss": held_out_loss(model, held_out)})


@pytest.mark.parametrize("contender", ["fastml"])
@pytest.mark.parametrize("alpha", [0.0125, 0.025, 0.05, 0.1])
@every_mode
def test_rates(race, train, corpus, mode, alpha):
    race(f"{mode}, alpha {alpha}", train(corpus_file=str(corpus), alpha=alpha), english_scores)


@both
def test_reading(race, corpus, contender, threads, benchmark):
    """fastml also encodes the text here, and `train` reuses that."""

    kind = library(contender, "models").Word2Vec

    def read():
        kind(workers=threads).build_vocab(corpus_file=str(corpus))

    megabytes = corpus.stat().st_size / 1e6
    race("build_vocab", read, lambda _: {"MB/s": megabytes / benchmark.stats["median"]}, rounds=3)


@pytest.mark.parametrize("contender", ["fastml"])
@every_mode
def test_command(race, run, corpus, mode, tmp_path):
    """The whole process, with its start-up and a text vector file."""
    given = {"negative": 5, "hs": 0} | MODES[mode]
    flags = f"-cbow {1 - given['sg']} -hs {given['hs']} -negative {given['negative']} -alpha 0.025"
    files = "-train", corpus, "-output", tmp_path / "out"
    race(f"{mode}, command", lambda: run.fastml("word2vec", *flags.split(), *files))
