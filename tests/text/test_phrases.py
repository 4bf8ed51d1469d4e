import pickle

import gensim.models.phrases as theirs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastml
from fastml import ENGLISH_CONNECTOR_WORDS, Corpus, FrozenPhrases, LineSentence, Phrases
from fastml.text import files

from ..corpora import write_lines

WORDS = ["a", "b", "中", "longerthaneight", "of", "the"]
CITIES = [["new", "york", word] for word in "abcde"]
scorings = st.sampled_from([("default", 0.1), ("default", 0.5), ("npmi", -0.1), ("npmi", 0.21)])


def texts(words):
    return st.lists(st.lists(st.sampled_from(words), max_size=12), min_size=3, max_size=25)


@given(
    texts([*WORDS, "a_b", "b_of", "_"]),
    scorings,
    st.integers(1, 2),
    st.sampled_from(["_", "", "::", " "]),
    st.sampled_from([(), ("of", "the")]),
)
def test_counts_and_joins_match_gensim(text, scoring, min_count, delimiter, connectors):
    settings = {"scoring": scoring[0], "threshold": scoring[1] + 1e-9, "min_count": min_count}
    settings |= {"delimiter": delimiter, "connector_words": connectors}
    ours, peer = Phrases(text, **settings), theirs.Phrases(text, **settings)
    assert (dict(ours.vocab), ours.corpus_word_count) == (peer.vocab, peer.corpus_word_count)
    expected = [peer[words] for words in text]
    for model in ours, ours.freeze():
        assert [model[words] for words in text] == expected
        assert list(model[Corpus(text)]) == [words for words in expected if words]
        assert model.find_phrases(text) == pytest.approx(peer.find_phrases(text))


@given(texts(WORDS), scorings)
def test_exported_scores_match_gensim(text, scoring):
    settings = {"scoring": scoring[0], "threshold": scoring[1] + 1e-9, "min_count": 1}
    settings["connector_words"] = ENGLISH_CONNECTOR_WORDS
    expected = theirs.Phrases(text, **settings).export_phrases()
    assert dict(Phrases(text, **settings).freeze().phrasegrams) == pytest.approx(expected)


def test_the_connector_words_are_gensims():
    assert ENGLISH_CONNECTOR_WORDS == theirs.ENGLISH_CONNECTOR_WORDS


def test_a_hand_solved_score():
    """Seven words and six pairs: (5 - 2) / (5 * 5) * 13."""
    found = Phrases(CITIES, min_count=2, threshold=1).analyze_sentence(["in", "new", "york"])
    assert list(found) == [("in", None), ("new_york", pytest.approx(1.56))]


@pytest.mark.parametrize("n_threads", [1, 4])
def test_sentences_that_span_blocks(sentences, tmp_path, monkeypatch, n_threads):
    monkeypatch.setattr(files, "PIECE_BYTES", 97)
    text = [*sentences[:500], [word for words in sentences[:200] for word in words]]
    path = write_lines(tmp_path / "text", text)
    settings = {"threshold": 2, "connector_words": {"a0", "b0"}}
    with fastml.thread_limit(n_threads):
        ours, peer = Phrases(LineSentence(path), **settings), theirs.Phrases(text, **settings)
        joined = ours[LineSentence(path)]
    assert dict(ours.vocab) == peer.vocab
    assert list(joined) == list(peer[text]) != text
    assert b"".join(joined._lines()).decode().splitlines() == list(map(" ".join, joined))


def test_kinds_of_input():
    model = Phrases(iter(CITIES), min_count=2, threshold=1)
    assert model[("new", "york")] == model[iter(["new", "york"])] == ["new_york"]
    assert model[[]] == []
    lazy = model[[["new", "york"], []]]
    assert list(lazy) == list(lazy) == [["new_york"], []]
    assert (len(lazy), lazy[0]) == (2, ["new_york"])
    assert next(model[iter(CITIES)]) == ["new_york", "a"]
    for wrong in "new york", [[1, 2]]:
        with pytest.raises(TypeError, match="string"):
            list(model[wrong])
    with pytest.raises(TypeError, match="integers"):
        Phrases(np.ones((2, 2), int))


def test_more_text_and_another_threshold_take_effect():
    model = Phrases(CITIES[:2], min_count=2, threshold=1)
    assert not model.export_phrases()
    model.add_vocab(CITIES[2:])
    frozen = model.freeze()
    assert frozen.export_phrases() == {"new_york": pytest.approx(1.56)}
    model.threshold = frozen.threshold = 2
    assert model[["new", "york"]] == frozen[["new", "york"]] == ["new", "york"]


def test_a_scoring_function(tmp_path):
    model = Phrases(CITIES, threshold=-2, scoring=lambda bigram_count, **_: -bigram_count)
    assert model[["new", "york", "a"]] == ["new", "york_a"]
    with pytest.raises(ValueError, match="freeze"):
        model.save(tmp_path / "model")


def test_pruning_is_announced(caplog):
    model = Phrases(CITIES, max_vocab_size=5)
    assert dict(model.vocab) == {"new": 5, "york": 5, "new_york": 5}
    assert "fewer than 2 times were dropped" in caplog.text


@pytest.mark.parametrize("is_frozen", [False, True])
def test_saving(sentences, tmp_path, is_frozen):
    model = Phrases(sentences, threshold=2, connector_words={"a0"}, delimiter="+")
    model = FrozenPhrases(model) if is_frozen else model
    model.save(tmp_path / "model")
    for restored in fastml.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert type(restored) is type(model)
        assert restored.export_phrases() == model.export_phrases() != {}
        assert list(restored[sentences]) == list(model[sentences])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"min_count": 0}, "min_count"),
        ({"threshold": -1}, "threshold"),
        ({"scoring": "npmi"}, "threshold"),
        ({"scoring": "pmi"}, "scoring"),
        ({"delimiter": b"_"}, "delimiter"),
        ({"connector_words": "of"}, "connector_words"),
        ({"common_terms": {"of"}}, "connector_words"),
    ],
)
def test_bad_parameters(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Phrases(**settings)
