"""Word vectors apart from the model that trained them: queries and export."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from fastml._neighbors._scan import top_k
from fastml._neighbors.cosine import cosine_scores, unit
from fastml._runtime.arrays import Floats
from fastml._runtime.checks import check_int
from fastml._runtime.files import PathLike, exporting, local
from fastml.text.corpus import Key
from fastml.word2vec.store import KEY_TYPES, VectorStore
from fastml.word2vec.vector_files import key_names, write_values, write_vectors

Term = Key | Floats
Terms = Term | Iterable[Term | tuple[Term, float]] | None


def _weighted(terms: Terms, weight: float) -> list[tuple[Any, float]]:
    if terms is None:
        return []
    is_vector = isinstance(terms, np.ndarray) and terms.ndim == 1 and terms.dtype.kind == "f"
    listed: Any = [terms] if isinstance(terms, KEY_TYPES) or is_vector else terms
    return [
        (t[0], t[1]) if isinstance(t, tuple | list) and len(t) == 2 else (t, weight) for t in listed
    ]


class KeyedVectors(VectorStore):
    """A vector for each key (a string or an integer), with gensim's queries.

    Attributes
    ----------
    index_to_key : list
    key_to_index : dict
    vectors : float32 array of shape (n_keys, vector_size)

    Examples
    --------
    >>> from fastml import KeyedVectors
    >>> wv = KeyedVectors(2)
    >>> wv.add_vectors(["east", "north", "west"], [[1, 0], [0, 1], [-1, 0]])
    >>> wv.most_similar("east")
    [('north', 0.0), ('west', -1.0)]
    """

    def _term(self, term: Term) -> Floats:
        """Return a key's vector at length 1, or a given vector as it is."""
        if isinstance(term, KEY_TYPES):
            return self.get_vector(term, norm=True)
        vector = np.asarray(term, np.float32)
        if vector.shape != (self.vector_size,):
            raise ValueError(
                f"expected a key or {self.vector_size} values, not shape {vector.shape}"
            )
        if not np.isfinite(vector).all():
            raise ValueError("the query vector holds NaN or infinity")
        return vector

    def similarity(self, w1: Key, w2: Key) -> np.float32:
        """Return the cosine between two keys' vectors."""
        return np.float32(self.get_vector(w1, norm=True) @ self.get_vector(w2, norm=True))

    def most_similar(
        self,
        positive: Terms = None,
        negative: Terms = None,
        topn: int | None = 10,
        clip_start: int = 0,
        clip_end: int | None = None,
        restrict_vocab: int | None = None,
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
        terms = _weighted(positive, 1.0) + _weighted(negative, -1.0)
        if not terms:
            raise ValueError("most_similar needs at least one positive or negative term")
        self._check_aligned()
        query = unit(np.sum([np.float32(weight) * self._term(t) for t, weight in terms], axis=0))
        rows = slice(restrict_vocab) if restrict_vocab else slice(clip_start, clip_end or None)
        scores = cosine_scores(self._rows[rows], query)
        if topn is None:
            return scores
        first = range(len(self))[rows].start
        asked = {self.get_index(term) - first for term, _ in terms if isinstance(term, KEY_TYPES)}
        topn = min(max(check_int("topn", topn, -(1 << 63)), 0), len(scores))
        best = [i for i in top_k(scores, topn + len(asked)).tolist() if i not in asked][:topn]
        return [(self.index_to_key[first + i], float(scores[i])) for i in best]

    def save_word2vec_format(
        self,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool = False,
        total_vec: int | None = None,
        write_header: bool = True,
        prefix: str = "",
        append: bool = False,
        sort_attr: str = "count",
    ) -> None:
        """Write the vectors as word2vec.c does, compressed if the name ends in .gz, .bz2 or .xz.

        Text keeps every bit of each value. Rows go by falling `sort_attr` where the keys have it,
        and `fvocab` gets a line of `key value` for each. `total_vec` is the count for the header,
        for when more will be appended.
        """
        self._check_aligned()
        names = key_names(self.index_to_key, prefix)
        values = self.expandos.get(sort_attr)
        if fvocab is not None and values is None:
            raise ValueError(f"cannot write fvocab: the keys have no attribute {sort_attr!r}")
        if fvocab is not None and os.path.realpath(local(fvocab)) == os.path.realpath(local(fname)):
            raise ValueError("fname and fvocab name the same file")
        order = np.arange(len(self))
        if values is not None:
            order = order[::-1][np.argsort(values[::-1], kind="stable")][::-1]
        with ExitStack() as files:
            file = files.enter_context(exporting(fname, append))
            if fvocab is not None and values is not None:
                vocabulary = files.enter_context(exporting(fvocab, append))
                write_values(vocabulary, (names[i] for i in order.tolist()), values[order].tolist())
            if write_header:
                count = len(self) if total_vec is None else check_int("total_vec", total_vec, 0)
                file.write(f"{count} {self.vector_size}\n".encode())
            write_vectors(file, names, self._rows, order, binary)

    @staticmethod
    def _blank() -> "KeyedVectors":
        return KeyedVectors(1)
