"""Notices text in a script without spaces that nobody has split into words."""

import re
from collections.abc import Iterable

# Thai, Lao, Myanmar, Khmer, kana and Han.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
HAN = re.compile("[\u3400-\u9fff]")
LETTER = re.compile(f"[{UNSPACED}]")
CLAUSE_END = re.compile(f"[{UNSPACED}][,\u3001\u3002\uff01\uff0c\uff1b\uff1f]")
# Few words are this long. A Han character says as much as three letters of the other scripts.
LONG_WORD, HAN_WEIGHT = 18, 3
ADVICE = (
    "Read it with Corpus(path, tokenizer=jieba.lcut) or another segmenter, or tokenizer='chars' "
    "(-tokenizer on the command line). If these are your words, use "
    "Corpus(..., check_segmented=False) or -check-segmented 0"
)


def _is_clause(word: str, count: int) -> bool:
    """Names of products and places are long too, but they recur and have no punctuation."""
    weight = len(LETTER.findall(word)) + (HAN_WEIGHT - 1) * len(HAN.findall(word))
    is_long = weight >= (LONG_WORD if count == 1 else 3 * LONG_WORD)
    return is_long or (weight >= LONG_WORD // 2 and bool(CLAUSE_END.search(word)))


def require_segmented(
    name: str, sample: Iterable[tuple[str | int, int]], is_prose: bool, advice: str = ADVICE
) -> None:
    """Raise if most of the text in a sample of `(word, count)` lies in whole clauses.

    In prose, a long word is a clause even if it recurs.
    """
    words = [(word, count) for word, count in sample if isinstance(word, str)]
    clauses = [
        (w, count)
        for w, count in words
        if not w.isascii() and _is_clause(w, 1 if is_prose else count)
    ]
    if 2 * sum(len(w) * count for w, count in clauses) > sum(len(w) * count for w, count in words):
        raise ValueError(
            f"{name} has not been split into words: {clauses[0][0][:30]!r} would be one. {advice}"
        )
