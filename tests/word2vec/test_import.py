"""Reading vector files."""

import gzip
import pickle
import tracemalloc

import gensim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import KeyedVectors
from fastml.word2vec import vector_reader

KEYS = ["中文", "a\u3000b", "c\xa0d", "1", *(f"w{i}" for i in range(2000))]
ROWS = np.random.default_rng(0).normal(size=(len(KEYS), 20)).astype(np.float32)
A, B = np.float32([1, 2]).tobytes(), np.float32([3, 4]).tobytes()


@pytest.fixture
def load(tmp_path):
    def load(content, **how):
        (tmp_path / "vectors").write_bytes(content)
        return KeyedVectors.load_word2vec_format(tmp_path / "vectors", **how)

    return load


@pytest.mark.parametrize("limit", [None, 1, 1500, 10**9])
@pytest.mark.parametrize("name", ["out", "out.gz"])
@pytest.mark.parametrize("how", [{"binary": True}, {}, {"write_header": False}])
def test_what_gensim_wrote(tmp_path, monkeypatch, how, name, limit):
    monkeypatch.setattr(vector_reader, "PIECE_BYTES", 1000)
    theirs = gensim.models.KeyedVectors(20)
    theirs.add_vectors(KEYS, ROWS)
    theirs.save_word2vec_format(str(tmp_path / name), **how)
    said = {"binary": how.get("binary", False), "no_header": "write_header" in how}
    for told in {}, said:
        wv = KeyedVectors.load_word2vec_format(tmp_path / name, limit=limit, **told)
        assert wv.index_to_key == KEYS[:limit]
        np.testing.assert_array_equal(wv.vectors, ROWS[:limit])
        assert wv.get_vecattr("中文", "count") == len(wv)


@pytest.mark.parametrize(
    "content",
    [
        b"2 2\na 1 2 \nb 3 4 \n",  # word2vec.c and fastText
        b"\xef\xbb\xbf2 2\r\n\r\na 1.0 +2e0\r\n  b  3.  .4E1\r\n\r\n",
        b"2\t2\ra\t1\t2\rb\t3\t4",
        b"a 1 2\nb 3 4\n",
        b"2 2\na %b\nb %b\n" % (A, B),
        b"2 2\na %bb %b" % (A, B),
    ],
)
def test_the_forms_in_use(load, content):
    wv = load(content)
    assert (wv.index_to_key, wv.vectors.tolist()) == (["a", "b"], [[1, 2], [3, 4]])


def test_gloves_keys_with_spaces(load):
    assert load(b"a 1 2\n. . . 3 4\nat name@x.org 5 6\n").index_to_key[1:] == [
        ". . .",
        "at name@x.org",
    ]


decimals = st.from_regex(r"\A-?[0-9]{1,22}(\.[0-9]{0,25})?([eE][-+]?1?[0-5])?\Z")
near_ties = st.builds(
    lambda bits, digits: f"{np.uint32([bits, bits + 1]).view('f').mean(dtype=float):.{digits}e}",
    st.integers(0, 0x7F000000),
    st.integers(13, 20),
)


@given(st.lists(decimals | near_ties | st.floats(-1e38, 1e38).map(repr), min_size=1, max_size=20))
def test_numbers_are_read_as_python_reads_them(load, numbers):
    wv = load("".join(f"w{i} {number}\n" for i, number in enumerate(numbers)).encode())
    assert wv.vectors.tobytes() == np.float32(list(map(float, numbers))).tobytes()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"3 2\na 1 2\nb 3 4\n", "row 3: the file ends, and its header promises 3 rows"),
        (b"3 2\na %b\nb %b\nc \0\0" % (A, B), "row 3: the file ends"),
        (b"9999999999999999999999 2\na 1 2\n", "row 2: the file ends"),
        (b"99999999999 1000000\na %b\n" % A, "row 1: the file ends"),
        (b"2 99999999999\na 1 2\n", "must begin with the number of rows and their size"),
        (b"2 0\na\nb\n", "must begin with"),
        (b"some words\n", "must begin with"),
        (b"1 2\na 1 2\nb 3 4\n", "row 2: the file goes on"),
        (b"1 2\na %b\nb %b\n" % (A, B), "row 2: the file goes on"),
        (b"2 2\na 1 2\nb 3\n", "row 2: 'b' has 1 values, not 2"),
        (b"2 2\na 1 2\nb 3 4 5\n", "row 2: .* has 3 values, not 2"),
        (b"a 1 2\nb 1 2 c 3 4\n", "row 2: two rows lie on one line"),
        (b"2 3\na 1 2\nb 3 4\n", "row 1: 'a' has 2 values, not 3"),
        (b"a 1 2 3 4 5\n" + b"b\n" * 99, "row 2: 'b' has 0 values"),
        (b"2 2\na 1 2\nb 3,5 4\n", "row 2: 'b' has b'3,5' where a number should be"),
        (b"2 2\na 1 2\nb nan 4\n", "row 2: the vector of 'b' is not finite"),
        (b"2 2\na 1 2\nb 1e39 4\n", "row 2: the vector of 'b' is not finite"),
        (b"2 2\na %b\nb \0\0\0\0\xff\xff\xff\xff" % A, "row 2: the vector of 'b' is not finite"),
        (b"3 1\na 1\nb 2\na 3\n", "row 3: 'a' is also the word of row 1"),
        (b"2 2\na 1 2\n\xe4\xb8 3 4\n", "row 2: the word .* is not utf-8"),
        (b"2 2\na %b\n\xe4\xb8 %b\n" % (A, B), "row 2: the word .* is not utf-8"),
        pytest.param(b"2 2\na %b" % A + b"\1" * 3_000_000, "row 2: no word ends", id="endless"),
        (pickle.dumps([1]), "is a pickle"),
        ("1 1\na 1".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_file_is_placed_without_a_large_allocation(load, content, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"vectors.*{message}"):
            load(content)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_the_wrong_format_is_not_misread(load):
    with pytest.raises(ValueError, match="holds text"):
        load(b"2 2\na 1.0 2.0\nb 3.0 4.0\n", binary=True)
    with pytest.raises(ValueError, match="pass binary=True"):
        load(b"1 2\na %b\n" % A, binary=False)


def test_the_ways_round_a_flawed_file(load, tmp_path):
    wv = load(b"3 1\n\xe4 1\nb 2\n\xe5 3\n", unicode_errors="replace", duplicates="first")
    assert (wv.index_to_key, wv.vectors.tolist()) == (["\ufffd", "b"], [[1], [2]])
    assert load("中 1".encode("gbk"), encoding="gbk").index_to_key == ["中"]
    assert load(b"5 1\n7 2\n", no_header=True).index_to_key == ["5", "7"]
    assert load(b"9 1\na 1\nbroken\n", limit=1).index_to_key == ["a"]
    (tmp_path / "counts").write_text("a 77\n")
    assert load(b"a 1\n", fvocab=tmp_path / "counts").get_vecattr("a", "count") == 77


def test_a_damaged_archive_is_named(tmp_path):
    (tmp_path / "vectors.gz").write_bytes(gzip.compress(b"2 1\na 1\nb 2\n")[:-9])
    with pytest.raises(OSError, match=r"vectors\.gz is damaged"):
        KeyedVectors.load_word2vec_format(tmp_path / "vectors.gz")


def test_a_last_row_that_may_be_cut_is_announced(load, caplog):
    load(b"2 1\na 1\nb 2.5\n")
    assert not caplog.text
    load(b"2 1\na 1\nb 2.")
    assert "row 2: it has no line end" in caplog.text
