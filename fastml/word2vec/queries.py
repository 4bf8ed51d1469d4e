"""Questions about word vectors: nearest keys, similarities and means."""

import logging
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastml._neighbors._scan import add_rows
from fastml._neighbors._top import top_k
from fastml._neighbors.batch import nearest_to_each
from fastml._neighbors.cosine import cosine_scores, unit
from fastml._runtime.arrays import Floats
from fastml._runtime.checks import check_int
from fastml.text.corpus import Key
from fastml.word2vec.keys import KEY_TYPES
from fastml.word2vec.store import VectorStore

logger = logging.getLogger("fastml")

Term = Key | Floats
Terms = Term | Iterable[Term | tuple[Term, float]] | None
Ranked = list[tuple[Key, float]]

COSMUL_EPSILON = 1e-6
MIN_BATCH = 6  # fewer queries take less time one by one than it takes to round the rows


def _listed(terms: Terms) -> list[Any]:
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    if terms is None or isinstance(terms, KEY_TYPES) or is_vector:
        return [] if terms is None else [terms]
    return list(terms)


def _weighted(terms: Terms, weight: float) -> list[tuple[Any, float]]:
    return [
        (term[0], term[1]) if isinstance(term, tuple | list) and len(term) == 2 else (term, weight)
        for term in _listed(terms)
    ]


def _check_topn(topn: int) -> int:
    return max(check_int("topn", topn, -(1 << 63)), 0)


