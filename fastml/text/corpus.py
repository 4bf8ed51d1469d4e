"""Text that has been read and split once, to be counted and trained on many times."""

import bisect
import itertools
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.files import PathLike, is_stream, local
from fastml._runtime.progress import Progress
from fastml._runtime.spill import ArrayStore, fetch
from fastml._runtime.threads import check_workers, count_threads, run_tasks
from fastml.text._blocks import blocks_of_sentences, some_words, text_of_block, words_of_block
from fastml.text.blocks import Block, NewBlock, put_away
from fastml.text.cache import SUFFIX, CacheEntry
from fastml.text.files import UTF_8, Encoding, find_files, read_pieces
from fastml.text.sentences import LineSentence
from fastml.text.splitting import Stream, split_streams
from fastml.text.tokenizers import Segmenter, Tokenizer, make_tokenizer

Key = str | int
Sentences = Iterable[Iterable[Key]]

CORPUS_BUDGET = 96 << 20  # bytes of a corpus that stay in memory; the rest spills
TEXTS_PER_PIECE_BYTES = 256 << 10
SAMPLED_BLOCKS, SAMPLED_WORDS = 8, 500  # enough to tell whether a corpus is segmented


def files_of(source: object) -> list[str] | None:
    """Return the files whose lines are the source's sentences, or None if it must be iterated."""
    if isinstance(source, str | os.PathLike):
        return find_files([source])
    # A subclass may iterate differently.
    if isinstance(source, LineSentence) and type(source).__module__ == LineSentence.__module__:
        paths = source.whole_files()
        return None if paths is None else [local(path) for path in paths]
    return None


def _listed_files(names: list[PathLike]) -> list[str]:
    try:
        return find_files(names)
    except FileNotFoundError as error:
        error.strerror = f"{error.strerror} (for text in strings, use Corpus.from_texts)"
        raise


def _pieces_of(texts: Iterable[str]) -> Generator[bytes, None, None]:
    piece = bytearray()
    for number, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {number} is {text!r:.60}, not a string")
        piece += text.encode() + b"\n"
        if len(piece) >= TEXTS_PER_PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece) + b"\n"


