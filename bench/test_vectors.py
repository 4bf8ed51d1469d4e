"""Queries, vector files and phrases, against gensim."""

import itertools

import gensim.models
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastml

from . import datasets

LIBRARIES = {"fastml": fastml, "gensim": gensim.models}
N_WORDS, DIM, N_QUERIES = 200_000, 300, 1000

pytestmark = pytest.mark.parametrize("contender", LIBRARIES)
both_formats = pytest.mark.parametrize("kind", ["binary", "text"])


@pytest.fixture(autouse=True)
def equal_threads(threads):
    with threadpool_limits(threads), fastml.thread_limit(threads):
        yield


@pytest.fixture(scope="module")
def rows():
    """Clusters around a shared mean, with lengths that vary, as trained vectors have."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(2000, DIM)) + random.normal(0, 0.5, DIM)
    rows = centres[random.integers(2000, size=N_WORDS)] + random.normal(size=(N_WORDS, DIM))
    return (rows * random.uniform(0.03, 0.2, (N_WORDS, 1))).astype(np.float32)


def vectors_in(library, rows):
    wv = library.KeyedVectors(DIM)
    wv.add_vectors([f"word{i}" for i in range(N_WORDS)], rows)
    return wv


@pytest.fixture
def wv(contender, rows):
    return vectors_in(LIBRARIES[contender], rows)


def mean_cosine(answers):
    return {"mean cosine": float(np.mean([score for ranked in answers for _, score in ranked]))}


def test_one_query(race, wv):
    words = itertools.cycle(wv.index_to_key[:200])
    race("most_similar", lambda: [wv.most_similar(next(words))], mean_cosine, rounds=200)


def test_many_queries(race, wv, contender):
    words = wv.index_to_key[:: N_WORDS // N_QUERIES]

    def ask():
        is_batch = contender == "fastml"
        return wv.most_similar_batch(words) if is_batch else list(map(wv.most_similar, words))

    race(f"{N_QUERIES} queries", ask, mean_cosine, rounds=3)


@both_formats
def test_saving(race, wv, kind, tmp_path):
    def save():
        wv.save_word2vec_format(str(tmp_path / "out"), binary=kind == "binary")

    race(f"save {kind}", save, rounds=3 if kind == "binary" else 1)
    (tmp_path / "out").unlink()


@both_formats
def test_loading(race, contender, rows, kind, tmp_path):
    path, binary = str(tmp_path / "in"), kind == "binary"
    vectors_in(fastml, rows).save_word2vec_format(path, binary=binary)
    race(
        f"load {kind}",
        lambda: LIBRARIES[contender].KeyedVectors.load_word2vec_format(path, binary=binary),
        lambda wv: {"largest error": float(np.abs(wv.vectors - rows).max())},
        rounds=3 if binary else 1,
    )
    (tmp_path / "in").unlink()


@pytest.mark.parametrize("source", ["file", "lists"])
def test_phrases(race, contender, corpus, source):
    """Learn, freeze, and go through every joined sentence."""
    library = LIBRARIES[contender]
    is_file = source == "file"
    text = (
        library.word2vec.LineSentence(str(corpus)) if is_file else datasets.read_sentences(corpus)
    )
    race(
        f"phrases, {source}",
        lambda: sum(map(len, library.Phrases(text).freeze()[text])),
        lambda n_tokens: {"tokens after": n_tokens},
    )