class Queries(VectorStore):
    """The query part of `KeyedVectors`."""

    def _term(self, term: Term, norm: bool = True) -> Floats:
        """Return a key's vector, or a given vector as it is."""
        if isinstance(term, KEY_TYPES):
            return self.get_vector(term, norm)
        vector = np.asarray(term, np.float32)
        if vector.shape != (self.vector_size,):
            raise ValueError(
                f"expected a key or {self.vector_size} values, not shape {vector.shape}"
            )
        if not np.isfinite(vector).all():
            raise ValueError("the query vector holds NaN or infinity")
        return vector

    def _rows_of(self, terms: Iterable[Any]) -> set[int]:
        return {self.get_index(term) for term in terms if isinstance(term, KEY_TYPES)}

    def _sum(self, terms: Iterable[Term], weights: Iterable[float], norm: bool = True) -> Floats:
        """Return the weighted sum of what `_term` gives."""
        total, indices, shares = np.zeros(self._rows.shape[1]), [], []
        for term, weight in zip(terms, weights, strict=True):
            if isinstance(term, KEY_TYPES):
                indices.append(self.get_index(term))
                shares.append(weight)
            else:
                total += np.float32(weight) * self._term(term)
        add_rows(self._rows, indices, shares, norm, total)
        return total.astype(np.float32)

    def _query(self, positive: Terms, negative: Terms) -> tuple[Floats, set[int]]:
        """Return the direction to search in, and the rows to leave out."""
        if negative is None and isinstance(positive, KEY_TYPES):
            return unit(self._sum([positive], [1.0])), {self.get_index(positive)}
        terms = _weighted(positive, 1.0) + _weighted(negative, -1.0)
        if not terms:
            raise ValueError("a query needs at least one positive or negative term")
        given, weights = zip(*terms, strict=True)
        return unit(self._sum(given, weights)), self._rows_of(given)

    def _ranked(self, indices: Any, scores: Any, left_out: set[int], topn: int) -> Ranked:
        pairs, keys = (
            zip(indices.tolist(), scores.tolist(), strict=True),
            self._packed or self._keys,
        )
        return [(keys[i], score) for i, score in pairs if i >= 0 and i not in left_out][:topn]

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
        indexer: None = None,
    ) -> Any:
        """Return the `topn` `(key, cosine)` pairs nearest to `sum(positive) - sum(negative)`.

        Parameters
        ----------
        positive, negative : a key, a vector, or a list of them or of `(either, weight)` pairs
            Keys count at length 1 and are left out of the result.
        topn : int or None
            None returns an array of every cosine.
        clip_start, clip_end, restrict_vocab : int
            Search only these rows, or only the first `restrict_vocab`.
        """
        if indexer is not None:
            raise TypeError("every search is exact; leave indexer out, or query the index itself")
        self._check_aligned()
        query, asked = self._query(positive, negative)
        span = slice(restrict_vocab) if restrict_vocab else slice(clip_start, clip_end or None)
        if topn is None:
            return cosine_scores(self._rows[span], query)
        topn = _check_topn(topn)
        indices, scores = self._matrix.nearest(query, topn + len(asked), span)
        first = span.indices(len(self._rows))[0]
        return self._ranked(indices + first if first else indices, scores, asked, topn)

    def most_similar_batch(
        self,
        positive: Iterable[Terms],
        negative: Iterable[Terms] | None = None,
        topn: int = 10,
        restrict_vocab: int | None = None,
    ) -> list[Ranked]:
        """Return `most_similar` for each of many queries, much sooner than a loop would.

        `positive`, and `negative` if it is given, have an item for each query. The rows of a
        matrix serve as items.

        Examples
        --------
        >>> from fastml import KeyedVectors
        >>> wv = KeyedVectors(2)
        >>> wv.add_vectors(["east", "north", "west"], [[1, 0], [0, 1], [-1, 0]])
        >>> wv.most_similar_batch(["east", "west"], topn=1)
        [[('north', 0.0)], [('north', 0.0)]]
        """
        if isinstance(positive, str) or isinstance(negative, str):
            raise TypeError("most_similar_batch takes a list of queries; for one, use most_similar")
        self._check_aligned()
        positives, topn = list(positive), _check_topn(topn)
        negatives = [None] * len(positives) if negative is None else list(negative)
        if len(negatives) != len(positives):
            raise ValueError(f"there are {len(positives)} positives but {len(negatives)} negatives")
        if len(positives) < MIN_BATCH:
            pairs = zip(positives, negatives, strict=True)
            return [self.most_similar(*pair, topn, restrict_vocab=restrict_vocab) for pair in pairs]
        queries, asked = zip(*map(self._query, positives, negatives), strict=True)
        rows = self._rows[: restrict_vocab or None]
        found = nearest_to_each(rows, np.array(queries), topn + max(map(len, asked)))
        return [self._ranked(*own, topn) for own in zip(*found, asked, strict=True)]

    def most_similar_cosmul(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Any:
        """As `most_similar`, by the product of the positives' similarities over the negatives'.

        A similarity is `(1 + cosine) / 2`: Levy and Goldberg's 3CosMul, 2014.
        """
        self._check_aligned()
        positives, negatives = _listed(positive), _listed(negative)
        if not positives:
            raise ValueError("a query needs at least one positive term")
        queries = np.array(list(map(self._term, positives + negatives)))
        each = cosine_scores(self._rows[: restrict_vocab or None], queries)
        each += 1
        each /= 2
        scores, against = each[: len(positives)].prod(axis=0), each[len(positives) :].prod(axis=0)
        scores /= against + np.float32(COSMUL_EPSILON)
        if topn is None:
            return scores
        asked, topn = self._rows_of(positives + negatives), _check_topn(topn)
        best = top_k(scores, topn + len(asked))
        return self._ranked(best, scores[best], asked, topn)

    def similar_by_key(
        self, key: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for one key."""
        return self.most_similar([key], topn=topn, restrict_vocab=restrict_vocab)

    def similar_by_word(
        self, word: Key, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for one word."""
        return self.similar_by_key(word, topn, restrict_vocab)

    def similar_by_vector(
        self, vector: ArrayLike, topn: int | None = 10, restrict_vocab: int | None = None
    ) -> Any:
        """Return `most_similar` for one vector."""
        query = np.asarray(vector, np.float32)
        return self.most_similar([query], topn=topn, restrict_vocab=restrict_vocab)

    def similarity(self, w1: Key, w2: Key) -> np.float32:
        """Return the cosine between two keys' vectors."""
        return _cosine(self.get_vector(w1), self.get_vector(w2))

    def n_similarity(self, ws1: Sequence[Key], ws2: Sequence[Key]) -> np.float32:
        """Return the cosine between the means of two lists' known keys."""
        if not (len(ws1) and len(ws2)):
            raise ZeroDivisionError("n_similarity needs at least one key in each list")
        return _cosine(*(self.get_mean_vector(keys, pre_normalize=False) for keys in (ws1, ws2)))

    def distance(self, w1: Key, w2: Key) -> np.float32:
        """Return one minus the cosine between two keys' vectors."""
        return 1 - self.similarity(w1, w2)

    def distances(self, word_or_vector: Term, other_words: Iterable[Key] = ()) -> Floats:
        """Return one minus the cosine to each of `other_words`, or to every key."""
        others = list(other_words)
        rows = self[others] if others else self._rows
        return 1 - cosine_scores(rows, unit(self._term(word_or_vector)))

    @staticmethod
    def cosine_similarities(vector_1: ArrayLike, vectors_all: ArrayLike) -> Floats:
        """Return the cosine between one vector and each row of a matrix."""
        return unit(np.asarray(vectors_all, np.float32)) @ unit(np.asarray(vector_1, np.float32))

    def _are_closer(self, key1: Key, key2: Key) -> NDArray[np.bool_]:
        distances = self.distances(key1)
        are_closer: NDArray[np.bool_] = distances < distances[self.get_index(key2)]
        are_closer[self.get_index(key1)] = False
        return are_closer

    def closer_than(self, key1: Key, key2: Key) -> list[Key]:
        """Return the keys that are nearer to `key1` than `key2` is."""
        return list(map(self._key_at, np.flatnonzero(self._are_closer(key1, key2)).tolist()))

    def rank(self, key1: Key, key2: Key) -> int:
        """Return the place of `key2` among the neighbours of `key1`, from 1."""
        return int(np.count_nonzero(self._are_closer(key1, key2))) + 1

    def most_similar_to_given(self, key1: Key, keys_list: Sequence[Key]) -> Key:
        """Return the one of `keys_list` that is nearest to `key1`."""
        return keys_list[int(np.argmax([self.similarity(key1, key) for key in keys_list]))]

    def relative_cosine_similarity(self, wa: Key, wb: Key, topn: int = 10) -> float:
        """Return the cosine of two keys over the sum of the cosines of `wa`'s neighbours."""
        if not (neighbours := self.most_similar([wa], topn=topn)):
            raise ValueError(f"{wa!r} has no neighbours to compare with")
        return float(self.similarity(wa, wb) / sum(score for _, score in neighbours))

    def get_mean_vector(
        self,
        keys: Sequence[Term] | Floats,
        weights: ArrayLike | None = None,
        pre_normalize: bool = True,
        post_normalize: bool = False,
        ignore_missing: bool = True,
    ) -> Floats:
        """Return the weighted sum of keys' or given vectors over the sum of the weights' sizes.

        `pre_normalize` scales each key's vector to length 1 first, and `post_normalize` the
        result. With no known key, the result is zeros.
        """
        if isinstance(keys, str):
            raise TypeError(f"{keys[:40]!r} is a plain string; pass a list of keys")
        if not len(keys):
            raise ValueError("there is no mean of no keys")
        shares = [1.0] * len(keys)
        if weights is not None:
            if (given := np.array(weights, np.float32)).shape != (len(keys),):
                raise ValueError(f"there are {len(keys)} keys but weights of shape {given.shape}")
            shares = given.tolist()
        if ignore_missing:
            used = [isinstance(key, np.ndarray | list | tuple) or key in self for key in keys]
            keys, shares = list(compress(keys, used)), list(compress(shares, used))
        mean = self._sum(keys, shares, pre_normalize)
        mean /= sum(map(abs, shares)) or 1
        return unit(mean) if post_normalize else mean

    def rank_by_centrality(
        self, words: Iterable[Key], use_norm: bool = True
    ) -> list[tuple[float, Key]]:
        """Return `(product with the mean's direction, key)` for the known keys, highest first."""
        given = list(words)
        known = [word for word in given if word in self]
        if not known:
            raise ValueError(f"none of {given!r:.80} has a vector")
        if len(known) < len(given):
            logger.warning("%s have no vectors, and are left out", set(given) - set(known))
        rows = unit(self[known]) if use_norm else self[known]
        return sorted(zip(rows.dot(unit(np.add.reduce(rows))).tolist(), known, strict=True))[::-1]

    def doesnt_match(self, words: Iterable[Key]) -> Key:
        """Return the known key that lies furthest from the mean of them all."""
        return self.rank_by_centrality(words)[-1][1]


def _cosine(a: Floats, b: Floats) -> np.float32:
    lengths = (float(a.dot(a)) * float(b.dot(b))) ** 0.5
    return np.float32(float(a.dot(b)) / lengths if lengths else 0)
