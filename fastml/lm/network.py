"""The feed-forward network: word vectors, a tanh layer and a softmax."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, Floats
from fastml._runtime.blas import one_blas_thread
from fastml._runtime.threads import poll, run_tasks, spans
from fastml.lm._network import activate, add_exponentials, gather_rows
from fastml.lm.lexicon import BOS

Ids = NDArray[np.int32]

NEVER = -1e30  # the bias of <s>
START = 0.1  # the deviation of the first word vectors
# Scores are made for so many contexts and words at a time, and stay in the cache until summed.
BLOCK_CONTEXTS, BLOCK_WORDS = 256, 512


class Network(NamedTuple):
    """p = softmax(output @ tanh(hidden @ x + hidden_biases) + output_biases).

    x is the context's vectors, one after another. Biases are one column wide.
    """

    vectors: Floats
    hidden: Floats
    hidden_biases: Floats
    output: Floats
    output_biases: Floats

    @classmethod
    def started(
        cls,
        counts: NDArray[np.int64],
        width: int,
        dim: int,
        n_hidden: int,
        random: np.random.Generator,
    ) -> "Network":
        """Return small random weights, with biases that give each word its frequency."""

        def noise(rows: int, columns: int, deviation: float) -> Floats:
            return (random.random((rows, columns), np.float32) - 0.5) * (deviation * math.sqrt(12))

        biases = np.log((counts + 0.5) / counts.sum()).astype(np.float32)[:, np.newaxis]
        biases[BOS] = NEVER
        hidden = noise(n_hidden, width * dim, 1 / math.sqrt(width * dim)), noise(n_hidden, 1, 0)
        return cls(
            noise(len(counts), dim, START), *hidden, noise(len(counts), n_hidden, 0.01), biases
        )

    def inputs_of(self, contexts: Ids, out: Floats | None = None) -> Floats:
        """Return x for each row of word ids."""
        out = np.empty((len(contexts), self.hidden.shape[1]), np.float32) if out is None else out
        gather_rows(self.vectors, contexts.reshape(-1), out)
        return out

    def activations(self, inputs: Floats, out: Floats | None = None) -> Floats:
        """Return the tanh layer's values."""
        values: Floats = np.matmul(inputs, self.hidden.T, out=out)
        activate(values, self.hidden_biases[:, 0])
        return values

    def distribution(self, context: Ids) -> Doubles:
        """Return each word's probability after one row of word ids."""
        scores = (
            self.output @ self.activations(self.inputs_of(context))[0] + self.output_biases[:, 0]
        )
        chances: Doubles = np.exp(scores - scores.max(), dtype=float)
        chances /= chances.sum()
        return chances

    def log_chances(self, contexts: Ids, targets: Ids, n_threads: int) -> Doubles:
        """Return the natural logarithm of each target's probability, over the whole vocabulary."""
        result = np.empty(len(targets))

        def score(part: slice) -> None:
            values, own = self.activations(self.inputs_of(contexts[part])), targets[part]
            logs = np.full(len(own), -np.inf)
            n_words = BLOCK_WORDS * BLOCK_CONTEXTS // len(own)
            for words in spans(len(self.output), n_words):
                poll()
                add_exponentials(values @ self.output[words].T, self.output_biases[words, 0], logs)
            wanted = np.einsum("ij,ij->i", values, self.output[own]) + self.output_biases[own, 0]
            result[part] = np.minimum(wanted - logs, 0)

        with one_blas_thread():
            run_tasks(score, spans(len(targets), BLOCK_CONTEXTS), n_threads)
        return result
