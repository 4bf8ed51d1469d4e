"""Mutated files either load or get a clear error. `.ci/sanitize` runs many more of them."""

import bz2
import copy
import gzip
import lzma
import os
import random
from contextlib import suppress

import numpy as np
import pytest

import fastml
from fastml import Corpus, KeyedVectors, Phrases, Word2Vec
from fastml._runtime.model_file import State, write_model
from fastml.lm import arpa_reader
from fastml.text import files
from fastml.word2vec import vector_reader

from .lm.test_arpa import ARPA

ROUNDS = int(os.environ.get("FASTML_FUZZ_ROUNDS", 300))
TEXT = "new york of the 中文 ΣΟΦΟΣ\u3000longerthaneight\r\nnew york\n\n😀 a_b of\n".encode() * 3
SNIPPETS = [
    *(b"\0", b"\n", b"\r", b" ", b"\xff", b"\xe3\x80", b"\xf0\x9f", b"\xc2"),
    *(b"-", b".", b"e", b"e-999999", b"9" * 30, b"0." + b"0" * 30, b"nan", b"x" * 300),
]
ODD_VALUES = [None, -1, 0, 2**31, 2**70, 1.5, "x", [], {}, [1], {"a": 1}, True]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(data))
        other = rng.randint(0, len(data))
        new = rng.choice([b"", rng.randbytes(1), rng.choice(SNIPPETS), data[other : other + 20]])
        data[start : start + rng.choice([0, 1, 1, 4, len(data)])] = new
    return bytes(data)


def test_text(tmp_path, monkeypatch):
    rng, n_read = random.Random(0), 0
    archives = {"gz": gzip.compress(TEXT), "bz2": bz2.compress(TEXT), "xz": lzma.compress(TEXT)}
    for _ in range(ROUNDS):
        monkeypatch.setattr(files, "PIECE_BYTES", rng.choice([1, 7, 64, 9999]))
        suffix = rng.choice(["txt"] * 9 + list(archives))
        path = tmp_path / f"text.{suffix}"
        path.write_bytes(mutated(archives.get(suffix, TEXT), rng))
        tokenizer = rng.choice([None, None, "words", "chars"])
        encoding, errors = (
            rng.choice(["utf-8"] * 3 + ["gb18030"]),
            rng.choice(["strict", "replace"]),
        )
        try:
            corpus = Corpus(
                path, tokenizer, encoding=encoding, errors=errors, check_segmented=False
            )
        except (ValueError, OSError) as error:
            assert path.name in str(error)  # noqa: PT017
            continue
        n_read += 1
        assert sum(map(len, corpus)) == corpus.n_words
        delimiter = rng.choice(["", "_", " "])
        phrases = Phrases(corpus, 1, 0.1, delimiter=delimiter, connector_words={"of"})
        assert list(phrases[corpus]) == [phrases[words] for words in corpus]
        if corpus.n_words:
            Word2Vec(corpus, min_count=1, vector_size=3, epochs=1, hs=1, sample=0)
    assert n_read > ROUNDS // 4


def test_vector_files(tmp_path, monkeypatch):
    rng, path, n_read = random.Random(0), tmp_path / "vectors", 0
    monkeypatch.setattr(vector_reader, "PIECE_BYTES", 50)
    wv = KeyedVectors(3)
    wv.add_vectors(["a", "中", "longerthaneight", "5"], np.geomspace(1e-9, 1e9, 12).reshape(4, 3))
    seeds = []
    for how in {}, {"binary": True}, {"write_header": False}:
        wv.save_word2vec_format(path, **how)
        seeds.append(path.read_bytes())
    for _ in range(4 * ROUNDS):
        path.write_bytes(mutated(rng.choice(seeds), rng))
        how = {"binary": rng.choice([None, True, False]), "limit": rng.choice([None, 2])}
        try:
            found = KeyedVectors.load_word2vec_format(path, **how)
        except ValueError as error:
            assert path.name in str(error)  # noqa: PT017
            continue
        n_read += 1
        assert np.isfinite(found.vectors).all()
        assert len(found.vectors) == len(found.key_to_index)
    assert n_read > ROUNDS // 10


