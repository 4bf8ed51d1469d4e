"""N-gram probabilities straight from their definitions."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np


def zipf_sentences(n=300, n_words=40, seed=0):
    """Each word leans on the one before, so that longer n-grams recur."""
    random, sentences = np.random.default_rng(seed), []
    for length in random.integers(1, 12, n):
        steps = random.zipf(1.7, length)
        sentences.append([f"w{word}" for word in np.cumsum(steps) % n_words])
    return sentences


def raw_counts(sentences, order):
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    return Counter(
        s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )


def kneser_ney(sentences, order, prune=(0,)):
    """Return p(word, context)."""
    raw = raw_counts(sentences, order)
    del raw["<s>",]
    before = Counter(gram[1:] for gram in raw)
    counts = {g: n if len(g) == order or g[0] == "<s>" else before[g] for g, n in raw.items()}
    n_words, children = (
        len({gram for gram in raw if len(gram) == 1} | {("<unk>",)}),
        defaultdict(dict),
    )
    for gram, count in counts.items():
        children[gram[:-1]][gram[-1]] = count

    @cache
    def discounts(length):
        n = Counter(count for gram, count in counts.items() if len(gram) == length)
        if n[1] and n[2] and n[3]:
            found = [k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3)]
            if min(found) > 0:
                return [0, *found]
        return [0, 0.5, 1, 1.5]

    def p(word, context):
        context = tuple(context[max(0, len(context) - order + 1) :])
        lower = p(word, context[1:]) if context else 1 / n_words
        if not (own := children.get(context)):
            return lower
        limit, taken = prune[min(len(context), len(prune) - 1)], discounts(len(context) + 1)
        kept = {w: n - taken[min(n, 3)] for w, n in own.items() if raw[*context, w] > limit}
        total = sum(own.values())
        return (kept.get(word, 0) + (total - sum(kept.values())) * lower) / total

    return p


def add_k(sentences, order, k):
    """Return p(word, context). With k = 0 it is the maximum likelihood."""
    raw = raw_counts(sentences, order)
    words = {gram[0] for gram in raw} - {"<s>"} | {"<unk>"}

    def p(word, context):
        context = tuple(context[max(0, len(context) - order + 1) :])
        total = sum(raw[*context, other] for other in words) + k * len(words)
        return (raw[*context, word] + k) / total if total else 0

    return p


def chances(p, sentence, known):
    """Each word's probability, and that of </s>."""
    words = ["<s>", *(word if word in known else "<unk>" for word in sentence), "</s>"]
    return [p(words[i], words[:i]) for i in range(1, len(words))]
