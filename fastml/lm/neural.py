"""The feed-forward neural language model."""

import logging
import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from fastml._runtime.arrays import Doubles, require_memory
from fastml._runtime.blas import one_blas_thread
from fastml._runtime.checks import check_float, check_int, check_positive, check_seed
from fastml._runtime.model_file import State
from fastml._runtime.progress import Progress
from fastml._runtime.threads import run_tasks, spans
from fastml.lm._network import contexts_of
from fastml.lm.base import LanguageModel, Scores
from fastml.lm.lexicon import BOS, UNK, Lexicon, Stream, require_plain_sentences
from fastml.lm.network import Network
from fastml.lm.training import Batch, Gradients, Optimizer, Sampler, rate_share
from fastml.text.corpus import as_corpus

if TYPE_CHECKING:
    from fastml.word2vec import KeyedVectors

MAX_ORDER, MAX_SIZE = 1000, 1 << 16
VECTOR_SIZE = 128
GIVEN_START = 0.3  # the deviation that given word vectors are scaled to
MIN_STEPS = 100  # in an epoch, which a small corpus gets through smaller batches
MAX_LOSS = 5  # times that of guessing: a batch with more has diverged

logger = logging.getLogger("fastml")


@dataclass(eq=False)
class NeuralLM(LanguageModel):
    """Predicts a word from the vectors of the `order` - 1 before it (Bengio et al., 2003).

    The vectors, side by side, go through a tanh layer to a softmax over the vocabulary. Scores are
    always exact. The same seed gives the same bits on any number of threads.

    Parameters
    ----------
    order : int
        From 2.
    vector_size : int, optional
        By default 128, or that of `init_vectors`.
    hidden_size, n_epochs : int
    batch_size : int
        A small corpus gets smaller batches, so that an epoch has 100 steps.
    learning_rate : float
        RMSprop's. It rises over the first 3% of the steps, and then falls to 0.
    dropout, weight_decay : float
        The share of the inputs and of the tanh layer that is dropped; and what a step takes off the
        weights, as a multiple of the rate.
    n_samples : int or None
        A step scores the batch's targets and about so many drawn words. None scores every word.
    min_count : int
        Rarer words are counted as <unk>.
    patience : int
        With validation text, stop after this many epochs without a better perplexity on it.
    init_vectors : KeyedVectors, optional
        The words that it has start from its vectors. It is not saved with the model.
    random_state : int or None
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    wv : KeyedVectors
        A copy of the word vectors, most frequent first.
    loss_history_, validation_history_ : lists
        Each epoch's perplexity: estimated on the training batches, and exact on the validation
        text.

    Examples
    --------
    >>> from fastml import NeuralLM
    >>> lm = NeuralLM(3).fit([["the", "cat", "sat"], ["a", "cat", "ran"]] * 50)
    >>> lm.next_words(["a", "cat"], k=1)[0][0]
    'ran'
    """

    order: int = 5
    vector_size: int | None = None
    hidden_size: int = 256
    _: KW_ONLY
    n_epochs: int = 3
    batch_size: int = 512
    learning_rate: float = 0.005
    dropout: float = 0.2
    weight_decay: float = 0.05
    n_samples: int | None = 400
    min_count: int = 1
    patience: int = 2
    init_vectors: "KeyedVectors | None" = None
    random_state: int | None = 0

    _fitted: ClassVar = ("_lexicon", "_network", "_counts", "loss_history_", "validation_history_")
    _tuning: ClassVar = ("n_jobs", "init_vectors")

    def _check(self) -> None:
        super()._check()
        self.order = check_int("order", self.order, 2, MAX_ORDER)
        for name in "hidden_size", "n_epochs", "batch_size", "patience":
            setattr(self, name, check_int(name, getattr(self, name), 1, MAX_SIZE))
        if self.vector_size is not None:
            self.vector_size = check_int("vector_size", self.vector_size, 1, MAX_SIZE)
        if self.n_samples is not None:
            self.n_samples = check_int("n_samples", self.n_samples, 1)
        self.min_count = check_int("min_count", self.min_count, 1)
        self.learning_rate = check_positive("learning_rate", self.learning_rate)
        self.dropout = check_float("dropout", self.dropout, 0, 0.95)
        self.weight_decay = check_float("weight_decay", self.weight_decay, 0)
        self.random_state = check_seed(self.random_state)
        if (given := self.init_vectors) is not None:
            if not hasattr(given, "key_to_index"):
                raise TypeError(
                    "init_vectors must be KeyedVectors, such as model.wv, not "
                    f"{type(given).__name__}"
                )
            if self.vector_size not in (None, given.vector_size):
                raise ValueError(
                    f"vector_size is {self.vector_size}, and init_vectors' is {given.vector_size}"
                )

    def fit(self, corpus: Any, validation: Any = None) -> Self:
        """Train on a path, a `Corpus` or an iterable of lists of words.

        With validation text, keep the epoch that is best on it.
        """
        return self._fit(corpus, validation)

    def _start(self, random: np.random.Generator) -> None:
        given = self.init_vectors
        dim = given.vector_size if given is not None else self.vector_size or VECTOR_SIZE
        n_values = (
            len(self._counts) * (dim + self.hidden_size) + dim * self.order * self.hidden_size
        )
        require_memory(12 * n_values, "the network", "raise min_count, or lower the sizes")
        self._network = Network.started(self._counts, self.order - 1, dim, self.hidden_size, random)
        if given is not None:
            rows = np.array([given.key_to_index.get(key, -1) for key in self._lexicon.keys])
            vectors = given.vectors[rows[rows >= 0]]
            if not (len(vectors) and np.isfinite(vectors).all()):
                raise ValueError("init_vectors has none of the corpus's words, or is not finite")
            scale = GIVEN_START / (vectors.std(dtype=float) or 1)
            self._network.vectors[rows >= 0] = vectors * scale

    def _learn(self, source: Any, validation: Any) -> None:
        n_threads, random = self._n_threads, np.random.default_rng(self.random_state)
        corpus = as_corpus(source, n_threads)
        require_memory(20 * corpus.length, "training on this corpus", "give a part of it")
        self._lexicon, self._counts = Lexicon.of(corpus, self.min_count, n_threads)
        stream = np.concatenate(
            run_tasks(lambda read: read(), self._lexicon.streams(corpus, n_threads), n_threads)
        )
        require_plain_sentences(stream, self._lexicon.keys, corpus.name)
        held_out = None
        if validation is not None:
            held_out = np.concatenate(
                [stream[:0], *(read() for read in self._filled_streams(validation))]
            )
            if not len(held_out):
                raise ValueError("the validation text is empty: it has no words")
            require_plain_sentences(held_out, self._lexicon.keys, "the validation text")
        self._start(random)
        self._train(stream, held_out, random)

    def _train(self, stream: Stream, held_out: Stream | None, random: np.random.Generator) -> None:
        places, network = np.flatnonzero(stream >= 0), self._network
        size = min(self.batch_size, max(1, len(places) // MIN_STEPS))
        parts = spans(len(places), size)
        sampler, optimizer = (
            Sampler(self._counts, self.n_samples, size),
            Optimizer(network, self.weight_decay),
        )
        gradients = Gradients(network, size, self.dropout, self._n_threads)
        limit, batches = MAX_LOSS * math.log(len(self._counts) + 10), list[Batch]()

        def prepare(number: int) -> None:
            if number < len(parts):
                own = places[parts[number]]
                batches.append(
                    sampler.batch(contexts_of(stream, own, self.order - 1), stream[own], random)
                )

        self.loss_history_: list[float] = []
        self.validation_history_: list[float] = []
        best = network
        with (
            one_blas_thread(),
            Progress("training", self.n_epochs * len(places), "words") as progress,
        ):
            for epoch in range(self.n_epochs):
                random.shuffle(places)
                prepare(0)
                total = 0.0
                for number, part in enumerate(parts):
                    share = rate_share(epoch * len(parts) + number, self.n_epochs * len(parts))
                    optimizer.begin_step(self.learning_rate * share)
                    total += (
                        loss := gradients.run(
                            batches.pop(), optimizer.apply, partial(prepare, number + 1)
                        )
                    )
                    if not total < limit * (part.stop + 100) or not math.isfinite(loss):
                        raise FloatingPointError(
                            f"the network diverged in epoch {epoch + 1}; lower learning_rate"
                        )
                    progress.advance(
                        part.stop - part.start,
                        f"perplexity {math.exp(min(total / part.stop, 99)):.4g}",
                    )
                self.loss_history_.append(math.exp(total / len(places)))
                if held_out is not None:
                    mean = self._scores(held_out, self._n_threads)[0].sum() / np.count_nonzero(
                        held_out >= 0
                    )
                    self.validation_history_.append(float(10**-mean))
                    logger.info("epoch %d: validation perplexity %.2f", epoch + 1, 10**-mean)
                    since_best = epoch - int(np.argmin(self.validation_history_))
                    best = best if since_best else Network(*map(np.copy, network))
                    if since_best == self.patience:
                        break
        self._network = best

    @property
    def _reach(self) -> int:
        return self.order

    @property
    def _scores_in_threads(self) -> bool:
        return True

    def _scores(self, stream: Stream, n_threads: int) -> Scores:
        scores, lengths = (
            np.zeros(len(stream)),
            np.where(stream < 0, 0, self.order).astype(np.uint16),
        )
        for part in spans(len(stream), 1 << 16):
            places = part.start + np.flatnonzero(stream[part] >= 0)
            contexts = contexts_of(stream, places, self.order - 1)
            scores[places] = self._network.log_chances(contexts, stream[places], n_threads)
        return np.where(stream == BOS, -np.inf, scores / math.log(10)), lengths

    def _distribution(self, stream: Stream) -> Doubles:
        context = contexts_of(
            np.append(stream, np.int32(UNK)), np.array([len(stream)]), self.order - 1
        )
        return self._network.distribution(context)

    @cached_property
    def wv(self) -> "KeyedVectors":
        from fastml.word2vec import KeyedVectors

        keys = self._words.keys
        rows = 3 + np.argsort(-self._counts[3:], kind="stable")
        wv = KeyedVectors(self._network.vectors.shape[1])
        wv._assign(
            [keys[row] for row in rows.tolist()], self._network.vectors[rows], self._counts[rows]
        )
        return wv

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"init_vectors": None}

    def _fitted_state(self) -> State:
        parameters, arrays = self._lexicon.state()
        histories = {name: np.array(getattr(self, name), float) for name in self._fitted[3:]}
        return State(
            parameters, arrays | self._network._asdict() | {"counts": self._counts} | histories
        )

    def _adopt(self, state: State) -> None:
        self._lexicon = Lexicon.restored(state)
        n_words, n_hidden = len(self._lexicon), self.hidden_size
        dim = state.array("vectors", np.float32, n_words, self.vector_size).shape[1]
        shapes = (
            (n_words, dim),
            (n_hidden, dim * (self.order - 1)),
            (n_hidden, 1),
            (n_words, n_hidden),
            (n_words, 1),
        )
        self._network = Network(
            *(
                state.array(name, np.float32, *shape)
                for name, shape in zip(Network._fields, shapes, strict=True)
            )
        )
        self._counts = state.array("counts", np.int64, n_words)
        for name in self._fitted[3:]:
            setattr(self, name, state.array(name, np.float64, None).tolist())
