"""Runs epochs: cuts the corpus into chunks, and hands them to threads."""

import operator
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats
from fastml._runtime.progress import Progress
from fastml._runtime.threads import count_threads, run_in_order
from fastml.text.encoded import SENTENCE_END, EncodedCorpus
from fastml.word2vec._private import ThreadView
from fastml.word2vec.sampling import Sampling
from fastml.word2vec.settings import Settings

# Many chunks balance the threads; long ones spend less time in Python.
CHUNKS_PER_EPOCH = 512
MIN_CHUNK, MAX_CHUNK = 2048, 65536
# An epoch moves through this many parts of the corpus side by side, so that the model does not end
# up fitted to whatever comes last. More of them would read a spilled corpus less in order.
STRIPES = 8
# A sound model seldom gives the truth odds of e^-30. One that does so this often has diverged.
HOPELESS_SHARE, MIN_HOPELESS = 0.1, 50


class Totals(NamedTuple):
    """What some training amounted to."""

    loss: float = 0.0
    n_predictions: int = 0
    n_words: int = 0
    n_hopeless: int = 0

    @property
    def mean_loss(self) -> float:
        """The loss of one prediction."""
        return self.loss / max(1, self.n_predictions)


class Position(NamedTuple):
    """How far one `train` call has come."""

    epoch: int = 0
    chunk: int = 0  # those before it in this epoch are done, and none after it is begun
    totals: Totals = Totals()  # of this epoch
    n_trained: int = 0  # in the epochs before


class Training:
    """One `train` call, on a `share` of the chunks."""

    n_shards = None

    def __init__(
        self,
        text: EncodedCorpus,
        sampling: Sampling,
        settings: Settings,
        share: slice = slice(None),
    ) -> None:
        self.text, self._sampling, self.settings = text, sampling, settings
        self._chunk = min(max(text.length // CHUNKS_PER_EPOCH, MIN_CHUNK), MAX_CHUNK)
        # Known words to read on each side of a chunk, so that the windows at its edges are whole.
        self._margin = int(8 * (settings.window + 4) / max(sampling.survival_rate, 1e-3))
        starts = np.arange(0, text.length, self._chunk)[share]
        place_in_stripe = np.arange(len(starts)) % max(1, -(-len(starts) // STRIPES))
        self.starts = starts[np.argsort(place_in_stripe, kind="stable")]
        self._stops = np.minimum(self.starts + self._chunk, text.length)
        self._tokens_before = np.append(0, np.cumsum(self._stops - self.starts))
        self.rates = settings.alpha, settings.min_alpha
        self.progress = Progress("training", settings.epochs * text.length, "tokens")

    def _is_enough(self, margin: NDArray[np.int32]) -> bool:
        return SENTENCE_END in margin or int(np.count_nonzero(margin >= 0)) >= self._margin

    def _read(self, start: int, stop: int) -> tuple[NDArray[np.int32], int]:
        """Return a chunk with its margins, and the length of the first margin."""
        width = 256
        while True:
            low, high = max(0, start - width), min(self.text.length, stop + width)
            tokens = self.text.read(low, high)
            before, inside, after = start - low, tokens[start - low : stop - low], stop - low - 1
            is_whole = low == 0 or self._is_enough(tokens[:before])
            if (is_whole and self._is_enough(tokens[after:])) or inside.max() < 0:
                return tokens, before
            width *= 4

    def checksums(self, n_threads: int) -> list[int]:
        """Return checksums of the text."""
        return self.text.checksums(n_threads)

    def skip_to(self, position: Position) -> None:
        """Count the work before a resumed position as done."""
        self.progress.skip(position.epoch * self.text.length + self._tokens_before[position.chunk])

    def advance(
        self,
        matrices: list[Floats],
        frozen: NDArray[np.uint8] | None,
        position: Position,
        epochs_before: int,
        should_pause: Callable[[], bool],
        stop: int | None = None,
    ) -> Position:
        """Train the padded input, word and node matrices to the epoch's end, a pause or `stop`.

        `epochs_before` counts over the model's life.
        """
        self._sampling.check_shapes(matrices)
        settings, length, epoch = self.settings, int(self._tokens_before[-1]), position.epoch
        done = (epoch + self._tokens_before / length) / settings.epochs
        rates = self.rates[0] + (min(self.rates) - self.rates[0]) * done
        n_threads = min(count_threads(settings.workers), len(self.starts))
        n_private = self._sampling.private_rows(settings.epochs * length, n_threads)
        views: dict[int, ThreadView] = {}

        def chunks() -> Iterator[int]:
            for i in range(first, stop or len(self.starts)):
                if i > first and should_pause():
                    return
                yield i

        def train(i: int) -> Totals:
            thread = threading.get_ident()
            if thread not in views:
                views[thread] = ThreadView(matrices, n_private, n_threads, frozen)
            size = int(self._stops[i] - self.starts[i])
            tokens, margin = self._read(int(self.starts[i]), int(self._stops[i]))
            stream = epochs_before << 32 | i
            totals = Totals(
                *self._sampling.kernel.train(
                    views[thread], tokens, margin, margin + size, rates[i], rates[i + 1], stream
                )
            )
            if totals.n_hopeless > max(MIN_HOPELESS, HOPELESS_SHARE * totals.n_predictions):
                raise FloatingPointError(
                    f"training diverged in epoch {epoch + 1}, and the vectors are of no use; "
                    f"start again with alpha well below {settings.alpha:g}"
                )
            self.progress.advance(size, f"epoch {epoch + 1}, loss {totals.mean_loss:.3f}")
            return totals

        def count(part: Totals) -> None:
            nonlocal position
            totals = Totals(*map(operator.add, position.totals, part))
            position = position._replace(chunk=position.chunk + 1, totals=totals)

        first = position.chunk
        try:
            run_in_order(train, chunks(), count, n_threads)
        finally:
            for view in views.values():
                view.merge_all()
        return position
