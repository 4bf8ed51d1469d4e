import gzip

import pytest

from fastml import NgramModel

from .reference import zipf_sentences

TRAIN, TEST = zipf_sentences(), zipf_sentences(40, 45, seed=1)
# As SRILM prunes: no <unk>, "b c" is not listed although "a b c" is, and neither is "c a".
ARPA = """Made by hand.

\\data\\
ngram 1=5
ngram  2 = 2
ngram 3=2

\\1-grams:
-1\t</s>
-99\t<s>\t-0.5
-0.7\ta\t-0.25
-8e-1 b -0.125
-0.9\tc

\\2-grams:
-0.3\t<s> a\t0.0625
-0.4\ta b\t-2

\\3-grams:
-0.1\tc a b
-0.2\ta b c

\\end\\
"""


@pytest.fixture
def load(tmp_path):
    def load(text, **how):
        (tmp_path / "lm.arpa").write_bytes(text if isinstance(text, bytes) else text.encode())
        return NgramModel.load_arpa(tmp_path / "lm.arpa", **how)

    return load


def backed_off(path):
    """Score straight from the lines of a file."""
    rows = [line.split("\t") for line in path.read_text().splitlines() if "\t" in line]
    table = {
        tuple(row[1].split()): (float(row[0]), float(row[2]) if row[2:] else 0) for row in rows
    }

    def score(gram):
        return (
            table[gram][0] if gram in table else table.get(gram[:-1], (0, 0))[1] + score(gram[1:])
        )

    return score


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_pruned_file_by_hand(load, end, tmp_path):
    lm = load(ARPA.replace("\n", end))
    lm.save_arpa(tmp_path / "again.arpa")
    for own in lm, NgramModel.load_arpa(tmp_path / "again.arpa"):
        scores, lengths, _ = zip(*own.full_scores("a b c a b x"), strict=True)
        assert scores == pytest.approx([-0.3, -0.3375, -0.2, -0.7, -0.1, -102.125, -1])
        assert lengths == (2, 2, 3, 1, 3, 1, 1)
        assert dict(own.next_words("c"))["a"] == pytest.approx(10**-0.7)
        assert own.next_words("a b", 1) == [("c", pytest.approx(10**-0.2))]


@pytest.mark.parametrize("order", [1, 2, 4, 15])
@pytest.mark.parametrize("settings", [{}, {"smoothing": "add_k", "k": 0.1}, {"prune": [0, 1]}])
def test_a_written_file_gives_the_models_scores(order, settings, tmp_path):
    lm = NgramModel(order, **settings if order > 1 else {}).fit(TRAIN)
    lm.save_arpa(path := tmp_path / "lm.arpa")
    score, loaded = backed_off(path), NgramModel.load_arpa(path)
    for sentence in TEST + TRAIN[:20]:
        words = ("<s>", *(word if word in lm else "<unk>" for word in sentence), "</s>")
        wanted = [score(words[max(0, i - order + 1) : i + 1]) for i in range(1, len(words))]
        for own in lm, loaded:
            assert [found[0] for found in own.full_scores(sentence)] == pytest.approx(
                wanted, abs=1e-5
            )
    assert loaded.n_ngrams_ == lm.n_ngrams_


def test_many_pieces_an_archive_and_odd_words(tmp_path):
    corpus = [
        [f"{word}\\é\u00a0{'x' * (len(word) * 7)}" for word in own]
        for own in zipf_sentences(9000, 900)
    ]
    lm = NgramModel(4).fit(corpus)
    lm.save_arpa(tmp_path / "lm.arpa.gz")
    assert len(gzip.decompress((tmp_path / "lm.arpa.gz").read_bytes())) > 4 << 20
    loaded = NgramModel.load_arpa(tmp_path / "lm.arpa.gz", n_jobs=3)
    assert loaded.score_batch(corpus) == pytest.approx(lm.score_batch(corpus), abs=1e-4)


def test_contexts_missing_at_several_orders(load):
    sizes = "".join(f"ngram {k}={n}\n" for k, n in enumerate([3, 1, 1, 2], 1))
    grams = ["-1 a\n-1 b\n-1 <UNK>", "-.2 b b -.5", "-.3 b b b", "-.4 a b a <UNK>\n-.6 b b b a"]
    body = "".join(f"\\{k}-grams:\n{text}\n" for k, text in enumerate(grams, 1))
    lm = load(f"\\data\\\n{sizes}{body}\\end\\")
    assert lm.score("a b a x", False, False) == pytest.approx(-3.4)
    assert lm.score("b b b a", False, False) == pytest.approx(-2.1)


def test_another_encoding(load):
    text = ARPA.replace("\tc", "\t中").replace(" c\n", " 中\n").encode("gb18030")
    assert load(text, encoding="gb18030").prob("中") == pytest.approx(10**-0.9)
    with pytest.raises(ValueError, match="line 13: the word is not UTF-8"):
        load(text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "no .data. line"),
        ("ngram 3=2", "ngram 4=2", "line 6: it is out of turn"),
        ("ngram 3=2", "ngram 3=3", "promises 3 3-grams, and there are 2"),
        ("ngram 3=2", "ngram 3=4000000000", "needs .* GB of memory|promises"),
        ("\\2-grams:", "\\3-grams:", "line 15: .* stands where .2-grams: should"),
        ("-0.4\t", "x\t", "line 17: 'x' stands where a number should"),
        ("-0.4\t", "0.4\t", "line 17: '0.4' is not the log10"),
        ("\t-2", "\tnan", "line 17: 'nan' is not the log10"),
        ("\t-2", "\t-2 7", "line 17: '7' follows the backoff"),
        ("a b c", "a b", "line 21: it has 2 of its 3 words"),
        ("a b c", "a z c", "line 21: 'z' is not among the 1-grams"),
        ("a b c", "c a b", "line 21: its n-gram is also on line 20"),
        ("-0.9\tc", "-0.9\ta", "line 13: the word 'a' is listed twice"),
        ("\\end\\", "", "cut short: it ends before .end."),
    ],
)
def test_malformed_files(load, old, new, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        load(ARPA.replace(old, new))


def test_a_file_cut_anywhere_is_refused(load):
    for size in range(len(ARPA) - 1):
        with pytest.raises(ValueError, match=r"lm\.arpa"):
            load(ARPA[:size])


@pytest.mark.parametrize("words", [["new york"], [1, "1"]])
def test_words_that_would_not_come_back(words, tmp_path):
    with pytest.raises(ValueError, match="an ARPA file cannot"):
        NgramModel(2).fit([words]).save_arpa(tmp_path / "lm.arpa")
    assert not list(tmp_path.iterdir())
