"""What every language model does."""

import pickle
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastml
from fastml import Corpus, MixtureLM, NeuralLM, NgramModel
from fastml.lm import lexicon

from .reference import zipf_sentences

TRAIN, TEST = zipf_sentences(), zipf_sentences(30, 45, seed=1)
MAKERS = {
    "kneser-ney": lambda text: NgramModel(3).fit(text),
    "pruned": lambda text: NgramModel(4, prune=[0, 1]).fit(text),
    "add-k": lambda text: NgramModel(3, "add_k", k=0.1).fit(text),
    "neural": lambda text: NeuralLM(3, 8, 12, n_epochs=2).fit(text),
    "mixture": lambda text: MixtureLM(
        [NgramModel(2).fit([["w", "o"]]), NgramModel(3).fit(text)], [1, 3]
    ),
}


@cache
def fitted(name):
    return MAKERS[name](TRAIN)


@pytest.fixture(params=MAKERS)
def name(request):
    return request.param


@pytest.fixture
def lm(name):
    return fitted(name)


@given(st.lists(st.sampled_from(["w1", "w2", "w3", "w9", "new", "o"]), max_size=6), st.booleans())
def test_next_words_sum_to_one_and_are_the_scores(lm, context, bos):
    context = ["<s>"] * bos + context
    words, chances = zip(*lm.next_words(context, None), strict=True)
    assert sorted(words) == sorted(set(lm.vocabulary) - {"<s>"})
    assert sum(chances) == pytest.approx(1, abs=1e-5)
    assert list(chances) == sorted(chances, reverse=True)
    assert [lm.prob(word, context) for word in words[::9]] == pytest.approx(chances[::9], rel=1e-4)
    assert [word for word, _ in lm.next_words(context, 3)] == list(words[:3])


