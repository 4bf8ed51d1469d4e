"""Decides which counted words get a vector."""

from collections.abc import Callable

import numpy as np

from fastml.text.corpus import Key
from fastml.text.vocabulary import Vocabulary
from fastml.word2vec.settings import Settings

# What a `trim_rule(word, count, min_count)` returns. None means the default.
RULE_DEFAULT, RULE_DISCARD, RULE_KEEP = 0, 1, 2

TrimRule = Callable[[Key, int, int], int | None]


def select_words(
    counted: Vocabulary, settings: Settings, trim_rule: TrimRule | None
) -> tuple[Vocabulary, int]:
    """Return the words to keep, in their final order, and the count that they had to reach."""
    min_count = settings.min_count
    cap = min(filter(None, [settings.max_vocab_size, settings.max_final_vocab]), default=None)
    if cap is not None and cap < len(counted.keys):
        # Words with equal counts stay or go together.
        min_count = max(min_count, int(np.sort(counted.counts)[-cap - 1]) + 1)
    keep = counted.counts >= min_count
    if trim_rule is not None:
        for i, (key, count) in enumerate(zip(counted.keys, counted.counts.tolist(), strict=True)):
            verdict = trim_rule(key, count, min_count)
            if verdict in (RULE_DISCARD, RULE_KEEP):
                keep[i] = verdict == RULE_KEEP
    kept = counted if keep.all() else counted.take(np.flatnonzero(keep))
    return kept.by_frequency() if settings.sorted_vocab else kept, min_count
