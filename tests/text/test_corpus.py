"""`Corpus`: its sources, tokenizers and cache."""

import gzip
import itertools
import lzma
import mmap
import multiprocessing
import os
import re
import shutil
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastml import Corpus, Word2Vec
from fastml._runtime.machine import return_free_memory
from fastml.text import files, tokenizers
from fastml.text._counts import Batch, Counter

from ..corpora import write_lines

RAW = "今天天气很好，我们一起去公园散步。\n他在大学里学习计算机科学，喜欢研究自然语言。\n"  # noqa: RUF001


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 500)
    monkeypatch.setattr(tokenizers.Called, "piece_bytes", 500)


@pytest.fixture
def folder(sentences, tmp_path, small_pieces):
    """The first 600 sentences in six files of three kinds."""
    for i, (name, opener) in enumerate([("txt", open), ("gz", gzip.open), ("xz", lzma.open)] * 2):
        path = tmp_path / "text" / f"part{i // 2}" / f"{i}.{name}"
        path.parent.mkdir(parents=True, exist_ok=True)
        with opener(path, "wt") as file:
            file.write("\n".join(map(" ".join, sentences[100 * i : 100 * i + 100])))
    (tmp_path / "text" / ".DS_Store").write_bytes(b"\0\xff")
    return tmp_path / "text"


@pytest.mark.parametrize("workers", [1, 5])
@pytest.mark.parametrize("tokenizer", [None, "words", lambda line: line.split(" ")])
def test_folders_globs_and_lists(folder, sentences, tokenizer, workers):
    listed = sorted(folder.glob("*/*"))
    for source in folder, f"{folder}/**/*.*", listed, iter(listed), list(map(str, listed)):
        assert list(Corpus(source, tokenizer, workers=workers)) == sentences[:600]
    assert not multiprocessing.active_children()


def test_a_name_that_looks_like_a_glob(tmp_path):
    assert list(Corpus(write_lines(tmp_path / "a[1].txt", [["a"]]))) == [["a"]]


@pytest.mark.parametrize("encoding", ["gb18030", "GBK", "utf-16", "utf-8-sig", "utf8"])
def test_encodings(tmp_path, small_pieces, encoding):
    (tmp_path / "text").write_text(RAW * 50, encoding)
    assert (
        list(Corpus(tmp_path / "text", "chars", encoding=encoding))
        == [*map(list, RAW.split())] * 50
    )


def test_the_wrong_encoding_is_placed_or_replaced(tmp_path, small_pieces):
    (tmp_path / "text").write_bytes((RAW * 50).encode("gbk") + b"\xff\n")
    with pytest.raises(ValueError, match="text, line 101: the text is not gbk"):
        Corpus(tmp_path / "text", "chars", encoding="gbk")
    with pytest.raises(ValueError, match=r"text, line 1: .* name its encoding"):
        Corpus(tmp_path / "text", "words")
    assert list(Corpus(tmp_path / "text", "chars", encoding="gbk", errors="replace"))[-1] == [
        "\ufffd"
    ]


@given(st.text(" \n\r\u3000.'-_aZ7ÉßȺΣ中，😀\u0663\U0001d400"), st.integers(1, 9))  # noqa: RUF001
def test_words_and_chars_match_python(tmp_path, monkeypatch, text, size):
    monkeypatch.setattr(files, "PIECE_BYTES", size)
    (tmp_path / "text").write_bytes(text.encode())
    for name, pattern in ("words", r"\w+"), ("chars", r"\S"):
        lines = filter(None, (re.findall(pattern, line) for line in re.split("[\r\n]", text)))
        found = list(Corpus(tmp_path / "text", name, check_segmented=False))
        if name == "words":  # the two small sigmas have their own test
            found = [[word.replace("ς", "σ") for word in words] for words in found]  # noqa: RUF001
            lines = ([word.lower().replace("ς", "σ") for word in words] for words in lines)  # noqa: RUF001
        assert found == list(lines)


def test_marks_stay_in_their_words():
    found = Corpus.from_texts(["ΣΟΦΟΣ, हिन्दी! Cafe\u0301 ❤\ufe0f"], "words")
    assert list(found) == [["σοφος", "हिन्दी", "cafe\u0301"]]


