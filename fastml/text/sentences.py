"""gensim's file readers. Training reads their files directly; iterating them yields word lists."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from fastml._runtime.checks import check_int
from fastml._runtime.files import PathLike, local
from fastml.text.files import decode, lines_of


class LineSentence:
    """The sentences of a UTF-8 file, one a line, with whitespace between words.

    Parameters
    ----------
    source : path or open file
    max_sentence_length : int, optional
        Cut longer lines into sentences of this many words. No word is dropped.
    limit : int, optional
        Read only this many lines.
    """

    def __init__(
        self,
        source: PathLike | IO[Any],
        max_sentence_length: int | None = None,
        limit: int | None = None,
    ) -> None:
        if max_sentence_length is not None:
            max_sentence_length = check_int("max_sentence_length", max_sentence_length, 1)
        self.source = source
        self.max_sentence_length = max_sentence_length
        self.limit = None if limit is None else check_int("limit", limit, 0)

    def _paths(self) -> list[PathLike] | None:
        return [self.source] if isinstance(self.source, str | os.PathLike) else None

    def whole_files(self) -> list[PathLike] | None:
        """Return the files to read, if the sentences are simply all of their lines."""
        return self._paths() if self.max_sentence_length is None and self.limit is None else None

    def __iter__(self) -> Iterator[list[str]]:
        paths = self._paths()
        for lines in [self._open_lines()] if paths is None else map(lines_of, paths):
            for line in itertools.islice(lines, self.limit):
                words = line.split()
                length = self.max_sentence_length or max(len(words), 1)
                for start in range(0, len(words), length):
                    yield words[start : start + length]

    def _open_lines(self) -> Iterable[str]:
        file: Any = self.source
        if file.seekable():
            file.seek(0)
        for number, line in enumerate(file):
            if isinstance(line, bytes):
                line = decode(line, str(getattr(file, "name", "the file")), number)
            yield line if number else line.removeprefix("\ufeff")


class PathLineSentences(LineSentence):
    """As `LineSentence`, for one file or for every file in a folder, in order of name."""

    def _paths(self) -> list[PathLike] | None:
        if isinstance(self.source, str | os.PathLike) and os.path.isdir(local(self.source)):
            paths = sorted(Path(local(self.source)).iterdir())
            if not any(path.is_file() for path in paths):
                raise ValueError(f"the folder {os.fspath(self.source)} holds no file")
            return [path for path in paths if path.is_file()]
        return super()._paths()


class Text8Corpus(LineSentence):
    """As `LineSentence`, for a file such as text8 that is one long line."""

    def __init__(self, fname: PathLike, max_sentence_length: int | None = None) -> None:
        super().__init__(fname, max_sentence_length)

    def __iter__(self) -> Iterator[list[str]]:
        # A list of every word in the file would be of no use to code that iterates.
        return iter(LineSentence(self.source, self.max_sentence_length or 10_000))
