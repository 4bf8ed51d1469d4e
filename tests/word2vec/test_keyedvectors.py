import numpy as np
import pytest

from fastml import KeyedVectors, Word2Vec


@pytest.fixture
def compass():
    wv = KeyedVectors(2)
    wv.add_vectors(["e", "ne", "n", "w", "zero"], [[2, 0], [3, 3], [0, 1], [-5, 0], [0, 0]])
    return wv


def keys(pairs):
    return [key for key, _ in pairs]


def test_lookup(compass):
    assert compass["ne"].tolist() == [3, 3]
    assert compass[["w", "e"]].tolist() == [[-5, 0], [2, 0]]
    assert compass[2].tolist() == [0, 1]
    assert ("e" in compass, "s" in compass, len(compass)) == (True, False, 5)
    with pytest.raises(KeyError, match="'s' not present"):
        compass["s"]
    with pytest.raises(ValueError, match="read-only"):
        compass["e"][0] = 1


def test_hand_solved_queries(compass):
    assert compass.similarity("e", "ne") == pytest.approx(0.5**0.5)
    assert compass.similarity("e", "zero") == 0
    assert dict(compass.most_similar("e")) == pytest.approx(
        {"ne": 0.5**0.5, "n": 0, "zero": 0, "w": -1}
    )
    assert compass.most_similar(["e", "n"], topn=1) == [("ne", pytest.approx(1))]
    assert keys(compass.most_similar(negative=["e"], topn=1)) == ["w"]
    assert keys(compass.most_similar([("e", -3), ("n", 1)], topn=1)) == ["w"]
    assert keys(compass.most_similar(np.array([0.0, 9.0]), topn=2)) == ["n", "ne"]
    assert keys(compass.most_similar("w", restrict_vocab=2)) == ["ne", "e"]
    assert keys(compass.most_similar("ne", clip_start=1, clip_end=4)) == ["n", "w"]
    assert compass.most_similar("e", topn=0) == []
    assert compass.most_similar("e", topn=None) == pytest.approx([1, 0.5**0.5, 0, -1, 0])


def test_most_similar_matches_numpy_on_a_trained_model(isa, sentences):
    wv = Word2Vec(sentences, vector_size=37).wv
    found = wv.most_similar(["a1", "b2"], ["c3"], topn=20)
    rows = wv.vectors / np.linalg.norm(wv.vectors, axis=1, keepdims=True)
    asked = [wv.key_to_index[key] for key in ("a1", "b2", "c3")]
    query = np.array([1, 1, -1]) @ rows[asked]
    scores = rows @ query / np.linalg.norm(query)
    scores[asked] = -2
    assert [score for _, score in found] == pytest.approx(np.sort(scores)[:-21:-1], abs=1e-5)
    assert all(scores[wv.key_to_index[k]] == pytest.approx(s, abs=1e-5) for k, s in found)


def test_norms_are_never_stale(compass):
    compass.most_similar("e")
    compass["w"] = [100, 0]
    assert compass.most_similar("e", topn=1) == [("w", pytest.approx(1))]
    compass.vectors[3] = [0, 7]
    assert compass.most_similar("n", topn=1) == [("w", pytest.approx(1))]
    compass.add_vectors(["far"], [[1000, 1000]])
    assert compass.most_similar("ne", topn=1) == [("far", pytest.approx(1))]


def test_a_known_key_keeps_its_vector_unless_replaced(compass):
    compass.add_vectors(["e", "s"], [[9, 9], [0, -1]])
    assert compass[["e", "s"]].tolist() == [[2, 0], [0, -1]]


def test_bad_queries(compass):
    with pytest.raises(ValueError, match="at least one"):
        compass.most_similar()
    with pytest.raises(ValueError, match="2 values"):
        compass.most_similar(np.ones(3))
    with pytest.raises(ValueError, match="NaN"):
        compass.most_similar(np.array([np.nan, 1]))
    compass.vectors = np.ones((2, 2))
    with pytest.raises(ValueError, match="differ in length"):
        compass.most_similar("e")


@pytest.mark.parametrize(
    ("old", "new"), [("vocab", "key_to_index"), ("index2word", "index_to_key")]
)
def test_a_gensim_3_attribute_names_its_successor(compass, old, new):
    with pytest.raises(AttributeError, match=new):
        getattr(compass, old)
