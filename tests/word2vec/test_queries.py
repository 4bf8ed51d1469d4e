"""Every query against gensim's on the same vectors."""

import gensim
import numpy as np
import pytest
from gensim.test.utils import datapath

from fastml import KeyedVectors, Word2Vec
from fastml.word2vec import matrix

VECTOR = np.random.default_rng(5).normal(size=12).astype(np.float32)


def pair_of(keys, rows):
    both = KeyedVectors(rows.shape[1]), gensim.models.KeyedVectors(rows.shape[1])
    for wv in both:
        wv.add_vectors(keys, rows)
    return both


@pytest.fixture
def both():
    rows = np.random.default_rng(0).normal(size=(500, 12)) * np.linspace(0.1, 9, 500)[:, None]
    return pair_of([f"w{i}" for i in range(500)], rows)


@pytest.fixture
def always_compact(monkeypatch):
    monkeypatch.setattr(matrix, "MIN_COMPACT_BYTES", 0)
    monkeypatch.setattr(matrix, "SCANS_BEFORE_COMPACT", 0)


def assert_close(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    else:
        assert ours == (theirs if isinstance(theirs, str) else pytest.approx(theirs, 1e-4, 1e-6))


@pytest.mark.filterwarnings("ignore:Call to deprecated")  # by gensim itself
@pytest.mark.usefixtures("always_compact")
@pytest.mark.parametrize(
    "query",
    [
        lambda wv: wv.most_similar("w1"),
        lambda wv: wv.most_similar(["w1", ("w2", 0.5), VECTOR], "w3", topn=30, restrict_vocab=400),
        lambda wv: wv.most_similar("w9", clip_start=5, clip_end=300),
        lambda wv: wv.most_similar("w1", topn=None),
        lambda wv: wv.most_similar("w1", topn=9999),
        lambda wv: wv.most_similar_cosmul(["w1", "w2"], ["w3"]),
        lambda wv: wv.most_similar_cosmul("w1", topn=None),
        lambda wv: wv.similar_by_vector(VECTOR, topn=3),
        lambda wv: wv.similar_by_word("w4", restrict_vocab=50),
        lambda wv: wv.doesnt_match(["w1", "w2", "w3", "w400", "unknown"]),
        lambda wv: wv.rank_by_centrality(["w1", "w2", "w3", "w400"]),
        lambda wv: wv.rank_by_centrality(["w1", "w2", "w3", "w400"], use_norm=False),
        lambda wv: wv.n_similarity(["w1", "w200", "unknown"], ["w3"]),
        lambda wv: wv.get_mean_vector(["w1", "unknown", "w200"], [2, 5, -1]),
        lambda wv: wv.get_mean_vector(["w1", "unknown", VECTOR], None, False, True),
        lambda wv: wv.get_mean_vector(["unknown"]),
        lambda wv: (wv.similarity("w1", "w2"), wv.distance("w1", "w2"), wv.rank("w1", "w2")),
        lambda wv: (wv.distances("w1"), wv.distances(VECTOR, ["w2", "w3"])),
        lambda wv: wv.closer_than("w1", "w2"),
        lambda wv: wv.most_similar_to_given("w1", ["w2", "w3", "w4"]),
        lambda wv: wv.relative_cosine_similarity("w1", "w2"),
        lambda wv: wv.cosine_similarities(VECTOR, wv.vectors),
        lambda wv: (wv.fill_norms() or 0, wv.norms, wv.get_normed_vectors()),
        lambda wv: (wv.unit_normalize_all() or 0, wv.vectors),
        lambda wv: wv.vectors_for_all(["w7", "unknown", "w2", "w7"]).vectors,
    ],
)
def test_the_same_answer(both, query):
    assert_close(*map(query, both))


def test_a_batch_equals_a_loop(both):
    wv, keys = both[0], both[0].index_to_key
    assert_close(wv.most_similar_batch(keys, topn=4), [wv.most_similar(k, topn=4) for k in keys])
    assert_close(wv.most_similar_batch(wv.vectors[:3]), [wv.most_similar(wv[k]) for k in keys[:3]])
    found = wv.most_similar_batch([["w1", "w2"], "w5"], ["w3", None], 999, restrict_vocab=20)
    expected = (
        wv.most_similar(["w1", "w2"], "w3", 999, 0, 20),
        wv.most_similar("w5", [], 999, 0, 20),
    )
    assert_close(found, expected)
    assert wv.most_similar_batch([]) == []


@pytest.mark.usefixtures("always_compact")
def test_no_way_of_changing_the_vectors_leaves_a_stale_copy(both):
    wv, target = both[0], np.array(both[0]["w0"])

    def check(key):
        assert wv.most_similar("w0", topn=1) == [(key, pytest.approx(1))]
        wv[key] = -target
        wv.most_similar("w0")

    wv.most_similar("w0")
    assert wv._matrix._compact is not None
    wv.vectors[1] = target
    check("w1")
    wv["w2"] = target
    check("w2")
    for key in "x", "y":
        wv.add_vector(key, target)
        check(key)
    view = wv.vectors[3:][:5]
    wv.most_similar("w0")
    view[0] = target
    check("w3")
    wv.add_vector("z", -target)  # grows in place, under the view
    wv.most_similar("w0")
    view[1] = target
    check("w4")
    wv.vectors = own = wv.vectors.copy()
    wv.most_similar("w0")
    own[5] = target
    check("w5")


@pytest.mark.usefixtures("always_compact")
def test_training_leaves_no_stale_copy(sentences):
    model = Word2Vec(sentences, epochs=1, alpha=1e-6)
    model.wv.most_similar("a0")
    model.train(sentences, start_alpha=0.05)
    best = np.sort(model.wv.most_similar("a0", topn=None))[-2:-12:-1]
    assert [score for _, score in model.wv.most_similar("a0")] == best.tolist()


def test_attributes(both):
    wv = both[0]
    wv.set_vecattr("w1", "weight", 1)
    wv.set_vecattr("w2", "weight", 0.5)
    wv.add_vectors(["new"], [VECTOR], extras={"tag": ["noun"]})
    assert [wv.get_vecattr(key, "weight") for key in ("w1", "w2", "new")] == [1, 0.5, 0]
    assert wv.get_vecattr("new", "tag") == "noun"


def test_predict_output_word(sentences):
    ours, theirs = Word2Vec(sentences, vector_size=12), gensim.models.Word2Vec(vector_size=12)
    theirs.wv.add_vectors(ours.wv.index_to_key, ours.wv.vectors)
    theirs.syn1neg = np.array(ours.syn1neg)
    assert_close(*(model.predict_output_word(["a1", "a2", "?"]) for model in (ours, theirs)))
    assert ours.predict_output_word(["?"]) is None
    with pytest.raises(RuntimeError, match="negative"):
        Word2Vec(sentences, hs=1, negative=0, epochs=1).predict_output_word(["a1"])


@pytest.fixture(scope="module")
def english():
    """Vectors for most of the evaluation files' words, in which many analogies hold."""
    random, rows = np.random.default_rng(0), {}
    with open(datapath("questions-words.txt")) as questions:
        for line in questions:
            if line.startswith(":"):
                offset = random.normal(size=30)
            else:
                a, b, *_ = line.split()
                base = rows.setdefault(a, random.normal(size=30))
                rows.setdefault(b, base + offset + random.normal(size=30))
    with open(datapath("wordsim353.tsv")) as pairs:
        rows |= {word: random.normal(size=30) for word in pairs.read().split()[::-1][:800]}
    rows |= {word.upper(): row + 0.5 for word, row in list(rows.items())[::9]}
    return pair_of(list(rows), np.array(list(rows.values())))


@pytest.mark.parametrize(
    "settings",
    [{}, {"case_insensitive": False, "restrict_vocab": 1100}, {"dummy4unknown": True}],
)
def test_evaluation(english, settings):
    ours, theirs = (
        wv.evaluate_word_analogies(datapath("questions-words.txt"), **settings) for wv in english
    )
    assert ours == theirs
    assert 0.1 < ours[0] < 0.9
    assert_close(
        *(wv.evaluate_word_pairs(datapath("wordsim353.tsv"), **settings) for wv in english)
    )


@pytest.mark.parametrize(
    "text",
    [
        "w1,w2,1.5\nw1,w3,2\nw4,w5,9",
        "\ufeffMy pairs\r\n\r\nWord 1;Word 2;Score\r\nW1;W2;1,5\r\n;;\r\nW1;W3;2\r\nW4;W5;9\r\n",
        '"w1","w2","1.5"\n"w1", w3,2,\n# a note\nw4  w5  9\n',
    ],
)
def test_pairs_as_people_save_them(both, tmp_path, text):
    (tmp_path / "clean").write_text("w1\tw2\t1.5\nw1\tw3\t2\nw4\tw5\t9\n")
    (tmp_path / "saved").write_bytes(text.encode())
    assert_close(*(both[0].evaluate_word_pairs(tmp_path / name) for name in ("saved", "clean")))


def test_a_bad_line_is_named(both, tmp_path):
    (tmp_path / "file").write_text(": section\nw1\tw2\t1\nw1\tw2\n")
    with pytest.raises(ValueError, match="file, line 3: expected two words"):
        both[0].evaluate_word_pairs(tmp_path / "file")
    with pytest.raises(ValueError, match="file, line 2: expected four words"):
        both[0].evaluate_word_analogies(tmp_path / "file")


def test_a_mean_takes_vectors_of_any_kind_and_many_keys():
    wv = KeyedVectors(2)
    wv.add_vectors(["a", "b"], [[0.1, 0.7], [0.3, 0.1]])
    mixed = ["a", "unknown", (1, 0), [0, 1], np.array([0.9, 0.3])]
    assert wv.get_mean_vector(mixed, pre_normalize=False) == pytest.approx([0.5, 0.5])
    assert wv.get_mean_vector(["a", "b"] * 200_000, pre_normalize=False) == pytest.approx(
        [0.2, 0.4]
    )