def altered(state, rng):
    """Change one array or parameter. The file's checksums will be right all the same."""
    parameters, arrays = copy.deepcopy(state.parameters), dict(state.arrays)
    if rng.random() < 0.25:
        place = rng.choice(
            [parameters, *(v for v in parameters.values() if isinstance(v, dict) and v)]
        )
        place[rng.choice(list(place))] = rng.choice(ODD_VALUES)
        return State(parameters, arrays)
    name = rng.choice(list(arrays))
    array = np.array(arrays[name])
    if array.size and rng.random() < 0.7:
        array.reshape(-1).view(np.uint8)[rng.randrange(array.nbytes)] = rng.choice(
            [0, 1, 9, 127, 255]
        )
    else:
        array = rng.choice([array[1:], array[:0], array[..., :-1], array.ravel(), array[::-1]])
    return State(parameters, arrays | {name: array})


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of infinite values in the vectors
@pytest.mark.filterwarnings("ignore")
def test_estimator_files(tmp_path):
    rng, path, n_used = random.Random(0), tmp_path / "model", 0
    X = np.random.default_rng(0).normal(size=(40, 3))
    kinds = fastml.KMeans(3), fastml.DBSCAN(1), fastml.MeanShift(bandwidth=1), fastml.PCA(2)
    models = [kind.fit(X) for kind in kinds]
    for _ in range(ROUNDS):
        original = rng.choice(models)
        write_model(path, type(original).__name__, altered(original._state(), rng))
        with suppress(ValueError, LookupError, TypeError):
            model = fastml.load(path)
            n_used += len((getattr(model, "predict", None) or model.transform)(X)) == len(X)
    assert n_used


def test_model_files(tmp_path):
    rng, path, n_read = random.Random(0), tmp_path / "model", 0
    text = [line.split() for line in TEXT.decode().splitlines()]
    model = Word2Vec(text, min_count=1, vector_size=3, hs=1, sample=0, workers=1)
    phrases = Phrases(text, 1, 0.1, connector_words={"of"})
    for _ in range(2 * ROUNDS):
        original = rng.choice([model, model, model.wv, phrases, phrases.freeze()])
        write_model(path, type(original).__name__, altered(original._state(), rng))
        try:
            found = fastml.load(path, mmap=rng.random() < 0.5)
        except ValueError as error:
            assert path.name in str(error)  # noqa: PT017
            continue
        n_read += 1
        with suppress(ValueError, KeyError, FloatingPointError, MemoryError):
            if isinstance(found, Word2Vec):
                found.train(text, epochs=1)
            elif isinstance(found, KeyedVectors):
                assert len(found.most_similar("york")) < len(found.index_to_key)
            else:
                assert list(found[Corpus(text)]) == [found[words] for words in text if words]
    assert n_read > ROUNDS // 4


def test_arpa_files(tmp_path, monkeypatch):
    rng, n_read, path = random.Random(0), 0, tmp_path / "lm.arpa"
    fastml.NgramModel(4).fit([line.split() for line in TEXT.decode().splitlines()]).save_arpa(path)
    sources = path.read_bytes(), ARPA.encode()
    for _ in range(3 * ROUNDS):
        monkeypatch.setattr(arpa_reader, "PIECE_BYTES", rng.choice([1, 7, 64, 9999]))
        path.write_bytes(mutated(rng.choice(sources), rng))
        try:
            lm = fastml.NgramModel.load_arpa(path)
        except (ValueError, MemoryError) as error:
            assert path.name in str(error)  # noqa: PT017
            continue
        n_read += 1
        assert not np.isnan(lm.score_batch(["new york of", "a b c a b"])).any()
        with suppress(ValueError):
            lm.save_arpa(path)
    assert n_read > ROUNDS // 30