@pytest.mark.parametrize("tokenizer", ["words", "chars", str.split])
@pytest.mark.parametrize(
    "bad", [b"\xff", b"\x80", b"\xe4\xb8", b"\xc0\xaf", b"\xed\xa0\x80", b"\0"]
)
def test_no_tokenizer_hides_invalid_text(tmp_path, small_pieces, tokenizer, bad):
    (tmp_path / "text").write_bytes(b"good words\r\n" * 200 + b"a " + bad)
    with pytest.raises(ValueError, match="text, line 201"):
        Corpus(tmp_path / "text", tokenizer, workers=3)


def test_a_real_segmenter(tmp_path, small_pieces):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import jieba

        jieba.initialize()
    with gzip.open(tmp_path / "raw.gz", "wt", encoding="gb18030") as file:
        file.write(RAW * 40)
    corpus = Corpus(tmp_path / "*.gz", jieba.lcut, encoding="gb18030", workers=2)
    assert list(corpus) == [jieba.lcut(line) for line in RAW.split()] * 40
    assert "公园" in Word2Vec(corpus).wv


def test_a_function_runs_in_several_processes(folder):
    ids = {words[0] for words in Corpus(folder, lambda line: [os.getpid()], workers=3)}
    assert len(ids - {os.getpid()}) == 3


@pytest.mark.parametrize("workers", [1, 3])
def test_a_failing_function_is_placed(tmp_path, small_pieces, workers):
    path = write_lines(tmp_path / "text", [["1"]] * 700 + [[], ["x"]])
    with pytest.raises(ValueError, match=r"(?s)invalid literal.*text, line 702"):
        Corpus(path, lambda line: [int(line)], workers=workers)
    with pytest.raises(TypeError, match="must return a list"):
        Corpus(path, str.lower, workers=workers)


def test_a_process_that_dies_is_an_error(corpus_file):
    parent = os.getpid()
    with pytest.raises(ChildProcessError, match="died"):
        Corpus(corpus_file, lambda line: [] if os.getpid() == parent else os._exit(1), workers=2)


@pytest.mark.parametrize("repeats", [1, 100])
def test_text_that_was_never_segmented(tmp_path, repeats):
    path = write_lines(tmp_path / "raw", [[RAW * repeats]])
    for read in (
        lambda: Word2Vec(corpus_file=path, min_count=1),
        lambda: Word2Vec([line.split() for line in (RAW * repeats).splitlines()], min_count=1),
        lambda: Corpus(path, "words"),
    ):
        with pytest.raises(ValueError, match=r"not been split into words.*jieba\.lcut.*'chars'"):
            read()
    assert Corpus(path, check_segmented=False).n_words == 2 * repeats


def test_long_names_and_a_quotation_are_not_mistaken_for_that(sentences):
    names = [["中华人民共和国", "北京大学第三医院", "上海浦东国际机场"]] * 3
    assert len(Corpus(names)) == 3
    assert len(Corpus([*sentences[:100], RAW.split()])) == 101


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.int64, np.uint64])
def test_integer_arrays(dtype):
    walks = np.random.default_rng(0).integers(100, size=(50, 8)).astype(dtype)
    assert list(Corpus(walks)) == walks.tolist()
    assert list(Corpus(walks.T[::2])) == walks.T[::2].tolist()


def test_integers_across_blocks():
    assert list(Corpus([np.arange(150_000), np.arange(2)])) == [list(range(150_000)), [0, 1]]