@pytest.mark.parametrize("bos", [True, False])
@pytest.mark.parametrize("eos", [True, False])
def test_the_chain_rule(lm, bos, eos):
    words = ["<s>"] * bos + ["w1", "w2", "new", "w4"] + ["</s>"] * eos
    wanted = np.log10([lm.prob(words[i], words[:i]) for i in range(bos, len(words))])
    scores, _, are_unknown = zip(*lm.full_scores("w1  w2\u3000new\tw4\n", bos, eos), strict=True)
    assert scores == pytest.approx(wanted, abs=1e-5)
    assert are_unknown[:4] == (False, False, True, False)
    assert lm.score("w1 w2 new w4", bos, eos) == pytest.approx(wanted.sum(), abs=1e-5)
    assert lm.score_batch([b"w1 w2 new w4", ""], bos, eos) == pytest.approx(
        [wanted.sum(), lm.score([], bos, eos)], abs=1e-5
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("is_ended", [True, False])
def test_a_score_for_every_line(lm, end, is_ended, tmp_path, monkeypatch):
    monkeypatch.setattr(lexicon, "PIECE_BYTES", 50)
    lines = ["", *map(" ".join, TEST[:9]), " ", "", *map(" ".join, TEST[9:])]
    (path := tmp_path / "text").write_bytes((end.join(lines) + end * is_ended).encode())
    assert lm.score_batch(path) == pytest.approx([lm.score(line) for line in lines], abs=1e-4)
    found = [
        lm.perplexity(text) for text in (path, str(path), [path], Corpus(path), lines, iter(TEST))
    ]
    assert found == pytest.approx(
        [10 ** (-lm.score_batch(TEST).sum() / sum(len(s) + 1 for s in TEST))] * 6
    )


def test_unknown_words_are_reported(lm):
    found, scores = (
        lm.perplexity(["w1 new", "<unk> w2"]),
        lm.full_scores("w1 new") + lm.full_scores("x w2"),
    )
    assert (found.n_tokens, found.n_sentences, found.n_unknown, found.unknown_rate) == (
        6,
        2,
        2,
        0.5,
    )
    assert found.known_only == pytest.approx(10 ** -np.mean([s for s, _, new in scores if not new]))
    assert found.known_only < found < np.inf


def test_sampling_follows_the_probabilities(lm):
    random, chances = np.random.default_rng(0), dict(lm.next_words("<s> w1", None))
    del chances["<unk>"]
    for temperature in 1, 0.5:
        drawn = Counter(
            (*lm.generate(1, "w1", temperature, random), "</s>")[0] for _ in range(1500)
        )
        powers = np.array(list(chances.values())) ** (1 / temperature)
        assert [drawn[word] / 1500 for word in chances] == pytest.approx(
            powers / powers.sum(), abs=0.04
        )
    assert lm.generate(1, temperature=0) == [lm.next_words("<s>", 1)[0][0]]
    assert lm.generate(30, random_state=3) == lm.generate(30, random_state=3)


def test_characters(name, tmp_path):
    (path := tmp_path / "text").write_text("今天天气很好\n\n明天天气不好\n" * 20, "utf-8")
    MAKERS[name](Corpus(path, "chars")).save(tmp_path / "model")
    lm = fastml.load(tmp_path / "model")
    assert lm.score("天气很好") == pytest.approx(lm.score(list("天气很好")))
    assert lm.next_words("天天", 1)[0][0] == "气"
    assert lm.perplexity(path).n_tokens == 280
    assert lm.score("<s>天气</s>") == lm.score("天气")
    if isinstance(lm, NgramModel):
        lm.save_arpa(tmp_path / "arpa")
        assert NgramModel.load_arpa(tmp_path / "arpa").score("天气") == pytest.approx(
            lm.score("天气")
        )


def test_bad_text(name, lm, tmp_path):
    with pytest.raises(ValueError, match="is empty"):
        MAKERS[name]([[], []])
    with pytest.raises(TypeError, match="plain string"):
        MAKERS[name](["w1 w2"])
    with pytest.raises(ValueError, match="is empty"):
        lm.perplexity(["", " "])
    with pytest.raises(TypeError, match="sentence 1: a sentence is a string or a list"):
        lm.score_batch(["w1", None])
    with pytest.raises(FileNotFoundError, match="put a sentence in a list"):
        lm.perplexity("w1 w2")
    with pytest.raises(ValueError, match="has not been split into words"):
        lm.score("今天的天气真是非常好")
    assert lm.full_scores("我 爱 中国人民解放军")[2][2]
    (tmp_path / "text").write_bytes(b"w1\n\xff\n")
    with pytest.raises(ValueError, match="a list of strings is sentences"):
        lm.perplexity([str(tmp_path / "text")])
    with pytest.raises(ValueError, match="line 2: byte 0xFF"):
        lm.perplexity(tmp_path / "text")


def test_saving_and_pickling(lm, tmp_path):
    lm.save(tmp_path / "model")
    loaded = [fastml.load(tmp_path / "model", mmap) for mmap in (False, True)]
    for other in *loaded, pickle.loads(pickle.dumps(lm)):
        assert repr(other) == repr(lm)
        assert other.score_batch(TEST) == pytest.approx(lm.score_batch(TEST), abs=1e-5)


@pytest.mark.parametrize("kind", ["NgramModel", "NeuralLM", "MixtureLM"])
def test_format_1_opens(kind):
    lm = fastml.load(Path(__file__).parents[1] / f"saved/{kind}-format-1.fastml")
    assert lm.generate(context="a", temperature=0) == ["cat", "ran"]


def test_a_mixture_is_a_weighted_mean():
    models = [fitted("kneser-ney"), fitted("neural"), NgramModel(1).fit(TRAIN)]
    mixture = MixtureLM(models).fit(TEST)
    assert mixture.prob("w2", "w1") == pytest.approx(
        mixture.weights_ @ [m.prob("w2", "w1") for m in models]
    )
    nearby = (MixtureLM(models, 0.9 * mixture.weights_ + 0.1 * own) for own in np.eye(3))
    assert all(
        mixture.perplexity(TEST) < 1.0001 * other.perplexity(TEST) for other in (*models, *nearby)
    )
    before = mixture.score("w1 w2")
    models[2].fit([["other"]])
    assert mixture.score("w1 w2") == before


def test_bad_mixtures():
    for models, weights, message in (
        ([], None, "list of"),
        (
            [fitted("add-k"), NgramModel().fit(Corpus.from_texts("ab", "chars"))],
            None,
            "of characters",
        ),
        ([NgramModel()], None, "not fitted"),
        ([fitted("add-k")], [1, 2], "1 weights"),
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            MixtureLM(models, weights)
