"""Scores word vectors on analogy questions and on people's judgements of similarity."""

import csv
import logging
import math
import os
import re
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from fastml._neighbors.batch import nearest_to_each
from fastml._neighbors.cosine import unit
from fastml._runtime.files import PathLike
from fastml.text.files import Encoding, lines_of
from fastml.word2vec.queries import Queries

logger = logging.getLogger("fastml")

Question = tuple[str, ...]
# The three words of a question may each come in several cases, and none of those is an answer.
N_GUESSES = 5
# What stands for a missing or mistyped score, where a header would have a column's name.
NO_SCORE = re.compile(
    r"^\W*(n/?a|nan|null|none|inf|#\S+)?\W*$|^\W*\d|^\w+ +-?\d+([.,]\d+)?\s*$", re.IGNORECASE
)


def _folding(case_insensitive: bool) -> Callable[[str], str]:
    """An accent matches whether or not it is stored as a character of its own."""
    return lambda word: unicodedata.normalize("NFC", word.upper() if case_insensitive else word)


def _sections(path: PathLike, fold: Callable[[str], str]) -> list[tuple[str, list[Question]]]:
    sections: list[tuple[str, list[Question]]] = []
    for number, line in enumerate(map(str.strip, lines_of(path)), 1):
        words = tuple(map(fold, line.split()))
        if line.startswith(":"):
            sections.append((line.lstrip(":").strip(), []))
        elif line and not line.startswith("#"):
            if len(words) != 4:
                raise ValueError(
                    f"{os.fspath(path)}, line {number}: expected four words or ': section', "
                    f"not {line!r:.80}"
                )
            sections = sections or [("questions", [])]
            sections[-1][1].append(words)
    if not any(questions for _, questions in sections):
        raise ValueError(f"{os.fspath(path)} has no questions")
    return sections


def _pair(line: str, delimiters: str) -> tuple[str, str, float] | None:
    for delimiter in delimiters:
        quoting: Any = csv.QUOTE_MINIMAL if line.count('"') % 2 == 0 else csv.QUOTE_NONE
        try:
            fields = next(csv.reader([line], delimiter=delimiter, quoting=quoting))
            a, b, written = filter(None, map(str.strip, fields))
            score = float(written.replace(",", "."))
        except (ValueError, csv.Error):
            continue
        if math.isfinite(score):
            return a, b, score
    return None


def _pairs(
    path: PathLike, delimiters: str, encoding: Encoding, is_known: Callable[[str], bool]
) -> list[tuple[str, str, float]]:
    """Lines before the first pair are a title or a header, unless they look like a damaged pair."""
    pairs: list[tuple[str, str, float]] = []
    skipped = []
    for number, line in enumerate(lines_of(path, encoding), 1):
        if not line.strip(" \t,;") or line.lstrip('"').startswith("#"):
            continue
        if pair := _pair(line, delimiters):
            pairs.append(pair)
            continue
        skipped.append(
            f"{os.fspath(path)}, line {number}: expected two words and a score, not {line!r:.80}"
        )
        *words, last = re.split(f"[{re.escape(delimiters)}]", line.replace('"', ""), maxsplit=2)
        if pairs or (len(words) == 2 and all(map(is_known, words)) and NO_SCORE.search(last)):
            raise ValueError(skipped[-1])
    if skipped and not pairs:
        raise ValueError(skipped[-1])
    for heading in skipped:
        logger.info("%s; taking it for a heading", heading)
    return pairs


