"""Shares the pieces of many files among threads, and puts each file's blocks back in order."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing

from fastml._runtime.progress import Progress
from fastml._runtime.threads import InOrder, poll, run_tasks
from fastml.text.blocks import Block, Keep, NewBlock
from fastml.text.files import decode
from fastml.text.tokenizers import Tokenizer

Split = Callable[[bytes], tuple[list[NewBlock], int]]
# A piece's blocks and line ends, or the piece and why it failed, or None for the file's end.
Outcome = tuple[list[NewBlock], int] | tuple[bytes, Exception] | None


class Stream:
    """One file. Its pieces are read in turn and split side by side; `shelf` gets the blocks."""

    def __init__(
        self, name: str, pieces: Generator[bytes, None, None], shelf: AbstractContextManager[Keep]
    ) -> None:
        self.blocks: list[Block] = []
        self.readers: list[None] = []  # one for each thread that is reading, or waiting to
        self.is_read = False
        self.resources = ExitStack()
        self._name, self._pieces, self._shelf = name, pieces, shelf
        self._n_pieces = self._n_lines = 0
        self._lock = threading.Lock()
        self._outcomes: InOrder[Outcome] = InOrder(self._accept)

    def open(self) -> None:
        """Start the shelf. Whoever calls this must see `resources` closed on failure."""
        self._keep = self.resources.enter_context(self._shelf)
        self.resources.enter_context(closing(self._pieces))

    def advance(self, split: Split) -> int:
        """Read and split one piece, and return its bytes."""
        with self._lock:
            poll()
            if self.is_read:
                return 0
            try:
                text, index = next(self._pieces, None), self._n_pieces
                self._n_pieces, self.is_read = index + 1, text is None
            except BaseException:
                self.is_read = True  # or the next thread would take the failure for the file's end
                raise
            self.readers.pop()
        outcome: Outcome = None
        if text is not None:
            try:
                outcome = split(text)
            except Exception as error:
                outcome = text, error  # its line is known once the earlier pieces are done
        self._outcomes.put(index, outcome)
        return len(text or b"")

    def finish(self) -> None:
        """Break the cycle that would keep the blocks alive until a garbage collection."""
        del self._outcomes

    def _accept(self, outcome: Outcome) -> None:
        match outcome:
            case None:
                self.resources.close()
            case bytes() as text, Exception() as error:
                decode(text, self._name, self._n_lines)
                line = self._n_lines + vars(error).pop("lines_before", 0) + 1
                error.add_note(f"while splitting {self._name}, line {line}")
                raise error
            case list() as blocks, int() as n_lines:
                self.blocks += map(self._keep, blocks)
                self._n_lines += n_lines


def split_streams(streams: Sequence[Stream], tokenizer: Tokenizer, n_threads: int) -> None:
    """Fill each stream's `blocks`."""

    def turns() -> Iterator[Stream]:
        """Start another file rather than wait for one, so that archives unpack side by side."""
        waiting, started = list(reversed(streams)), list[Stream]()
        while (started := [stream for stream in started if not stream.is_read]) or waiting:
            if waiting and all(stream.readers for stream in started):
                started.append(waiting.pop())
                resources.push(started[-1].resources)
                started[-1].open()
            stream = min(started, key=lambda stream: len(stream.readers))
            stream.readers.append(None)
            yield stream

    from fastml._runtime.processes import in_processes

    with (
        in_processes(tokenizer.split, n_threads if tokenizer.holds_gil and streams else 1) as split,
        Progress("reading", None, "bytes") as progress,
        ExitStack() as resources,
    ):
        run_tasks(lambda stream: progress.advance(stream.advance(split)), turns(), n_threads)
    for stream in streams:
        stream.finish()
