"""Vector files, as gensim reads them."""

import gensim
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays, from_dtype

from fastml import KeyedVectors, Word2Vec


def vectors_of(keys, rows):
    wv = KeyedVectors(np.shape(rows)[1])
    wv.add_vectors(keys, rows)
    return wv


def test_the_bytes(tmp_path):
    wv = vectors_of(["中", 7], [[1, -0.5], [0.1, 1e-20]])
    wv.save_word2vec_format(tmp_path / "text")
    assert (tmp_path / "text").read_text("utf-8") == "2 2\n中 1 -0.5\n7 0.1 1e-20\n"
    wv.save_word2vec_format(tmp_path / "binary", binary=True)
    rows = [row.tobytes() for row in wv.vectors]
    assert (tmp_path / "binary").read_bytes() == "2 2\n中 ".encode() + b"%b\n7 %b\n" % (*rows,)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", ["out", "out.gz", "out.bz2", "out.xz"])
def test_gensim_reads_every_bit(sentences, tmp_path, binary, name, monkeypatch):
    monkeypatch.setattr("fastml.word2vec.vector_files.BATCH_VALUES", 100)
    wv = Word2Vec([*sentences, ["a\u3000b", "c\xa0d", "中文"] * 5], vector_size=13).wv
    wv.save_word2vec_format(tmp_path / name, tmp_path / "vocabulary", binary=binary)
    theirs = gensim.models.KeyedVectors.load_word2vec_format(str(tmp_path / name), binary=binary)
    assert theirs.index_to_key == wv.index_to_key
    np.testing.assert_array_equal(theirs.vectors, wv.vectors)
    assert (tmp_path / "vocabulary").read_text("utf-8").endswith("中文 5\n")


@given(arrays(np.float32, (2, 9), elements=from_dtype(np.dtype(np.float32), allow_nan=False)))
def test_text_keeps_any_float(tmp_path, rows):
    vectors_of(["a", "b"], rows).save_word2vec_format(tmp_path / "out", write_header=False)
    np.testing.assert_array_equal(
        np.loadtxt(tmp_path / "out", np.float32, usecols=range(1, 10)), rows
    )


def test_text_has_the_fewest_digits_that_read_back(tmp_path):
    random = np.random.default_rng(0)
    spread = random.choice([-1, 1], 30_000) * 2 ** random.uniform(-13, 13, 30_000)
    short = random.integers(1, 8000, 10_000) / 10.0 ** random.integers(0, 4, 10_000)
    values = np.append(spread, short).astype(np.float32)
    vectors_of(["a"], [values]).save_word2vec_format(tmp_path / "out", write_header=False)
    written = (tmp_path / "out").read_text().split()[1:]
    np.testing.assert_array_equal(np.array(written, np.float32), values)
    shortest = [np.format_float_positional(value, trim="-") for value in values]
    assert list(map(len, written)) == list(map(len, shortest))


@pytest.mark.parametrize("key", ["new york", "a\nb", "a\tb", ""])
def test_a_key_that_would_not_read_back_is_refused(key, tmp_path):
    (tmp_path / "out").write_text("precious")
    with pytest.raises(ValueError, match="empty or holds whitespace"):
        vectors_of(["fine", key], [[1], [2]]).save_word2vec_format(tmp_path / "out")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_appending_with_a_prefix(tmp_path):
    wv = vectors_of(["a"], [[1]])
    wv.save_word2vec_format(tmp_path / "out", total_vec=2)
    wv.save_word2vec_format(tmp_path / "out", append=True, write_header=False, prefix="*")
    assert (tmp_path / "out").read_text() == "2 1\na 1\n*a 1\n"
