import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastml
from fastml import Corpus, NgramModel
from fastml._runtime.model_file import State
from fastml.text import files

from ..corpora import write_lines
from .reference import add_k, chances, kneser_ney, raw_counts, zipf_sentences

TRAIN, TEST = zipf_sentences(), zipf_sentences(30, 45, seed=1)
sentences = st.lists(st.sampled_from(["a", "b", "c", "<unk>", 7]), min_size=1, max_size=8)
corpora = st.lists(sentences, min_size=1, max_size=12)


def found(lm, sentence, **how):
    return [10**score for score, _, _ in lm.full_scores(sentence, **how)]


def test_kneser_ney_by_hand():
    """Discounts fall back. Words follow 1, 1 and 2 others: a, b and </s>; <unk> none."""
    lm = NgramModel(2).fit([["a", "b"], ["a"]])
    uniform = (0.5 + 0.5 + 1) / 4 / 4
    assert lm.prob("b") == pytest.approx(0.5 / 4 + uniform)
    assert lm.prob("b", "a") == pytest.approx(0.5 / 2 + 0.5 * lm.prob("b"))
    assert lm.prob("a", "<s>") == pytest.approx(1 / 2 + 0.5 * lm.prob("a"))
    assert lm.prob("never", "b") == pytest.approx(0.5 * uniform)
    assert [own[1:] for own in lm.full_scores("a never b")] == [
        (2, False),
        (1, True),
        (1, False),
        (2, False),
    ]


@pytest.mark.parametrize("order", [1, 2, 3, 5, 9, 30])
@pytest.mark.parametrize("prune", [(0,), (0, 0, 1), (0, 1, 1, 4)])
def test_kneser_ney(order, prune):
    lm, p = NgramModel(order, prune=prune[:order]).fit(TRAIN), kneser_ney(TRAIN, order, prune)
    for sentence in TEST + TRAIN[:30]:
        assert found(lm, sentence) == pytest.approx(chances(p, sentence, lm), rel=1e-5)
    kept = [
        len(g)
        for g, n in raw_counts(TRAIN, order).items()
        if n > prune[min(len(g), len(prune)) - 1]
    ]
    assert lm.n_ngrams_ == np.bincount([1, *kept], minlength=order + 1)[1:].tolist()


@given(corpora, sentences, st.integers(1, 6), st.sampled_from([None, 0, 0.3]), st.booleans())
def test_any_tiny_corpus(corpus, sentence, order, k, bos):
    if k is None:
        lm, p = NgramModel(order), kneser_ney(corpus, order)
    else:
        lm, p = NgramModel(order, "add_k" if k else "mle", k=k or 1), add_k(corpus, order, k)
    words = ["<s>"] * bos + [word if word in lm.fit(corpus) else "<unk>" for word in sentence]
    wanted = [p(words[i], words[:i]) for i in range(bos, len(words))]
    assert found(lm, sentence, bos=bos, eos=False) == pytest.approx(wanted, rel=1e-5)
    every = dict(lm.next_words(words, None))
    assert every == pytest.approx({word: p(word, words) for word in every}, rel=1e-5)
    assert k == 0 or sum(every.values()) == pytest.approx(1)


@pytest.mark.parametrize("smoothing", ["kneser_ney", "add_k"])
def test_a_sentence_longer_than_a_window(smoothing):
    long = [word for sentence in TRAIN for word in sentence]
    lm = NgramModel(4, smoothing).fit([long])
    p = kneser_ney([long], 4) if smoothing == "kneser_ney" else add_k([long], 4, 1)
    assert found(lm, long) == pytest.approx(chances(p, long, lm), rel=1e-5)
    assert lm.score(" ".join(long)) == pytest.approx(lm.score(long), rel=1e-12)


def test_wide_contexts():
    """Thousands of children, of which some lie close together."""
    random = np.random.default_rng(0)
    corpus = random.zipf(1.2, (20_000, 3)).clip(max=10**6).tolist()
    lm, counts = NgramModel(3, "mle").fit(corpus), raw_counts(corpus, 3)
    wanted = [
        counts["<s>", a, b] * counts[a, b, c] / counts[a, b] / len(corpus) for a, b, c in corpus
    ]
    assert 10 ** lm.score_batch(corpus, eos=False) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("prune", [None, [0, 1, 2]])
@pytest.mark.parametrize("budget", [0, 1 << 20])
def test_the_budget_and_the_threads_change_nothing(prune, budget, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 5000)
    path = write_lines(tmp_path / "text", zipf_sentences(8000, 300))
    usual = NgramModel(4, prune=prune, n_jobs=1).fit(path)
    small = NgramModel(4, prune=prune, memory_budget=budget, n_jobs=5).fit(path)
    assert all(map(np.array_equal, usual._levels, small._levels))
    assert small.perplexity(TEST) == usual.perplexity(TEST)


def test_the_budget_holds():
    corpus, peaks = Corpus(np.random.default_rng(0).integers(1000, size=(30_000, 50))), []
    for budget in None, 8 << 20:
        tracemalloc.start()
        NgramModel(5, memory_budget=budget, n_jobs=2).fit(corpus)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 30e6 < 90e6 < peaks[0]


def test_rare_words_become_unknown():
    lm = NgramModel(1, "mle", min_count=2).fit([["a", "a", "b", "<unk>"]])
    assert dict(lm.next_words()) == pytest.approx({"a": 0.4, "<unk>": 0.4, "</s>": 0.2})


def test_sentences_may_carry_their_markers():
    marked = [["<s>", *sentence, "</s>"] for sentence in TRAIN]
    for order in 1, 3:
        plain, lm = NgramModel(order).fit(TRAIN), NgramModel(order).fit(marked)
        assert lm.score("<s> w1 w2 </s>") == lm.score("w1 w2") == plain.score("w1 w2")
        with pytest.raises(ValueError, match="</s> inside a sentence, in 'a </s> b"):
            NgramModel(order).fit([["a", "</s>", "b"]])


def test_a_damaged_mapped_file_is_never_read_beyond(tmp_path, monkeypatch):
    parameters, arrays = NgramModel(4).fit(TRAIN)._state()
    monkeypatch.setattr("fastml.lm.ngram.is_mapped", lambda array: True)
    random = np.random.default_rng(0)
    for limit in 50, 3000, 2**32:
        for name in [name for name in arrays if name.startswith(("ngrams", "index"))]:
            noise = random.integers(limit, size=arrays[name].shape, dtype=np.uint32)
            lm = object.__new__(NgramModel)
            lm._restore(State(parameters, arrays | {name: noise}))
            assert len(lm.score_batch(TEST)) == len(TEST)
    lm._levels[1] = lm._levels[1][::-1]
    with pytest.raises(ValueError, match="point outside"):
        lm.save_arpa(tmp_path / "arpa")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"order": 0}, "order must be at least 1"),
        ({"smoothing": "good_turing"}, "one of"),
        ({"k": 0}, "above 0"),
        ({"prune": [1]}, "start at 0"),
        ({"prune": [0, 2, 1]}, "never fall"),
        ({"prune": 1}, "a list such as"),
        ({"prune": [0, 1], "smoothing": "mle"}, "needs Kneser-Ney"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastml.NgramModel(**settings)
