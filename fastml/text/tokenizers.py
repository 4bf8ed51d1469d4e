"""The ways to turn a piece of text into blocks of words."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.model_file import digest_of
from fastml.text._blocks import blocks_of_sentences
from fastml.text._normalize import lower_words, space_characters, word_characters
from fastml.text._split import blocks_of_text
from fastml.text.blocks import NewBlock
from fastml.text.files import (
    CHARACTERS,
    LINES,
    WORDS,
    Encoding,
    decode,
    read_pieces,
    split_lines,
)

Segmenter = Callable[[str], Iterable[str | int]]

PROBE_BYTES = 4096
# How far to look into a function. A larger collection, such as a dictionary, is known by its size.
DESCRIBED_DEPTH, DESCRIBED_ITEMS = 4, 5000


class Tokenizer:
    """Splits at whitespace."""

    cut = WORDS
    piece_bytes: int | None = None
    holds_gil = False

    def spaced(self, text: bytes) -> bytes | NDArray[np.uint8]:
        """Return a piece with whitespace between its words, and its line ends as they were."""
        return text

    def split(self, text: bytes) -> tuple[list[NewBlock], int]:
        """Return a piece's blocks and its number of line ends."""
        return blocks_of_text(self.spaced(text))

    def identity(self, path: str, encoding: Encoding) -> str:
        """Return what tells this tokenizer's work on a file from another's."""
        return type(self).__name__


class Words(Tokenizer):
    """Lower-cases, and splits at everything but letters, digits, marks and the underscore."""

    def __init__(self) -> None:
        self._table = word_characters()

    def spaced(self, text: bytes) -> NDArray[np.uint8]:
        return lower_words(text, self._table)


class Characters(Tokenizer):
    """Makes each character a word."""

    cut = CHARACTERS

    def spaced(self, text: bytes) -> NDArray[np.uint8]:
        return space_characters(text)


class Called(Tokenizer):
    """Calls a function on each line that is not blank, and drops tokens that are."""

    cut = LINES
    piece_bytes = 512 << 10  # about a second of a segmenter in pure Python
    holds_gil = True

    def __init__(self, function: Segmenter) -> None:
        self._function = function

    def _tokens(self, line: str) -> list[str | int]:
        tokens = self._function(line)
        if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
            raise TypeError(f"the tokenizer must return a list of words, not {tokens!r:.60}")
        return [token for token in tokens if not isinstance(token, str) or token.strip()]

    def split(self, text: bytes) -> tuple[list[NewBlock], int]:
        lines = split_lines(decode(text, "", 0))
        n_done = 0

        def sentences() -> Iterator[list[str | int]]:
            nonlocal n_done
            for line in lines:
                if line.strip():
                    yield self._tokens(line)
                n_done += 1

        try:
            return list(blocks_of_sentences(sentences())), len(lines) - 1
        except Exception as error:
            vars(error)["lines_before"] = n_done
            raise

    def identity(self, path: str, encoding: Encoding) -> str:
        """Hash the function's work on the file's start, and what can be seen of the function.

        The call also loads whatever the function loads lazily, which forked processes then share.
        """
        tokens: list[object] = []
        pieces = read_pieces(path, CHARACTERS, encoding, PROBE_BYTES)
        # A fault in the text or the function is reported later, with its line.
        with suppress(Exception), closing(pieces):
            lines = split_lines(next(pieces).decode())
            tokens += [self._tokens(line) for line in lines[:-1] or lines if line.strip()]
        return digest_of([tokens, _describe(self._function)], 64)


def _describe(value: Any, depth: int = DESCRIBED_DEPTH) -> object:
    """Return a value's code, settings and sizes, as they would be in any process."""
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    name = getattr(value, "__qualname__", None) or type(value).__qualname__
    if not depth or isinstance(value, type | ModuleType):
        return name, getattr(value, "__name__", None)
    parts: Iterable[object]
    if isinstance(value, list | tuple | set | frozenset | dict):
        if len(value) > DESCRIBED_ITEMS:
            return len(value)
        items = value.items() if isinstance(value, dict) else value
        texts = [repr(_describe(item, depth - 1)) for item in items]
        return texts if isinstance(value, list | tuple) else sorted(texts)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_describe(c, depth) for c in value.co_consts]
    if isinstance(value, FunctionType):
        names = value.__code__.co_names
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__]
        parts += [cell.cell_contents for cell in value.__closure__ or ()]
        parts += [value.__globals__[used] for used in names if used in value.__globals__]
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif hasattr(value, "__self__"):
        parts = getattr(value, "__func__", None), value.__self__
    else:
        parts = getattr(value, "__dict__", {}).values()
    return name, [_describe(part, depth - 1) for part in parts]


def make_tokenizer(choice: str | Segmenter | None) -> Tokenizer:
    """Return the tokenizer that `Corpus`'s parameter stands for."""
    if callable(choice):
        return Called(choice)
    if choice not in (None, "words", "chars"):
        raise ValueError(f"tokenizer must be None, 'words', 'chars' or a function, not {choice!r}")
    return {None: Tokenizer, "words": Words, "chars": Characters}[choice]()
