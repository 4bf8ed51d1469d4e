"""Queries, vector files and phrases, against gensim."""

import itertools
import shutil

import numpy as np
import pytest

import fastml
from fastml._runtime.files import exporting

from . import datasets
from .peers import library, peer

N_WORDS, DIM, N_QUERIES = 200_000, 300, 1000

pytestmark = pytest.mark.parametrize("contender", ["fastml", "gensim"])
both_formats = pytest.mark.parametrize("kind", ["binary", "text"])


@pytest.fixture(scope="module")
def rows():
    """Clusters around a shared mean, with lengths that vary, as trained vectors have."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(2000, DIM)) + random.normal(0, 0.5, DIM)
    rows = centres[random.integers(2000, size=N_WORDS)] + random.normal(size=(N_WORDS, DIM))
    return (rows * random.uniform(0.03, 0.2, (N_WORDS, 1))).astype(np.float32)


def vectors_in(models, rows):
    wv = models.KeyedVectors(rows.shape[1])
    wv.add_vectors([f"word{i}" for i in range(len(rows))], rows)
    return wv


@pytest.fixture
def models(contender):
    return library(contender, "models")


@pytest.fixture
def wv(models, rows):
    return vectors_in(models, rows)


def mean_cosine(answers):
    return {"mean cosine": float(np.mean([score for ranked in answers for _, score in ranked]))}


@pytest.mark.chart("word vectors, queries")
def test_one_query(race, wv):
    words = itertools.cycle(wv.index_to_key[:200])
    race("most_similar", lambda: [wv.most_similar(next(words))], mean_cosine, rounds=200)


def ask_all(wv, words):
    is_ours = isinstance(wv, fastml.KeyedVectors)
    return wv.most_similar_batch(words) if is_ours else list(map(wv.most_similar, words))


@pytest.mark.chart("word vectors, queries")
def test_many_queries(race, wv):
    words = wv.index_to_key[:: N_WORDS // N_QUERIES]
    race(f"{N_QUERIES} queries", lambda: ask_all(wv, words), mean_cosine, rounds=3)


@pytest.mark.chart("word vectors, files")
@both_formats
def test_saving(race, wv, kind, tmp_path):
    def save():
        wv.save_word2vec_format(str(tmp_path / "out"), binary=kind == "binary")

    race(f"save {kind}", save, rounds=3 if kind == "binary" else 1)
    (tmp_path / "out").unlink()


@pytest.mark.chart("word vectors, files")
@both_formats
def test_loading(race, models, rows, kind, tmp_path):
    path, binary = str(tmp_path / "in"), kind == "binary"
    vectors_in(fastml, rows).save_word2vec_format(path, binary=binary)
    race(
        f"load {kind}",
        lambda: models.KeyedVectors.load_word2vec_format(path, binary=binary),
        lambda wv: {"largest error": float(np.abs(wv.vectors - rows).max())},
        rounds=3 if binary else 1,
    )
    (tmp_path / "in").unlink()


@pytest.mark.chart("phrases")
@pytest.mark.parametrize("source", ["file", "lists"])
def test_phrases(race, models, corpus, source):
    """Learn, freeze, and go through every joined sentence."""
    is_file = source == "file"
    text = models.word2vec.LineSentence(str(corpus)) if is_file else datasets.read_sentences(corpus)
    race(
        f"phrases, {source}",
        lambda: sum(map(len, models.Phrases(text).freeze()[text])),
        lambda n_tokens: {"tokens after": n_tokens},
    )


@pytest.fixture(scope="module", params=[(10_000, 50), (3_000_000, 100)], ids=["small", "large"])
def other_rows(request):
    return np.random.default_rng(1).standard_normal(request.param, np.float32)


@pytest.mark.parametrize("job", ["one query", "200 queries", "map and look up"])
def test_other_sizes(race, models, other_rows, job, tmp_path):
    wv, case = vectors_in(models, other_rows), f"{job}, {len(other_rows):,} words"
    words = wv.index_to_key[:200]
    if job == "one query":
        race(case, lambda: [wv.most_similar(words[0])], mean_cosine, rounds=50)
    elif job == "200 queries":
        race(case, lambda: ask_all(wv, words), mean_cosine)
    else:
        wv.save(path := str(tmp_path / "saved"))
        race(case, lambda: models.KeyedVectors.load(path, mmap="r")["word7"], rounds=3)
        shutil.rmtree(tmp_path)


@pytest.mark.parametrize("job", ["neighbours", "convert", "phrases"])
@pytest.mark.usefixtures("models")
def test_commands(race, run, contender, rows, corpus, job, tmp_path):
    """A whole process, against a gensim script that does the same."""
    vectors_in(fastml, rows[:50_000]).save_word2vec_format(tmp_path / "in.bin", binary=True)
    load = "KeyedVectors.load_word2vec_format('in.bin', binary=True)"
    arguments, script = {
        "neighbours": (["in.bin", "word7"], f"print({load}.most_similar('word7'))"),
        "convert": (["in.bin", "out"], f"{load}.save_word2vec_format('out')"),
        "phrases": (
            ["-train", corpus, "-output", "out"],
            f"text = word2vec.LineSentence({str(corpus)!r})\n"
            "joined = Phrases(text).freeze()[text]\n"
            "with open('out', 'w') as f: f.writelines(' '.join(s) + '\\n' for s in joined)",
        ),
    }[job]
    ours, theirs = (
        ["-m", "fastml", job, *arguments],
        ["-c", f"from gensim.models import *\n{script}"],
    )
    command = ours if contender == "fastml" else theirs
    race(
        f"fastml {job}",
        lambda: run.python(*command, cwd=tmp_path),
    )
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("kind", [".gz", ".bz2", ".xz", "jieba"])
def test_raw_text(race, contender, models, corpus, kind, tmp_path):
    """Count the words of 20 compressed files, or of Chinese that jieba must split."""
    if kind == "jieba":
        (jieba := peer("jieba")).initialize()
        (tmp_path / "raw").write_bytes(datasets.peoples_daily().read_bytes().replace(b" ", b""))
    else:
        lines = corpus.read_bytes().splitlines(keepends=True)[:200_000]
        for i in range(20):
            with exporting(tmp_path / f"{i}{kind}") as file:
                file.write(b"".join(lines[i::20]))

    def count():
        model = models.Word2Vec()
        if contender == "fastml":
            text = fastml.Corpus(tmp_path, jieba.lcut if kind == "jieba" else None)
        elif kind == "jieba":
            text = list(map(jieba.lcut, (tmp_path / "raw").read_text("utf-8").splitlines()))
        else:
            text = models.word2vec.PathLineSentences(str(tmp_path))
        model.build_vocab(text)
        return model

    race(f"count, {kind}", count, lambda model: {"words": len(model.wv)})