class Corpus:
    """Sentences that have been read and split once, in parallel, into a compact form.

    Past a fixed amount of memory it lives on disk. Pass it to `Word2Vec`, `Phrases` or a language
    model, or iterate over it for lists of words. Empty sentences are left out.

    Parameters
    ----------
    source : a path, folder or glob, a list of them, or an iterable of token sequences
        A file has a sentence on each line, and may be compressed by gzip, bzip2 or xz. Tokens are
        strings or integers; the rows of an integer array are sentences.
    tokenizer : None, "words", "chars" or callable
        None splits at whitespace. "words" also lower-cases and drops punctuation. "chars" makes
        each character a word. A function gets each line, in several processes at once.
    encoding, errors : str
        As for `open`.
    cache_dir : path, optional
        Keep each file's result here, and reuse it while the file is unchanged.
    workers : int, optional
        By default, every core that the process may use.
    check_segmented : bool
        Refuse Chinese, Japanese or Thai text that has not been split into words.

    Attributes
    ----------
    n_words, n_sentences : int
    tokenizer : as it was given

    Examples
    --------
    >>> from fastml import Corpus
    >>> list(Corpus.from_texts(["To be, or not", "to be?"], tokenizer="words"))
    [['to', 'be', 'or', 'not'], ['to', 'be']]
    """

    def __init__(
        self,
        source: PathLike | Iterable[PathLike] | Sentences,
        tokenizer: str | Segmenter | None = None,
        *,
        encoding: str = "utf-8",
        errors: str = "strict",
        cache_dir: PathLike | None = None,
        workers: int | None = None,
        check_segmented: bool = True,
    ) -> None:
        splitter, codec = make_tokenizer(tokenizer), Encoding.checked(encoding, errors)
        n_threads = count_threads(check_workers(workers))
        self._store, self.tokenizer = ArrayStore(CORPUS_BUDGET), tokenizer
        paths = files_of(source)
        if paths is None:
            # A new generator, because asking a second time may rewind the source.
            items: Iterator[Any] = (item for item in source)  # type: ignore[union-attr]
            first = list(itertools.islice(items, 1))
            items = itertools.chain(first, items)
            kinds = (str, os.PathLike) if isinstance(source, list | tuple) else os.PathLike
            if first and isinstance(first[0], kinds):
                paths = _listed_files(list(items))
        if paths is not None:
            paths = [path for path in paths if not path.endswith(SUFFIX)]
            self.name = ", ".join(paths[:3]) + ", ..." * (len(paths) > 3)
            self._adopt(self._read_files(paths, splitter, codec, cache_dir, n_threads))
        elif tokenizer is not None or codec != UTF_8 or cache_dir is not None:
            raise TypeError(
                "tokenizer, encoding and cache_dir apply to files, and the source is not a path "
                "or a list of paths; for text in strings, use Corpus.from_texts"
            )
        else:
            self.name = "the corpus"
            self._adopt(self._read_sentences(items))
        if check_segmented and tokenizer in (None, "words"):
            self._require_segmented(tokenizer == "words")

    @classmethod
    def from_texts(
        cls,
        texts: Iterable[str],
        tokenizer: str | Segmenter | None = None,
        *,
        workers: int | None = None,
        check_segmented: bool = True,
    ) -> Self:
        """Read strings as if they were the lines of a file."""
        corpus = cls((), workers=workers)
        pieces = _pieces_of([texts] if isinstance(texts, str) else texts)
        stream = Stream("the texts", pieces, nullcontext(corpus._keep))
        split_streams([stream], make_tokenizer(tokenizer), count_threads(check_workers(workers)))
        corpus._adopt(stream.blocks)
        corpus.tokenizer = tokenizer
        if check_segmented and tokenizer in (None, "words"):
            corpus._require_segmented(tokenizer == "words")
        return corpus

    def _keep(self, block: NewBlock) -> Block:
        return put_away(block, self._store.put)

    def _read_sentences(self, sentences: Sentences) -> list[Block]:
        blocks = []
        with Progress("reading", None, "words") as progress:
            for block in blocks_of_sentences(sentences):
                blocks.append(self._keep(block))
                progress.advance(blocks[-1].n_words)
        return blocks

    def _read_files(
        self,
        paths: Sequence[str],
        tokenizer: Tokenizer,
        encoding: Encoding,
        cache_dir: PathLike | None,
        n_threads: int,
    ) -> list[Block]:
        entries: dict[str, CacheEntry] = {}
        for path in paths if cache_dir is not None else paths[:1]:
            identity = tokenizer.identity(path, encoding) if os.path.isfile(path) else None
            if cache_dir is not None:
                entries[path] = CacheEntry(local(cache_dir), path, (identity, *encoding))
        loaded = run_tasks(CacheEntry.load, list(entries.values()), n_threads)
        found = {path: own for path, own in zip(entries, loaded, strict=True) if own is not None}
        streams = {
            path: Stream(
                path,
                read_pieces(path, tokenizer.cut, encoding, tokenizer.piece_bytes),
                entries[path].writing() if entries else nullcontext(self._keep),
            )
            for path in paths
            if path not in found
        }
        if any(map(is_stream, paths)):
            n_threads = 1  # Ctrl-C can end a wait on a pipe only in the calling thread
        split_streams(list(streams.values()), tokenizer, n_threads)
        found |= {path: stream.blocks for path, stream in streams.items()}
        return [block for path in paths for block in found[path]]

    def _adopt(self, blocks: list[Block]) -> None:
        """Lay out one stream of words and sentence ends, wherever the blocks were cut."""
        self._blocks = blocks
        # A block cannot know whether the sentence that it ends first has any words.
        closed = [True, *(block.ends_with_end for block in blocks)]
        self._skips = [int(b.starts_with_end and closed[i]) for i, b in enumerate(blocks)]
        lengths = (b.tokens.size - skip for b, skip in zip(blocks, self._skips, strict=True))
        self._starts = [0, *itertools.accumulate(lengths)]
        self.n_blocks, self.length = len(blocks), self._starts[-1]
        self.n_words = sum(block.n_words for block in blocks)
        self.n_sentences = self.length - self.n_words

    def _require_segmented(self, is_prose: bool) -> None:
        is_prose |= self.n_words < 2 * self.n_sentences  # lone words could teach nothing anyway
        numbers = range(0, self.n_blocks, max(1, self.n_blocks // SAMPLED_BLOCKS))
        samples = (some_words(self.dictionary(number), SAMPLED_WORDS) for number in numbers)
        from fastml.text.segmentation import require_segmented

        require_segmented(self.name, itertools.chain.from_iterable(samples), is_prose)

    def dictionary(self, number: int) -> NDArray[np.uint8]:
        """Return a block's dictionary."""
        return fetch(self._blocks[number].dictionary)

    def dictionaries(self) -> Iterator[NDArray[np.uint8]]:
        """Yield each block's dictionary, in order."""
        return map(self.dictionary, range(self.n_blocks))

    def tokens(self, start: int, stop: int) -> Iterator[tuple[int, NDArray[np.uint16]]]:
        """Yield `(block number, tokens)` for a stretch of the stream."""
        number = bisect.bisect_right(self._starts, start) - 1
        while start < stop:
            origin = self._starts[number] - self._skips[number]
            tokens = fetch(self._blocks[number].tokens, start - origin, stop - origin)
            yield number, tokens
            start, number = start + len(tokens), number + 1

    def passages(self) -> Iterator[tuple[int, int]]:
        """Cut the stream into stretches of whole sentences, each about a block long."""
        start = 0
        for number, tokens in self.tokens(0, self.length):
            if not tokens.all():
                stop = self._starts[number + 1] - int(np.argmin(tokens[::-1]))
                yield start, stop
                start = stop

    def _lines(self) -> Iterator[NDArray[np.uint8]]:
        """Yield the text of a corpus of strings: a sentence a line, with spaces between words."""
        for number, tokens in self.tokens(0, self.length):
            ends_next = number + 1 == self.n_blocks or self._blocks[number + 1].starts_with_end
            yield text_of_block(tokens, self.dictionary(number), ends_next)

    def __iter__(self) -> Iterator[list[Key]]:
        started: list[Key] = []
        for number, tokens in self.tokens(0, self.length):
            first, *rest = words_of_block(tokens, self.dictionary(number))
            started += first
            if rest:
                yield started
                started = rest.pop()
                yield from rest

    def __len__(self) -> int:
        return self.n_sentences

    def __repr__(self) -> str:
        return f"Corpus<{self.n_sentences:,} sentences, {self.n_words:,} words>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Corpus does not pickle; make it in each process, with one cache_dir")


def as_corpus(source: PathLike | Sentences, workers: int | None) -> Corpus:
    """Read what a model is given. There a list of strings is a mistake, not a list of paths."""
    if isinstance(source, Corpus):
        return source
    if isinstance(source, list | tuple) and not (source and isinstance(source[0], os.PathLike)):
        source = iter(source)
    return Corpus(source, workers=workers)
