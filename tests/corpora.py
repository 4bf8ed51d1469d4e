"""Generated text whose right answer is known."""

import numpy as np

N_TOPICS, WORDS_PER_TOPIC = 8, 25


def topic_sentences(n=3000, seed=0):
    """Each sentence takes all its words, such as "c12", from one topic, such as "c"."""
    random = np.random.default_rng(seed)
    odds = 1 / np.arange(3, 3 + WORDS_PER_TOPIC)
    return [
        [
            f"{chr(ord('a') + topic)}{word}"
            for word in random.choice(WORDS_PER_TOPIC, random.integers(1, 30), p=odds / odds.sum())
        ]
        for topic in random.integers(N_TOPICS, size=n)
    ]


def purity(wv):
    """The share of the words' five nearest neighbours that are of their own topic."""
    keys = wv.index_to_key
    return np.mean([key[0] == near[0] for key in keys for near, _ in wv.most_similar(key, topn=5)])


def write_lines(path, sentences):
    path.write_text("".join(" ".join(words) + "\n" for words in sentences), "utf-8")
    return path


MODES = {
    "sg-ns": {"sg": 1},
    "cbow-ns": {"sg": 0},
    "sg-hs": {"sg": 1, "hs": 1, "negative": 0},
    "cbow-hs": {"sg": 0, "hs": 1, "negative": 0},
    "sg-both": {"sg": 1, "hs": 1},
    "cbow-sum-both": {"sg": 0, "hs": 1, "cbow_mean": 0},
}


def assert_same_model(a, b):
    assert a.wv.index_to_key == b.wv.index_to_key
    assert a.loss_history == b.loss_history
    assert (a.corpus_count, a.corpus_total_words) == (b.corpus_count, b.corpus_total_words)
    np.testing.assert_array_equal(a.wv.expandos["count"], b.wv.expandos["count"])
    np.testing.assert_array_equal(a.wv.vectors, b.wv.vectors)
    np.testing.assert_array_equal(a.syn1neg, b.syn1neg)
    np.testing.assert_array_equal(a.syn1, b.syn1)
