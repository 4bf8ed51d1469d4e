"""The vocabulary's parameters, and the errors for bad ones."""

import numpy as np
import pytest

from fastml import Word2Vec
from fastml.word2vec import RULE_DEFAULT, RULE_DISCARD, RULE_KEEP

TEXT = [list("dccbbbb"), [], list("aaaaaee")]


@pytest.mark.parametrize(
    ("parameters", "keys"),
    [
        ({"min_count": 1}, "abced"),
        ({"min_count": 2}, "abce"),
        ({}, "a"),
        ({"min_count": 1, "sorted_vocab": 0}, "dcbae"),
        ({"min_count": 1, "max_final_vocab": 4}, "abce"),
        ({"min_count": 1, "max_final_vocab": 3}, "ab"),
        ({"min_count": 1, "max_vocab_size": 2}, "ab"),
    ],
)
def test_the_vocabulary(parameters, keys):
    model = Word2Vec(TEXT, **parameters)
    assert "".join(model.wv.index_to_key) == keys
    assert model.wv.get_vecattr("a", "count") == 5
    assert (model.corpus_count, model.corpus_total_words) == (2, 14)


def test_trim_rule():
    def rule(word, count, min_count):
        return {"a": RULE_DISCARD, "d": RULE_KEEP}.get(word, RULE_DEFAULT)

    assert Word2Vec(TEXT, min_count=3, trim_rule=rule).wv.index_to_key == ["b", "d"]


def test_raw_vocab():
    model = Word2Vec()
    model.build_vocab(TEXT, keep_raw_vocab=True)
    assert model.raw_vocab == {"a": 5, "b": 4, "c": 2, "d": 1, "e": 2}


def test_integer_words_stay_integers():
    model = Word2Vec(np.array([[7, -3, 7], [2**40, 7, -3]]), min_count=1)
    assert model.wv.index_to_key == [7, -3, 2**40]
    assert 0 not in model.wv


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("vector_size", 0), ("vector_size", 2.5), ("vector_size", "100"), ("window", 0),
        ("window", 2**40), ("alpha", 0), ("alpha", -1), ("alpha", np.nan), ("min_alpha", -1),
        ("min_count", -1), ("sample", -1), ("sample", np.inf), ("seed", -1), ("workers", 0),
        ("sg", 2), ("hs", "yes"), ("negative", -1), ("negative", 0), ("negative", 10**9),
        ("ns_exponent", np.nan), ("epochs", 0), ("max_final_vocab", 0), ("null_word", 1),
    ],
)  # fmt: skip
def test_an_impossible_parameter_is_named(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        Word2Vec(**{name: value})


def test_parameters_assigned_later_are_checked():
    model = Word2Vec(TEXT)
    model.window = -2
    with pytest.raises(ValueError, match="window"):
        model.train(TEXT)
    model.window, model.vector_size = 2, 300
    with pytest.raises(ValueError, match="vector_size"):
        model.train(TEXT)


@pytest.mark.parametrize(("old", "new"), [("size", "vector_size"), ("iter", "epochs")])
def test_a_gensim_3_parameter_names_its_successor(old, new):
    with pytest.raises(TypeError, match=new):
        Word2Vec(**{old: 5})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"sentences": ["a plain string"]}, TypeError, r"sentence 0 is a plain string.*split"),
        ({"sentences": [["a"], b"bytes"]}, TypeError, "sentence 1 is a plain string"),
        ({"sentences": "corpus.txt"}, TypeError, "corpus_file"),
        ({"sentences": 5}, TypeError, "iterable of word lists"),
        ({"sentences": [["a"], None]}, TypeError, "sentence 1 is None"),
        ({"sentences": [["a", 1.5]]}, TypeError, "sentence 0.*float"),
        ({"sentences": [["\ud800"]]}, ValueError, "sentence 0"),
        ({"sentences": [[2**70]]}, ValueError, "sentence 0"),
        ({"sentences": []}, ValueError, "empty"),
        ({"sentences": [[], []]}, ValueError, "empty"),
        ({"sentences": [["a", "b"]]}, ValueError, "5 times or more; lower min_count"),
        ({"sentences": TEXT, "corpus_file": "a"}, TypeError, "not both"),
        ({"corpus_file": TEXT}, TypeError, "must be a path"),
        ({"corpus_file": "missing.txt"}, FileNotFoundError, "missing.txt"),
        ({"corpus_file": "missing*.txt"}, FileNotFoundError, "no file in or matching"),
        ({"sentences": TEXT, "init_vectors": {"a": [1]}}, TypeError, "init_vectors"),
    ],
)
def test_a_bad_corpus_is_explained(arguments, error, message):
    with pytest.raises(error, match=message):
        Word2Vec(**arguments)


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b" \r\n\n"])
def test_an_empty_file_is_named(content, tmp_path):
    (tmp_path / "blank.txt").write_bytes(content)
    with pytest.raises(ValueError, match=r"blank\.txt is empty"):
        Word2Vec(corpus_file=tmp_path / "blank.txt")


def test_a_model_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match=r"1,000,000 words by 1,000,000 dimensions needs .* GB"):
        Word2Vec([range(10**6)], min_count=1, vector_size=10**6)


def test_calls_out_of_order():
    with pytest.raises(RuntimeError, match="build_vocab"):
        Word2Vec().train(TEXT)
    with pytest.raises(RuntimeError, match="no vocabulary to update"):
        Word2Vec().build_vocab(TEXT, update=True)


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda model: model.most_similar("a"), "use wv.most_similar"),
        (lambda model: model["a"], r"model.wv\[word\]"),
        (lambda model: "a" in model, "word in model.wv"),
        (lambda model: model.iter, "use epochs"),
        (lambda model: model.init_sims(), "leave the call out"),
        (lambda model: model.save("model", separately=[]), "leave it out"),
        (lambda model: model.train(TEXT, word_count=5), "checkpoint"),
        (lambda model: model.wv.most_similar("a", indexer=object()), "exact"),
    ],
)
def test_what_is_absent_says_what_to_do(use, advice):
    with pytest.raises((AttributeError, TypeError, ValueError), match=advice):
        use(Word2Vec(TEXT))


def test_counts_pass_2_to_the_32(tmp_path):
    model = Word2Vec(hs=1)
    model.build_vocab_from_freq({"a": 2**32 - 1, "b": 2**40})
    model.build_vocab(TEXT, update=True)
    model.train(TEXT)
    model.save(tmp_path / "model")
    assert Word2Vec.load(tmp_path / "model").wv.expandos["count"].tolist() == [2**40 + 4, 2**32 + 4]


def test_what_would_have_no_effect_is_pointed_out(caplog):
    model = Word2Vec(trim_rule=max)
    assert "give trim_rule to build_vocab" in caplog.text
    with pytest.raises(AttributeError, match="use epochs"):
        model.iter = 7