def test_a_count_passes_2_to_the_32():
    (dictionary,) = Corpus([np.zeros(500_000, int)]).dictionaries()
    counter = Counter(0, 64)
    counter.add(Batch([dictionary] * 10_000, 0))
    assert counter.result(1)[1].tolist() == [5_000_000_000]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Corpus(["Some raw text."], "words"), "from_texts"),
        (lambda: Corpus([["a"]], "words"), "apply to files"),
        (lambda: Corpus("a", "jieba"), "tokenizer must be"),
        (lambda: Corpus("a", encoding="hex"), "not a text encoding"),
        (lambda: Corpus.from_texts(["a", None]), "text 1 is None"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises((TypeError, ValueError, OSError), match=message):
        call()


class TestCache:
    @pytest.fixture
    def read(self, folder, tmp_path, monkeypatch):
        """Return the sentences, and the names of the files that had to be split."""
        opened = []

        def pieces(path, *how):
            opened.append(os.path.basename(path))
            yield from files.read_pieces(path, *how)

        def read(*arguments, **more):
            opened.clear()
            corpus = Corpus(folder, *arguments, cache_dir=tmp_path / "cache", workers=3, **more)
            return list(corpus), sorted(opened)

        monkeypatch.setattr("fastml.text.corpus.read_pieces", pieces)
        return read

    def test_only_changed_files_are_read_again(self, read, folder, sentences, tmp_path):
        assert read()[0] == sentences[:600]
        assert read() == (sentences[:600], [])
        write_lines(folder / "part0" / "0.txt", [["new"]])
        assert read() == ([["new"], *sentences[100:600]], ["0.txt"])
        for entry in tmp_path.glob("cache/*/*"):
            os.utime(entry, (0, 0))
        write_lines(folder / "part0" / "0.txt", [["newer"]])
        read()
        assert len(list(tmp_path.glob("cache/*/*"))) == 6

    def test_another_way_of_reading_has_its_own_entries(self, read):
        class Segmenter:
            def __init__(self):
                self.words = set()

            def cut(self, line):
                return line.split()

        segmenter = Segmenter()
        for how in None, "chars", lambda line: line.split(), lambda line: [line], segmenter.cut:
            assert [len(read(how)[1]) for _ in range(2)] == [6, 0]
        segmenter.words.add("new")
        assert len(read(segmenter.cut)[1]) == 6
        assert len(read(encoding="latin-1")[1]) == 6

    def test_a_damaged_entry_is_made_again(self, read, sentences, tmp_path):
        read()
        entry = next(tmp_path.glob("cache/*/*"))
        good = entry.read_bytes()
        for place in itertools.chain(range(0, 20), range(len(good) - 20, len(good)), [999]):
            for bad in good[:place], good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :]:
                entry.write_bytes(bad)
                assert read()[0] == sentences[:600]
                assert entry.read_bytes() == good

    def test_a_file_that_fails_leaves_no_entry(self, read, folder, tmp_path):
        path = folder / "part2" / "4.gz"
        path.write_bytes(gzip.compress(b"some words\n" * 50_000)[:-20])
        for _ in range(5):
            with pytest.raises(OSError, match=r"4\.gz is damaged"):
                read()
        assert not list(tmp_path.glob("cache/*/.*"))


def test_functions_that_differ_only_late_in_a_file_share_no_entry(tmp_path):
    path = write_lines(tmp_path / "text", [["1"] * 5000 + ["A-b."]])

    def without(stop_words):
        return lambda line: [word for word in line.split() if word not in stop_words]

    for function in (
        lambda line: [word.lower() for word in line.split()],
        lambda line: [word.upper() for word in line.split()],
        *(re.compile(pattern).findall for pattern in (r"\w+", r"\d+")),
        *(partial(re.findall, pattern) for pattern in (r"\w+", r"\d+")),
        *map(without, [{"A-b."}, {"other"}]),
    ):
        corpus = Corpus(path, function, cache_dir=tmp_path / "cache", workers=1)
        assert list(corpus) == [function(path.read_text())]


def test_a_corpus_outlives_a_change_to_its_file(tmp_path):
    corpus = Corpus(write_lines(tmp_path / "text", [["old"]]), cache_dir=tmp_path / "cache")
    Corpus(write_lines(tmp_path / "text", [["newer"]]), cache_dir=tmp_path / "cache")
    assert list(corpus) == [["old"]]


def test_a_model_beside_the_text_is_not_text_and_an_archive_of_no_bytes_is_damaged(folder):
    Word2Vec().save(folder / "run.ckpt")
    assert len(Corpus(folder)) == 600
    (folder / "failed.gz").touch()
    with pytest.raises(OSError, match=r"failed\.gz is damaged"):
        Corpus(folder)


def test_repeated_clauses_without_punctuation_are_not_words():
    with pytest.raises(ValueError, match="not been split"):
        Corpus([["我们今天下午一起去公园散步"]] * 100)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_a_bundle_of_files_is_named_as_one(tmp_path, kind):
    (tmp_path / "text").mkdir()
    (tmp_path / "text" / "a").write_text("some words")
    with pytest.raises(ValueError, match="is an archive"):
        Corpus(shutil.make_archive(tmp_path / "all", kind, tmp_path / "text"), errors="ignore")
    assert Corpus(f"{tmp_path}/**/**/a").n_words == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.frees_memory
def test_reading_again_and_again_holds_no_memory(tmp_path):
    def resident():
        return_free_memory()
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    (tmp_path / "a").write_text(" ".join(map(str, range(100_000))))
    Corpus(tmp_path / "a")
    before = resident()
    for _ in range(40):
        Corpus(tmp_path / "a")
    assert resident() - before < 20e6
