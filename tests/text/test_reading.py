"""The compiled reader against `str.split` and `collections.Counter`."""

import bz2
import gzip
import io
import lzma
import re
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import LineSentence, PathLineSentences, Text8Corpus, Word2Vec
from fastml.text import files, vocabulary
from fastml.text.corpus import Corpus
from fastml.text.encoded import EncodedCorpus
from fastml.text.vocabulary import count_words

from ..corpora import assert_same_model

SPACES = [chr(code) for code in range(sys.maxunicode) if chr(code).isspace()]
texts = st.lists(
    st.sampled_from([*SPACES, *"  \n\nab\x01\x7f¡中、\u200b😀", "longerthaneight", "\r\n"]),
    max_size=80,
).map("".join)


def sentences_of(corpus, n_threads=2):
    keys = count_words(corpus, 1, n_threads).keys
    text = EncodedCorpus(corpus, keys, {key: i for i, key in enumerate(keys)}, n_threads)
    found = [[]]
    for row in text.read(0, text.length).tolist():
        found.append([]) if row == -1 else found[-1].append(keys[row])
    assert found.pop() == []
    assert found == list(corpus)
    return found


@given(texts, st.integers(1, 40))
def test_files_split_as_python_does_wherever_the_pieces_are_cut(tmp_path, monkeypatch, text, size):
    monkeypatch.setattr(files, "PIECE_BYTES", size)
    (tmp_path / "text").write_bytes(text.encode())
    expected = [line.split() for line in re.split("[\r\n]", text) if line.split()]
    corpus = Corpus(tmp_path / "text", workers=3, check_segmented=False)
    assert sentences_of(corpus) == expected
    assert (corpus.n_sentences, corpus.n_words) == (len(expected), len(text.split()))
    assert list(LineSentence(tmp_path / "text")) == expected


def test_only_whitespace_splits(tmp_path):
    codes = [code for code in range(1, 0x11000) if not 0xD800 <= code < 0xE000]
    text = " ".join(f"a{chr(code)}b" for code in codes)
    (tmp_path / "text").write_bytes(text.encode())
    assert [
        w for words in sentences_of(Corpus(tmp_path / "text", workers=2)) for w in words
    ] == text.split()


@given(st.lists(st.lists(st.text(max_size=12) | st.integers(-(2**63), 2**63 - 1), max_size=5)))
def test_an_iterable_keeps_any_token(sentences):
    assert sentences_of(Corpus(sentences, check_segmented=False)) == [
        words for words in sentences if words
    ]


@pytest.mark.parametrize("budget", [1 << 30, 1 << 20])
@pytest.mark.parametrize("n_threads", [1, 4])
def test_counts_are_exact_across_many_blocks(tmp_path, monkeypatch, budget, n_threads):
    monkeypatch.setattr(vocabulary, "COUNTING_BUDGET", budget)
    monkeypatch.setattr(vocabulary, "BLOCKS_PER_BATCH", 2)
    words = [f"word{n}" for n in np.random.default_rng(0).zipf(1.1, 700_000)]
    (tmp_path / "text").write_text(" ".join(words))
    expected = [(word, count) for word, count in Counter(words).items() if count > 1]
    for source in tmp_path / "text", [words]:
        corpus = Corpus(source, workers=n_threads)
        assert corpus.n_blocks > 3
        assert list(zip(*count_words(corpus, 2, n_threads), strict=True)) == expected


VARIANTS = {
    "bom.txt": lambda text: ("\ufeff" + text).encode(),
    "crlf.txt": lambda text: text.replace("\n", "\r\n").encode(),
    "cr.txt": lambda text: text.replace("\n", "\r").encode(),
    "blank.txt": lambda text: ("\n" + text.replace("\n", " \n\n\t\n")).encode(),
    "ideographic.txt": lambda text: text.replace(" ", "\u3000").encode(),
    "tabs.txt": lambda text: text.replace(" ", "\t ").encode(),
    "unended.txt": lambda text: text.rstrip().encode(),
    "text.gz": lambda text: gzip.compress(text.encode()),
    "TEXT.GZ": lambda text: gzip.compress(text.encode()),
    "text.bz2": lambda text: bz2.compress(text.encode()),
    "text.xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_trains_as_the_clean_one(corpus_file, tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name](corpus_file.read_text()))
    settings = {"vector_size": 4, "epochs": 1, "workers": 1}
    clean = Word2Vec(corpus_file=corpus_file, **settings)
    assert_same_model(Word2Vec(corpus_file=tmp_path / name, **settings), clean)


@pytest.mark.parametrize("bad", [b"\xff", b"\xe4\xb8 ", b"\xc0\xaf", b"\xed\xa0\x80", b"\0"])
@pytest.mark.parametrize("line", [1, 777])
@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_invalid_text_is_placed_on_its_line(tmp_path, monkeypatch, bad, line, end):
    monkeypatch.setattr(files, "PIECE_BYTES", 101)
    good = "好 good words".encode() + end
    (tmp_path / "bad.txt").write_bytes(good * (line - 1) + b"x" + bad + good * 50 + b"\xfe")
    for read in lambda path: Corpus(path, workers=4), lambda path: list(LineSentence(path)):
        with pytest.raises(ValueError, match=rf"bad\.txt, line {line}: .*UTF-8"):
            read(tmp_path / "bad.txt")


@pytest.mark.parametrize("name", ["text.gz", "text.bz2", "text.xz"])
def test_a_cut_archive_is_named(corpus_file, tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name](corpus_file.read_text())[:-50])
    with pytest.raises(OSError, match=f"{name} is damaged"):
        Corpus(tmp_path / name, workers=2)


def test_a_file_without_whitespace_is_refused(tmp_path):
    (tmp_path / "text").write_bytes(b"x" * 30_000_000)
    with pytest.raises(ValueError, match="without whitespace"):
        Corpus(tmp_path / "text", workers=2)


def test_the_readers(tmp_path):
    (tmp_path / "2").write_text("f")
    (tmp_path / "1").write_text("a b c\n\nd e")
    assert list(LineSentence(tmp_path / "1", 2)) == [["a", "b"], ["c"], ["d", "e"]]
    assert list(LineSentence(tmp_path / "1", limit=2)) == [["a", "b", "c"]]
    assert list(LineSentence(io.BytesIO(b"\xef\xbb\xbfa b\n"))) == [["a", "b"]]
    assert list(Text8Corpus(tmp_path / "2")) == [["f"]]
    folder = PathLineSentences(tmp_path)
    assert (
        list(folder) == sentences_of(Corpus(folder, workers=2)) == [list("abc"), list("de"), ["f"]]
    )


def test_a_subclass_of_a_reader_is_iterated(tmp_path):
    class Shouting(LineSentence):
        def __iter__(self):
            return ([word.upper() for word in words] for words in super().__iter__())

    (tmp_path / "text").write_text("a b")
    assert sentences_of(Corpus(Shouting(tmp_path / "text"), workers=1)) == [["A", "B"]]
