"""The word2vec model: its parameters, its vocabulary and the calls that train it."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fastml._neighbors._top import top_k
from fastml._runtime.arrays import Floats, as_padded
from fastml._runtime.checks import check_flag, check_int, refuse_unknown
from fastml._runtime.files import PathLike
from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml._runtime.threads import count_threads
from fastml.text._table import pack_keys, unpack_keys
from fastml.text.corpus import Corpus, Key, Sentences
from fastml.text.vocabulary import Vocabulary, count_words
from fastml.word2vec.absent import MODEL, RENAMED_PARAMETERS, no_attribute
from fastml.word2vec.callbacks import CallbackAny2Vec
from fastml.word2vec.checkpoint import DEFAULT_INTERVAL, Checkpoint
from fastml.word2vec.epochs import run_epochs, start_training
from fastml.word2vec.keyedvectors import KeyedVectors
from fastml.word2vec.sampling import Sampling
from fastml.word2vec.selection import TrimRule, select_words
from fastml.word2vec.settings import MAX_COUNT, Settings, default_alpha
from fastml.word2vec.sources import CorpusReader, Source, pick_source
from fastml.word2vec.weights import OutputLayer, grow_inputs, require_room

if TYPE_CHECKING:
    from fastml.word2vec.sources import AnyCorpus

logger = logging.getLogger("fastml")

# What a model has learnt about its corpus and its training, with the values that it starts from.
RECORDS = {
    "corpus_count": 0,
    "corpus_total_words": 0,
    "effective_min_count": 0,
    "train_count": 0,
    "total_train_time": 0.0,
    "running_training_loss": 0.0,
}


class Word2Vec(Persistent):
    """Word vectors learnt by CBOW or skip-gram, with gensim 4's parameters and calls.

    Given a corpus, the constructor builds the vocabulary and trains. Without one, call
    `build_vocab` and then `train`.

    Parameters
    ----------
    sentences : Corpus, or iterable of lists of str or int, optional
        Read once, so a generator works.
    corpus_file : path, folder or glob, optional
        UTF-8 text, a sentence a line, with whitespace between words. The fastest way in.
    vector_size : int
    alpha, min_alpha : float
        The learning rate falls linearly from one to the other. `alpha` defaults to 0.05, or to
        0.025 with `hs`.
    window : int
        The furthest that a context word lies from the centre word.
    min_count : int
        Rarer words are dropped before windows form.
    max_vocab_size, max_final_vocab : int, optional
        Raise `min_count` until no more than this many words remain.
    sample : float
        A word of frequency f survives with probability sqrt(sample / f) + sample / f. 0 keeps
        every word; from 1 up it is the count above which words are thinned.
    seed : int or None
        With `workers=1`, the same seed gives the same bits. None draws a new one.
    workers : int, optional
        Threads; by default every core that the process may use.
    sg : {0, 1}
        CBOW or skip-gram.
    hs : {0, 1}
        Hierarchical softmax. Set `negative=0` to use it alone.
    negative : int
        Noise words for each window, drawn in proportion to `count ** ns_exponent`.
    ns_exponent : float
    cbow_mean : {0, 1}
        Whether CBOW sums or averages the context.
    epochs : int
    trim_rule : callable, optional
        `trim_rule(word, count, min_count)` returns `RULE_KEEP`, `RULE_DISCARD` or `RULE_DEFAULT`.
    sorted_vocab : {0, 1}
        Order the words by first appearance, or by falling count.
    callbacks : iterable of CallbackAny2Vec
    comment : str, optional
        Saved with the model.
    shrink_windows : bool
        Draw each window's radius from 1..`window`.
    init_vectors : KeyedVectors, optional
        Words that it has start from its vectors.
    checkpoint : path, optional
        Save here on a timer, on Ctrl-C and SIGTERM, and at the end. The same call then resumes.
    checkpoint_interval : float
        Seconds between saves.
    client : distributed.Client, optional
        Count and train on its workers, which must see `corpus_file`. It is not saved.
    hashfxn, batch_words, compute_loss
        Accepted for gensim scripts. They do not bear on what is learnt, and the loss is always
        computed.
    null_word : {0}

    Attributes
    ----------
    wv : KeyedVectors
        The words and their vectors, of shape (n_words, vector_size).
    loss_history : list of float
        For each epoch so far, the mean loss in nats of one prediction: a window in CBOW, a pair
        of words in skip-gram.
    corpus_count, corpus_total_words : int
        The non-empty sentences and the words that `build_vocab` last read.

    References
    ----------
    Mikolov, Sutskever, Chen, Corrado and Dean, "Distributed Representations of Words and Phrases
    and their Compositionality", 2013.

    Examples
    --------
    >>> from fastml import Word2Vec
    >>> sentences = [["the", "cat", "sat"], ["the", "dog", "sat"]]
    >>> model = Word2Vec(sentences, vector_size=8, min_count=1)
    >>> model.wv["cat"].shape
    (8,)
    """

    corpus_count: int
    corpus_total_words: int
    effective_min_count: int
    train_count: int
    total_train_time: float
    running_training_loss: float

    def __init__(
        self,
        sentences: Sentences | None = None,
        corpus_file: PathLike | None = None,
        vector_size: int = 100,
        alpha: float | None = None,
        window: int = 5,
        min_count: int = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = None,
        min_alpha: float = 0.0001,
        sg: int = 0,
        hs: int = 0,
        negative: int = 5,
        ns_exponent: float = 0.75,
        cbow_mean: int = 1,
        hashfxn: object = hash,
        epochs: int = 5,
        null_word: int = 0,
        trim_rule: TrimRule | None = None,
        sorted_vocab: int = 1,
        batch_words: int = 10_000,
        compute_loss: bool = False,
        callbacks: Iterable[CallbackAny2Vec] = (),
        comment: str | None = None,
        max_final_vocab: int | None = None,
        shrink_windows: bool = True,
        *,
        init_vectors: KeyedVectors | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_interval: float = DEFAULT_INTERVAL,
        client: Any = None,
        **unknown: Any,
    ) -> None:
        refuse_unknown("Word2Vec", unknown, RENAMED_PARAMETERS)
        if hashfxn is not hash or batch_words != 10_000:
            logger.warning("hashfxn and batch_words have no effect in fastml; leave them out")
        if not isinstance(comment, str | None):
            raise TypeError(f"comment must be a string, not {type(comment).__name__}")
        if null_word:
            raise ValueError("null_word serves Doc2Vec's padding and is not supported; leave it 0")
        self.vector_size, self.window, self.shrink_windows = vector_size, window, shrink_windows
        self.sg, self.cbow_mean = sg, cbow_mean
        self.hs, self.negative, self.ns_exponent = hs, negative, ns_exponent
        self.alpha = default_alpha(check_flag("hs", hs)) if alpha is None else alpha
        self.min_alpha, self.epochs, self.sample = min_alpha, epochs, sample
        self.min_count, self.sorted_vocab = min_count, sorted_vocab
        self.max_vocab_size, self.max_final_vocab = max_vocab_size, max_final_vocab
        if checkpoint is not None:  # a bad one is refused before any text is read
            saved_seed = Checkpoint(checkpoint, checkpoint_interval).saved_seed()
            seed = saved_seed if seed is None else seed
        self.seed = int.from_bytes(os.urandom(8)) if seed is None else seed
        self.workers, self.comment = workers, comment
        vars(self).update(asdict(Settings.of(self)), **RECORDS)
        self.loss_history: list[float] = []
        self.raw_vocab: dict[Key, int] = {}
        self.wv = KeyedVectors(self.vector_size)
        self._outputs = OutputLayer(self.vector_size)
        self._reader = CorpusReader()
        self._sampling: Sampling | None = None
        if not isinstance(init_vectors, KeyedVectors | None):
            raise TypeError(
                "init_vectors must be a fastml KeyedVectors, such as another model's wv"
            )
        if init_vectors is not None:
            self.wv._copy_from(init_vectors)  # checks their size before any text is read
        self._init_vectors, self.client = init_vectors, client
        self._checkpoint, self._checkpoint_interval = checkpoint, checkpoint_interval
        self._unfinished: dict[str, Any] | None = None  # a checkpointed run that was stopped
        if sentences is not None or corpus_file is not None:
            with self._reader.reading_once():
                self.build_vocab(sentences, corpus_file, trim_rule=trim_rule)
                self.train(sentences, corpus_file, callbacks=callbacks)
            self._sampling = None
        elif trim_rule is not None or list(callbacks):
            logger.warning("with no corpus, give trim_rule to build_vocab and callbacks to train")

    def _read(
        self, source: Source, settings: Settings, reuse: bool = False, n_shards: int | None = None
    ) -> "AnyCorpus":
        if self.client is None:
            return self._reader.read(source, count_threads(settings.workers), reuse)
        return self._reader.read_remote(self.client, source, settings.workers, n_shards)

    def build_vocab(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: PathLike | None = None,
        update: bool = False,
        progress_per: int = 10_000,
        keep_raw_vocab: bool = False,
        trim_rule: TrimRule | None = None,
        *,
        min_count: int | None = None,
        sample: float | None = None,
    ) -> None:
        """Count a corpus, and give each frequent word a starting vector.

        With `update`, the known words keep their vectors and add to their counts. Otherwise the
        model starts again. `keep_raw_vocab` leaves every word's count in `raw_vocab`.
        """
        settings = Settings.of(self, min_count=min_count, sample=sample)
        n_threads = count_threads(settings.workers)
        corpus = self._read(pick_source(corpus_iterable, corpus_file), settings)
        if not (corpus.n_words or update):
            raise ValueError("the corpus is empty: it has no words")
        least = 1 if update or keep_raw_vocab or trim_rule is not None else settings.min_count
        counted = (
            count_words(corpus, least, n_threads)
            if isinstance(corpus, Corpus)
            else corpus.count(least)
        )
        self._adopt(counted, corpus, settings, update, keep_raw_vocab, trim_rule)
        self.corpus_count, self.corpus_total_words = corpus.n_sentences, corpus.n_words

    def build_vocab_from_freq(
        self,
        word_freq: Mapping[Key, int],
        keep_raw_vocab: bool = False,
        corpus_count: int | None = None,
        trim_rule: TrimRule | None = None,
        update: bool = False,
    ) -> None:
        """As `build_vocab`, from each word's count."""
        counts = [check_int(f"the count of {k!r}", n, 0, MAX_COUNT) for k, n in word_freq.items()]
        counted = Vocabulary(list(word_freq), np.array(counts, np.int64))
        self._adopt(counted, None, Settings.of(self), update, keep_raw_vocab, trim_rule)
        self.corpus_count, self.corpus_total_words = int(corpus_count or 0), sum(counts)

    def _adopt(
        self,
        counted: Vocabulary,
        corpus: "AnyCorpus | None",
        settings: Settings,
        update: bool,
        keep_raw_vocab: bool,
        trim_rule: TrimRule | None,
    ) -> None:
        if update and not len(self.wv):
            raise RuntimeError("there is no vocabulary to update; leave update=False at first")
        kept, min_count = select_words(counted, settings, trim_rule)
        if not (update or kept.keys):
            source = f"{corpus.name} ({corpus.n_words:,} words)" if corpus else "the counts given"
            raise ValueError(
                f"the vocabulary is empty: no word of {source} occurs {min_count} times or more"
                f"{' and passes trim_rule' * (trim_rule is not None)}; lower min_count"
                f"{' or raise the cap on the vocabulary' * (min_count > settings.min_count)}"
            )
        old = self.wv if update else KeyedVectors(settings.vector_size)
        if update:
            old._check_aligned()
            counts, known = old._counts().copy(), old.key_to_index
            for key, count in zip(counted.keys, counted.counts.tolist(), strict=True):
                if key in known:
                    counts[known[key]] += count
            new = kept.take(np.flatnonzero([key not in known for key in kept.keys]))
            kept = Vocabulary(old.index_to_key + new.keys, np.append(counts, new.counts))
        require_room(len(kept.keys), settings)
        n_old = len(old)
        self.wv._assign(kept.keys, grow_inputs(old._rows, len(kept.keys), settings), kept.counts)
        if self._init_vectors is not None:
            n_given = len(self.wv._copy_from(self._init_vectors, n_old))
            level = logging.INFO if n_given or update else logging.WARNING
            logger.log(level, "%d words start from init_vectors", n_given)
        if not update:
            self._outputs = OutputLayer(settings.vector_size)
            self.loss_history = []
        self._outputs.grow(kept.counts, settings)
        self.min_count, self.sample = settings.min_count, settings.sample
        self.effective_min_count = min_count
        if keep_raw_vocab:
            self.raw_vocab = dict(zip(counted.keys, counted.counts.tolist(), strict=True))
        logger.info("the vocabulary has %d words", len(kept.keys))

    def train(
        self,
        corpus_iterable: Sentences | None = None,
        corpus_file: PathLike | None = None,
        total_examples: int | None = None,
        total_words: int | None = None,
        epochs: int | None = None,
        start_alpha: float | None = None,
        end_alpha: float | None = None,
        word_count: int = 0,
        queue_factor: int = 2,
        report_delay: float = 1.0,
        compute_loss: bool = False,
        callbacks: Iterable[CallbackAny2Vec] = (),
        *,
        checkpoint: PathLike | None = None,
        checkpoint_interval: float | None = None,
    ) -> tuple[int, int]:
        """Train on a corpus, and return `(words trained on, words read)` over all epochs.

        `epochs`, `start_alpha` and `end_alpha` default to the model's, and replace them. The
        corpus's true size sets the rate's decay, so gensim's estimates (`total_examples`,
        `total_words`) and queue settings are accepted and not needed. A `checkpoint` serves one
        call; the constructor's serves the first.
        """
        if word_count:
            raise ValueError("word_count is not supported; resume with checkpoint or start_alpha")
        path = self._checkpoint if checkpoint is None else checkpoint
        interval = self._checkpoint_interval if checkpoint_interval is None else checkpoint_interval
        saver = None if path is None else Checkpoint(path, interval)
        settings = Settings.of(self, epochs=epochs, alpha=start_alpha, min_alpha=end_alpha)
        source = pick_source(corpus_iterable, corpus_file)
        callbacks = list(callbacks)
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab before train")
        self.wv._check_aligned()
        started = time.perf_counter()
        corpus = self._read(source, settings, True, saver.saved_shards() if saver else None)
        if not corpus.n_words:
            logger.warning("the corpus is empty, so nothing was trained")
            return 0, 0
        training = start_training(self, corpus, settings)
        self.epochs, self.alpha, self.min_alpha = (
            settings.epochs,
            settings.alpha,
            settings.min_alpha,
        )
        self.running_training_loss = 0.0
        n_trained = run_epochs(self, training, callbacks, saver)
        self._checkpoint = self._unfinished = None
        if not n_trained:
            logger.warning("nothing was trained: no word of %s is known and kept", corpus.name)
        self.train_count += 1
        self.total_train_time += time.perf_counter() - started
        for callback in callbacks:
            callback.on_train_end(self)
        return n_trained, settings.epochs * corpus.n_words

    @contextmanager
    def _matrices(self) -> Iterator[list[Floats]]:
        """Lend out the padded input, word and node rows, to be written to."""
        outputs = self._outputs
        outputs.words, outputs.nodes = as_padded(outputs.words), as_padded(outputs.nodes)
        with self.wv._matrix.training() as inputs:
            yield [inputs, outputs.words, outputs.nodes]

    def predict_output_word(
        self, context_words_list: Iterable[Key], topn: int = 10
    ) -> list[tuple[Key, float]] | None:
        """Return the likeliest centre words and their probabilities; None if no word is known.

        They are a softmax over negative sampling's output rows.
        """
        if len(self.syn1neg) != len(self.wv) or not len(self.wv):
            raise RuntimeError("predict_output_word needs a model trained with negative above 0")
        if not (known := [word for word in context_words_list if word in self.wv]):
            return None
        scores = self.syn1neg @ (self.wv[known].sum(axis=0) / (len(known) if self.cbow_mean else 1))
        odds = np.exp(scores - scores.max())
        odds /= odds.sum()
        best = top_k(scores, check_int("topn", topn, 0)).tolist()
        return [(self.wv._key_at(index), float(odds[index])) for index in best]

    def get_latest_training_loss(self) -> float:
        """Return the summed loss of the latest `train` call so far."""
        return self.running_training_loss

    @property
    def syn1neg(self) -> Floats:
        """Negative sampling's output rows, one for each word, under gensim's name."""
        return self._outputs.words

    @syn1neg.setter
    def syn1neg(self, rows: ArrayLike) -> None:
        self._outputs.assign("words", rows)

    @property
    def syn1(self) -> Floats:
        """Hierarchical softmax's output rows, one for each tree node, under gensim's name."""
        return self._outputs.nodes

    @syn1.setter
    def syn1(self, rows: ArrayLike) -> None:
        self._outputs.assign("nodes", rows)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            moved = {name: f"use wv.{name}"} if hasattr(KeyedVectors, name) else {}
            raise no_attribute(self, name, moved | MODEL)

        def __setattr__(self, name: str, value: Any) -> None:
            if name in RENAMED_PARAMETERS:
                raise no_attribute(self, name, MODEL)
            super().__setattr__(name, value)

        def __getitem__(self, key: object) -> Any:
            raise TypeError("vectors are in model.wv: use model.wv[word], and word in model.wv")

    def __repr__(self) -> str:
        return f"Word2Vec<vocab={len(self.wv)}, vector_size={self.vector_size}, alpha={self.alpha}>"

    def _state(self) -> State:
        vectors = self.wv._state()
        parameters = {
            "settings": asdict(Settings.of(self)),
            "records": {name: type(zero)(getattr(self, name)) for name, zero in RECORDS.items()},
            "comment": self.comment,
            "wv": vectors.parameters,
        }
        arrays = {**vectors.arrays, **self._outputs.arrays()}
        arrays["losses"] = np.array(self.loss_history, np.float64)
        if self.raw_vocab:
            arrays["raw_text"], arrays["raw_ends"] = pack_keys(self.raw_vocab)
            arrays["raw_counts"] = np.fromiter(self.raw_vocab.values(), np.int64)
        return State(parameters, arrays)

    def _restore(self, state: State) -> None:
        saved = state.parameters
        settings = {field.name: saved["settings"][field.name] for field in fields(Settings)}
        Word2Vec.__init__(self, **settings, comment=saved["comment"])
        vars(self).update(
            {name: type(zero)(saved["records"][name]) for name, zero in RECORDS.items()}
        )
        self.loss_history = state.array("losses", np.float64, None).tolist()
        self.wv._restore(State(saved["wv"], state.arrays))
        self._outputs = OutputLayer.restore(state)
        if "raw_counts" in state.arrays:
            keys = unpack_keys(
                state.array("raw_text", np.uint8, None), state.array("raw_ends", np.int64, None)
            )
            self.raw_vocab = dict(zip(keys, state.arrays["raw_counts"].tolist(), strict=True))

    @staticmethod
    def _blank() -> "Word2Vec":
        return Word2Vec()
