"""Trains the network on minibatches, with a sampled softmax (Jean et al., 2015).

All rows of a batch share its candidates: its targets, and some drawn words. A candidate's score is
lowered by the log of its chance to be one, so that the sum of their exponentials is unbiased.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats
from fastml._runtime.threads import run_tasks, spans
from fastml.lm import _network
from fastml.lm.lexicon import BOS
from fastml.lm.network import Ids, Network

# The sizes of tasks, which no thread count changes. Larger ones multiply faster.
SHARD, SLICE = 128, 128
MEMORY = 0.999  # of the mean of a gradient's squares, for each step
DRAW_POWER = 0.5  # a word's chance to be drawn goes with this power of its count
RATE_SHARES = {"vectors": 1, "hidden": 0.3, "hidden_biases": 1, "output": 1, "output_biases": 1}
DECAYED = ("vectors", "hidden", "output")
WARM_UP = 0.03  # the share of the steps over which the rate rises


def rate_share(step: int, n_steps: int) -> float:
    """Return a step's share of the learning rate."""
    done = (step + 0.5) / n_steps
    return min(done / WARM_UP, 1 - done)


class Batch(NamedTuple):
    """`targets` are places among the candidates, and `word_places` among the context `words`."""

    contexts: Ids
    words: Ids
    word_places: Ids
    candidates: Ids
    log_chances: Floats
    targets: Ids
    seeds: list[int]


class Sampler:
    """Draws a batch's candidates. With `n_samples` None, or most of the words, they are all."""

    def __init__(self, counts: NDArray[np.int64], n_samples: int | None, batch_size: int) -> None:
        weights = (counts + 1.0) ** DRAW_POWER
        is_all = n_samples is None or n_samples >= len(counts) / 2
        drawn = np.minimum(1, weights * (np.inf if is_all else n_samples or 0) / weights.sum())
        drawn[BOS] = 0
        self._ends = np.cumsum(drawn)
        missed = (1 - drawn) * (1 - counts / counts.sum()) ** batch_size
        self._log_chances = np.log(np.maximum(1 - missed, 1e-30)).astype(np.float32)

    def batch(self, contexts: Ids, targets: Ids, random: np.random.Generator) -> Batch:
        """Prepare one step."""
        # Points one apart hit each word with its chance, and none twice.
        drawn = self._ends.searchsorted(np.arange(random.random(), self._ends[-1]), "right")
        candidates, places = np.unique(np.append(targets, drawn), return_inverse=True)
        words, word_places = np.unique(contexts.reshape(-1), return_inverse=True)
        seeds = random.integers(2**32, size=2 * -(-len(targets) // SHARD)).tolist()
        own = candidates.astype(np.int32), self._log_chances[candidates]
        return Batch(
            contexts,
            words,
            word_places.astype(np.int32),
            *own,
            places[: len(targets)].astype(np.int32),
            seeds,
        )


# Takes a table's name in `Network`, some of its rows, and their gradients.
Apply = Callable[[str, Ids, Floats], None]


class Gradients:
    """Room for a batch's way forwards and back."""

    def __init__(self, network: Network, size: int, drop: float, n_threads: int) -> None:
        self._network, self._drop, self._n_threads = network, drop, n_threads
        n_hidden, n_inputs = network.hidden.shape
        self._inputs, self._input_slopes = np.empty((2, size, n_inputs), np.float32)
        self._hidden, self._hidden_slopes = np.empty((2, size, n_hidden), np.float32)
        self._ones, self._scores = np.ones(size, np.float32), np.empty(0, np.float32)

    @np.errstate(all="ignore")  # the loss shows a divergence
    def _through(
        self, batch: Batch, output: Floats, biases: Floats, scores: Floats, rows: slice
    ) -> float:
        """Take some rows forwards and back, and return their loss."""
        network, drop = self._network, self._drop
        seeds = batch.seeds[2 * (rows.start // SHARD) :]
        inputs = network.inputs_of(batch.contexts[rows], self._inputs[rows])
        _network.drop_out(inputs, drop, seeds[0])
        hidden = network.activations(inputs, self._hidden[rows])
        _network.drop_out(hidden, drop, seeds[1])
        np.matmul(hidden, output.T, out=scores[rows])
        loss = _network.softmax_slopes(scores[rows], biases, batch.targets[rows], batch.log_chances)
        slopes = np.matmul(scores[rows], output, out=self._hidden_slopes[rows])
        _network.drop_out(slopes, drop, seeds[1])
        _network.through_tanh(slopes, hidden, drop)
        np.matmul(slopes, network.hidden, out=self._input_slopes[rows])
        _network.drop_out(self._input_slopes[rows], drop, seeds[0])
        return loss

    def run(self, batch: Batch, apply: Apply, meanwhile: Callable[[], object]) -> float:
        """Hand the gradients of the batch's total loss to `apply`, and return that loss."""
        network, n, n_candidates = self._network, len(batch.targets), len(batch.candidates)
        if len(self._scores) < n * n_candidates:
            self._scores = np.empty(n * n_candidates * 5 // 4, np.float32)
        scores = self._scores[: n * n_candidates].reshape(n, n_candidates)
        output = network.output.take(batch.candidates, axis=0)
        biases = network.output_biases[batch.candidates, 0] - batch.log_chances
        through = partial(self._through, batch, output, biases, scores)
        losses = run_tasks(through, spans(n, SHARD), self._n_threads)

        @np.errstate(all="ignore")
        def layer(name: str, rows: Ids, slopes: Floats, inputs: Floats) -> None:
            apply(name, rows, slopes.T @ inputs[:n])
            apply(f"{name}_biases", rows, (self._ones[:n] @ slopes)[:, np.newaxis])

        def vectors(part: slice) -> None:
            sums = np.empty((part.stop - part.start, network.vectors.shape[1]), np.float32)
            slopes = self._input_slopes[:n].reshape(-1, sums.shape[1])
            _network.sum_rows(slopes, batch.word_places, part.start, sums)
            apply("vectors", batch.words[part], sums)

        units = np.arange(len(network.hidden), dtype=np.int32)
        tasks: list[Callable[[], object]] = [
            *(
                partial(layer, "hidden", units[part], self._hidden_slopes[:n, part], self._inputs)
                for part in spans(len(units), SLICE)
            ),
            meanwhile,
            *(
                partial(layer, "output", batch.candidates[part], scores[:, part], self._hidden)
                for part in spans(n_candidates, 2 * SLICE)
            ),
            *(partial(vectors, part) for part in spans(len(batch.words), 4 * SLICE)),
        ]
        run_tasks(lambda task: task(), tasks, self._n_threads)
        return sum(losses)


class Optimizer:
    """RMSprop with one mean of squares for each row, and weight decay."""

    def __init__(self, network: Network, decay: float) -> None:
        self._decay, self._number, self._rate = decay, 0, 0.0
        self._tables = {
            name: (rows, np.zeros(len(rows), np.float32), np.zeros(len(rows), np.int32))
            for name, rows in network._asdict().items()
        }

    def begin_step(self, rate: float) -> None:
        """Set the rate of the calls that follow."""
        self._number, self._rate = self._number + 1, rate

    def apply(self, name: str, rows: Ids, gradients: Floats) -> None:
        """Move some rows of a table."""
        rate = self._rate * RATE_SHARES[name]
        step = self._number, rate, self._decay * (name in DECAYED), MEMORY
        _network.step_rows(*self._tables[name], rows, gradients, step)
