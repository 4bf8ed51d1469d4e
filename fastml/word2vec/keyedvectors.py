"""Word vectors apart from the model that trained them, and their exchange with other programs."""

from contextlib import ExitStack
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from fastml._runtime.checks import check_flag, check_int
from fastml._runtime.files import PathLike, exporting, is_same_file
from fastml._runtime.threads import spans
from fastml.word2vec.evaluation import Evaluation
from fastml.word2vec.store import require_float32
from fastml.word2vec.vector_files import key_names, read_counts, write_values, write_vectors
from fastml.word2vec.vector_reader import VectorReader


class KeyedVectors(Evaluation):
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

    @classmethod
    def load_word2vec_format(
        cls,
        fname: PathLike,
        fvocab: PathLike | None = None,
        binary: bool | None = None,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        datatype: DTypeLike = np.float32,
        no_header: bool = False,
        *,
        duplicates: str = "error",
    ) -> Self:
        """Read word2vec's text or binary format, GloVe's, or fastText's .vec, compressed or not.

        Parameters
        ----------
        fname : path
        fvocab : path, optional
            Lines of `word count`. Without it, counts fall from the number of rows to 1.
        binary : bool, optional
            By default the first row tells.
        encoding, unicode_errors : str
            How to decode the words, as for `bytes.decode`.
        limit : int, optional
            Read only the first rows.
        no_header : bool
            Take the first line for a row even if it is two integers.
        duplicates : "error" or "first"
        """
        require_float32(datatype)
        if duplicates not in ("error", "first"):
            raise ValueError(f"duplicates must be 'error' or 'first', not {duplicates!r}")
        limit = None if limit is None else check_int("limit", limit, 0)
        counts = None if fvocab is None else read_counts(fvocab)
        reader = VectorReader(fname, limit, encoding, unicode_errors)
        reader.read(binary, no_header)
        wv = cls(reader.rows.shape[1])
        wv._assign(reader.keys, reader.rows, None)
        if len(wv.key_to_index) < len(wv):
            reader.drop_duplicates(duplicates == "error")
            wv._assign(reader.keys, reader.rows, None)
        listed = (
            range(len(wv), 0, -1) if counts is None else (counts.get(k, 0) for k in reader.keys)
        )
        wv.expandos["count"] = np.fromiter(listed, np.int64, len(wv))
        return wv

    def _copy_from(self, other: "KeyedVectors", first: int = 0) -> list[int]:
        """Give the keys from row `first` on the vectors that `other` has. Return their rows."""
        if other.vector_size != self.vector_size:
            raise ValueError(
                f"the given vectors have {other.vector_size} dimensions, and vector_size is "
                f"{self.vector_size}"
            )
        theirs = other._packed or other._indices
        found = {
            # A vector file gives integer keys back as strings.
            i: theirs.get(str(key)) if (row := theirs.get(key)) is None else row
            for i, key in enumerate(self.index_to_key[first:], first)
        }
        pairs = np.array([pair for pair in found.items() if pair[1] is not None], int).reshape(
            -1, 2
        )
        self._matrix.make_writable(len(self))
        for batch in spans(len(pairs), 4096):
            self._rows[pairs[batch, 0]] = other._rows[pairs[batch, 1]]
        return list(pairs[:, 0].tolist())

    def intersect_word2vec_format(
        self,
        fname: PathLike,
        lockf: float = 0.0,
        binary: bool | None = None,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
    ) -> None:
        """Give the known keys their vectors from a file. Unless `lockf` is 1, they are frozen."""
        self._check_aligned()
        lock = check_flag("lockf", lockf)
        other = KeyedVectors.load_word2vec_format(fname, None, binary, encoding, unicode_errors)
        self.vectors_lockf = np.resize(self.vectors_lockf, len(self)).astype(np.float32)
        self.vectors_lockf[self._copy_from(other)] = lock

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
        if fvocab is not None and is_same_file(fvocab, fname):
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