class Evaluation(Queries):
    """The evaluation part of `KeyedVectors`."""

    def _spellings(self, n_words: int | None, fold: Callable[[str], str]) -> dict[str, int]:
        """Map each folded spelling among the first words to its first row."""
        self._check_aligned()
        rows = range(len(self))[:n_words]
        return {fold(str(self._key_at(row))): row for row in reversed(rows)}

    def _guesses(self, asked: list[list[int]], n_words: int | None, method: str) -> list[list[int]]:
        """Return the best rows for b - a + c, for each `[a, b, c]`."""
        if method == "3CosMul":
            keys = [list(map(self._key_at, rows)) for rows in asked]
            found = (self.most_similar_cosmul([b, c], [a], N_GUESSES, n_words) for a, b, c in keys)
            return [[self.get_index(key) for key, _ in ranked] for ranked in found]
        a, b, c = (unit(self._rows[rows]) for rows in np.array(asked, int).reshape(-1, 3).T)
        indices, _ = nearest_to_each(self._rows[:n_words], unit(b + c - a), N_GUESSES + 3)
        return [
            [row for row in best if row >= 0 and row not in rows][:N_GUESSES]
            for best, rows in zip(indices.tolist(), asked, strict=True)
        ]

    def evaluate_word_analogies(
        self,
        analogies: PathLike,
        restrict_vocab: int | None = 300_000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
        similarity_function: str = "most_similar",
    ) -> tuple[float, list[dict[str, Any]]]:
        """Return the share of analogies answered rightly, and the results by section.

        Parameters
        ----------
        analogies : path
            Lines of four words, as in "man king woman queen", under lines such as ": family".
        restrict_vocab : int or None
            Only the first words count as known.
        case_insensitive : bool
            Of a word's spellings, use the vector of the first.
        dummy4unknown : bool
            Count a question with an unknown word as wrong, instead of skipping it.
        similarity_function : "most_similar" or "3CosMul"

        Returns
        -------
        score : float
        sections : list of dict
            Each has "section", "correct" and "incorrect". The last is the total.
        """
        if similarity_function not in ("most_similar", "3CosAdd", "3CosMul"):
            raise ValueError("similarity_function must be 'most_similar' or '3CosMul'")
        fold = _folding(case_insensitive)
        rows, sections = self._spellings(restrict_vocab, fold), _sections(analogies, fold)
        known = [q for _, questions in sections for q in questions if rows.keys() >= set(q)]
        asked = [[rows[word] for word in question[:3]] for question in known]
        is_right = {}
        for question, best in zip(
            known, self._guesses(asked, restrict_vocab, similarity_function), strict=True
        ):
            answers = (fold(str(self._key_at(row))) for row in best)
            answer = next((word for word in answers if word not in question[:3]), None)
            is_right[question] = answer == question[3]
        every = [question for _, questions in sections for question in questions]
        results: list[dict[str, Any]] = [
            {
                "section": name,
                "correct": [q for q in questions if is_right.get(q)],
                "incorrect": [q for q in questions if not is_right.get(q, not dummy4unknown)],
            }
            for name, questions in [*sections, ("Total accuracy", every)]
        ]
        n_right, n_wrong = len(results[-1]["correct"]), len(results[-1]["incorrect"])
        logger.info("%d of %d analogies have unknown words", len(every) - len(known), len(every))
        return n_right / max(1, n_right + n_wrong), results

    def evaluate_word_pairs(
        self,
        pairs: PathLike,
        delimiter: str | None = None,
        encoding: str = "utf-8",
        restrict_vocab: int | None = 300_000,
        case_insensitive: bool = True,
        dummy4unknown: bool = False,
    ) -> tuple[Any, Any, float]:
        """Return SciPy's Pearson and Spearman results, and the percentage of unknown pairs.

        `pairs` has two words and a score on each line, separated by `delimiter` or by default by
        tabs, semicolons, commas or spaces. `dummy4unknown` gives an unknown pair the cosine 0
        instead of skipping it. The rest is as for `evaluate_word_analogies`.
        """
        from scipy.stats import pearsonr, spearmanr

        if delimiter is not None and len(delimiter) != 1:
            raise ValueError(f"delimiter must be one character, not {delimiter!r}")
        fold = _folding(case_insensitive)
        rows = self._spellings(restrict_vocab, fold)
        codec = Encoding.checked(encoding, "strict")
        listed = _pairs(pairs, delimiter or "\t;, ", codec, lambda word: fold(word) in rows)
        scored, n_unknown = [], 0
        for a, b, judged in listed:
            if fold(a) in rows and fold(b) in rows:
                keys = self._key_at(rows[fold(a)]), self._key_at(rows[fold(b)])
                scored.append((judged, float(self.similarity(*keys))))
            else:
                n_unknown += 1
                scored += [(judged, 0.0)] * dummy4unknown
        if len(scored) < 2:
            raise ValueError(
                f"{os.fspath(pairs)} has {len(listed)} lines of two words and a score, and "
                f"{n_unknown} of them have unknown words; a correlation needs two known pairs"
            )
        theirs, ours = zip(*scored, strict=True)
        if len(set(theirs)) == 1:
            raise ValueError(f"every known pair of {os.fspath(pairs)} has the same score")
        return pearsonr(theirs, ours), spearmanr(theirs, ours), 100 * n_unknown / len(listed)
