"""A language model's words, and text as streams of their ids."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import is_mapped
from fastml._runtime.model_file import State
from fastml.lm._lexicon import Encoder
from fastml.text._table import WordTable, pack_keys
from fastml.text.corpus import Corpus, Key, files_of
from fastml.text.encoded import EncodedCorpus
from fastml.text.files import LINES, UTF_8, Encoding, decode, find_files, read_pieces
from fastml.text.tokenizers import Tokenizer, make_tokenizer
from fastml.text.vocabulary import count_words

# Sentences one after another, each after a head: see _lexicon.pxd.
Stream = NDArray[np.int32]
Sentence = str | bytes | Iterable[Key]

MARKERS = ("<unk>", "<s>", "</s>")
UNK, BOS, EOS = range(3)
MARKER = re.compile(f"({'|'.join(MARKERS)})")
HEAD = -1
STREAM_CELLS = 1 << 16
PIECE_BYTES = 1 << 19
ADVICE = (
    "Give lists of words, or a Corpus with the model's segmenter (-tokenizer on the command line)"
)
GOLDEN = 0x9E3779B9  # 2^32 over the golden ratio


def spread(n: int) -> NDArray[np.intp]:
    """Return an order of `n` ranks in which those below any bound lie evenly apart.

    With ids in that order, the words after a context are spread evenly, which sorting and searching
    them rely on.
    """
    return np.argsort(np.arange(n, dtype=np.uint32) * np.uint32(GOLDEN))


def _names_a_file(item: object) -> bool:
    return isinstance(item, str) and ("." in item or os.sep in item) and os.path.isfile(item)


def _lines(path: str, encoding: Encoding) -> Iterator[tuple[bytes, int]]:
    """Yield pieces of whole lines, and the number of lines before each."""
    pieces, n_lines = read_pieces(path, LINES, encoding, PIECE_BYTES), 0
    piece = next(pieces)
    for following in pieces:
        yield piece, n_lines
        piece, n_lines = following, n_lines + piece.count(b"\n")
    # A line feed has been put after the file's end.
    yield piece[:-1] if piece[-2:-1] in (b"", b"\n") else piece, n_lines


class Lexicon:
    """A word's id is its place in `keys`, which start with the markers.

    `tokenizer` names the way in which the training text was split, for strings and files.
    """

    def __init__(self, keys: list[Key], tokenizer: str | None = None) -> None:
        self.tokenizer, self.table = tokenizer, WordTable(keys)

    @classmethod
    def of(cls, corpus: Corpus, min_count: int, n_threads: int) -> tuple[Self, NDArray[np.int64]]:
        """Return the words that occur `min_count` times, and each one's count as a target."""
        if not corpus.n_words:
            raise ValueError(f"{corpus.name} is empty: it has no words")
        found = count_words(corpus, min_count, n_threads)
        is_word = np.fromiter((key not in MARKERS for key in found.keys), bool, len(found.keys))
        markers = dict(zip(*found.take(np.flatnonzero(~is_word)), strict=True))
        places = np.flatnonzero(is_word)
        places = places[np.argsort(-found.counts[places], kind="stable")]
        keys, counts = found.take(places[spread(len(places))])
        n_unknown = corpus.n_words - counts.sum() - markers.get("<s>", 0) - markers.get("</s>", 0)
        named = corpus.tokenizer if isinstance(corpus.tokenizer, str) else None
        return cls([*MARKERS, *keys], named), np.append([n_unknown, 0, corpus.n_sentences], counts)

    def __len__(self) -> int:
        return self.table.size

    @cached_property
    def keys(self) -> list[Key]:
        """Each id's word. Scoring needs only the table."""
        return self.table.keys()

    @cached_property
    def ids(self) -> dict[Key, int]:
        """Each word's id."""
        return {key: i for i, key in enumerate(self.keys)}

    @cached_property
    def _splitter(self) -> Tokenizer:
        return make_tokenizer(self.tokenizer)

    def words_of(self, sentence: Sentence) -> Sentence:
        """Return a sentence as whitespace or a list separates its words."""
        if self.tokenizer and isinstance(sentence, str | bytes):
            parts = MARKER.split(sentence if isinstance(sentence, str) else sentence.decode())
            parts[::2] = (
                bytes(self._splitter.spaced(f"{own} ".encode())).decode() for own in parts[::2]
            )
            return " ".join(parts)
        return sentence

    def _require_segmented(self, name: str, text: Sentence) -> None:
        if isinstance(text, str | bytes):
            words = (text if isinstance(text, str) else text.decode()).split()
            # A known word counts as short, whatever it looks like.
            sample = (("." * len(word) if word in self.ids else word, 1) for word in words[:5000])
            from fastml.text.segmentation import require_segmented

            require_segmented(name, sample, False, ADVICE)

    def encode(self, sentence: Sentence, bos: bool = True, eos: bool = True) -> Stream:
        """Return the stream of one sentence."""
        encoder = Encoder(self.table, bos, eos)
        encoder.add(sentence := self.words_of(sentence))
        if encoder.may_be_unsegmented:
            self._require_segmented("the sentence", sentence)
        return encoder.take()

    def _of_lines(self, path: str, piece: bytes, n_before: int, bos: bool, eos: bool) -> Stream:
        if not piece.isascii() or 0 in piece:
            decode(piece, path, n_before)
        encoder = Encoder(self.table, bos, eos)
        if piece:
            encoder.add_lines(text := self._splitter.spaced(piece))
            if encoder.may_be_unsegmented:
                self._require_segmented(path, bytes(text))
        return encoder.take()

    def _of_sentences(
        self, sentences: Iterable[Sentence], bos: bool, eos: bool
    ) -> Iterator[Stream]:
        encoder = Encoder(self.table, bos, eos)
        for number, sentence in enumerate(sentences):
            try:
                size = encoder.add(sentence := self.words_of(sentence))
            except (TypeError, ValueError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"sentence {number}: {error}") from None
            if encoder.may_be_unsegmented:
                self._require_segmented(f"sentence {number}", sentence)
            if size >= STREAM_CELLS:
                yield encoder.take()
        yield encoder.take()

    def streams(
        self,
        source: Any,
        n_threads: int,
        bos: bool = True,
        eos: bool = True,
        encoding: Encoding = UTF_8,
    ) -> Iterator[Callable[[], Stream]]:
        """Yield calls that any thread may make, each for the stream of some whole sentences."""
        if isinstance(source, Corpus):
            encoded = EncodedCorpus(source, self.keys, self.table, n_threads)

            def read(start: int, stop: int) -> Stream:
                encoder = Encoder(self.table, bos, eos)
                encoder.add_rows(encoded.read(start, stop))
                return encoder.take()

            yield from (partial(read, *passage) for passage in source.passages())
            return
        is_paths = (
            isinstance(source, list | tuple) and source and isinstance(source[0], os.PathLike)
        )
        try:
            paths = find_files(source) if is_paths else files_of(source)
        except OSError as error:
            error.strerror = f"{error.strerror} (a string is a path; put a sentence in a list)"
            raise
        if paths is None:
            if isinstance(source, list | tuple) and source and all(map(_names_a_file, source)):
                raise ValueError(
                    f"{source[0]!r} is a file, and a list of strings is sentences; give a glob, "
                    "or a list of Path objects"
                )
            yield from (stream.view for stream in self._of_sentences(source, bos, eos))
        for path in paths or ():
            for piece, n_before in _lines(path, encoding):
                yield partial(self._of_lines, path, piece, n_before, bos, eos)

    def state(self) -> State:
        """Return what `restored` reads."""
        text, ends = pack_keys(self.keys)
        return State({"tokenizer": self.tokenizer}, {"key_text": text, "key_ends": ends})

    @classmethod
    def restored(cls, state: State) -> Self:
        """Return the words of a model's state."""
        text, ends = (
            state.array("key_text", np.uint8, None),
            state.array("key_ends", np.int64, None),
        )
        lexicon = cls([], state.parameters["tokenizer"])
        lexicon.table.add_packed(text, ends)
        markers = lexicon.table.keys(3) if is_mapped(text) else lexicon.keys[:3]
        if tuple(markers) != MARKERS or lexicon.tokenizer not in (None, "words", "chars"):
            raise ValueError("its vocabulary is damaged")
        return lexicon


def require_plain_sentences(stream: Stream, keys: Sequence[Key], name: str) -> None:
    """Raise if training text has <s> or </s> inside a sentence."""
    is_inside = (stream[:-1] == BOS) | ((stream[:-1] == EOS) & (stream[1:] >= 0))
    if is_inside.any():
        place = int(is_inside.argmax())
        near = " ".join(
            str(keys[cell]) for cell in stream[max(0, place - 4) : place + 4] if cell >= 0
        )
        raise ValueError(
            f"{name} has {keys[stream[place]]} inside a sentence, in {near!r}; "
            "put each sentence on a line of its own"
        )
