"""Turns what `build_vocab` and `train` are given into a corpus, reading it only once."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fastml._runtime.files import PathLike
from fastml.text.corpus import Corpus, Sentences, as_corpus, files_of

if TYPE_CHECKING:
    from fastml.word2vec.dask_corpus import RemoteCorpus
    from fastml.word2vec.dask_training import RemoteTraining
    from fastml.word2vec.training import Training

    AnyCorpus = Corpus | RemoteCorpus
    AnyTraining = Training | RemoteTraining

Source = PathLike | Sentences


def pick_source(sentences: Sentences | None, corpus_file: PathLike | None) -> Source:
    """Return whichever of the two was given."""
    if (sentences is None) == (corpus_file is None):
        raise TypeError("pass either sentences (corpus_iterable) or corpus_file, and not both")
    if corpus_file is not None:
        if not isinstance(corpus_file, str | os.PathLike):
            raise TypeError(f"corpus_file must be a path, not {type(corpus_file).__name__}")
        return corpus_file
    if isinstance(sentences, str | bytes):
        raise TypeError(
            f"sentences is the plain string {sentences[:40]!r}. Pass lists of words, as in "
            "[line.split() for line in text.splitlines()], or a path as corpus_file"
        )
    if not (isinstance(sentences, Iterable | os.PathLike) or hasattr(sentences, "__getitem__")):
        raise TypeError(f"sentences must be an iterable of word lists, not {sentences!r:.60}")
    assert sentences is not None
    return sentences


def _fingerprint(path: PathLike) -> tuple[object, ...]:
    if "://" in os.fspath(path):
        return (path,)
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe, which can be read only once
        return status.st_dev, status.st_ino
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class CorpusReader:
    """Remembers the last corpus for as long as its source cannot have anything new to say.

    That holds for unchanged files and for a used-up iterator. A list may have been edited.
    """

    def __init__(self) -> None:
        self._source: object = None
        self._fingerprints: object = None
        self._corpus: Corpus | None = None
        self._is_frozen = False
        self._remote: RemoteCorpus | None = None

    @contextmanager
    def reading_once(self) -> Iterator[None]:
        """Read the first source of the block once whatever it is, and forget it afterwards."""
        self._is_frozen = True
        try:
            yield
        finally:
            CorpusReader.__init__(self)

    def read_remote(
        self, client: Any, source: Source, workers: int | None, n_shards: int | None = None
    ) -> "RemoteCorpus":
        """Have a client's workers read the source. Only `reading_once` saves a second reading."""
        from fastml.word2vec.dask_corpus import RemoteCorpus

        corpus = self._remote
        if corpus is None or n_shards not in (None, len(corpus.shards)):
            corpus = RemoteCorpus(client, source, workers, n_shards)
        if not corpus.n_words:
            raise ValueError(f"{corpus.name} is empty: it has no words")
        self._remote = corpus if self._is_frozen else None
        return corpus

    def read(self, source: Source, n_threads: int, reuse: bool = False) -> Corpus:
        """Return the source's corpus. Only a collection of sentences may be empty."""
        last = self._corpus if reuse else None
        if last is not None and self._is_frozen:
            return last
        paths = files_of(source)
        fingerprints = [_fingerprint(path) for path in paths or ()]
        if last is not None and fingerprints and fingerprints == self._fingerprints:
            return last
        corpus = as_corpus(source, n_threads)
        is_iterator = isinstance(source, Iterator)
        if not corpus.n_words:
            if last is not None and source is self._source:
                return last
            if paths is not None or is_iterator or corpus is source:
                used_up = ", or it is an iterator that was used up" * is_iterator
                raise ValueError(f"{corpus.name} is empty: it has no words{used_up}")
        self._source, self._fingerprints = source if is_iterator else None, fingerprints
        self._corpus = corpus if self._is_frozen or is_iterator or fingerprints else None
        return corpus
