"""The loop over one `train` call's epochs, with its callbacks and checkpoints."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from fastml._runtime.threads import count_threads
from fastml.text.corpus import Corpus
from fastml.text.encoded import EncodedCorpus
from fastml.word2vec.callbacks import CallbackAny2Vec
from fastml.word2vec.checkpoint import Checkpoint
from fastml.word2vec.sampling import Sampling
from fastml.word2vec.settings import Settings
from fastml.word2vec.training import Position, Training

if TYPE_CHECKING:
    from fastml.word2vec.model import Word2Vec
    from fastml.word2vec.sources import AnyCorpus, AnyTraining

logger = logging.getLogger("fastml")


def start_training(model: "Word2Vec", corpus: "AnyCorpus", settings: Settings) -> "AnyTraining":
    """Make what one `train` call needs, here or on the workers that have the corpus."""
    keys, counts = model.wv.index_to_key, model.wv._counts()
    model._outputs.grow(counts, settings)
    tree = model._outputs.tree
    if not isinstance(corpus, Corpus):
        from fastml.word2vec.dask_training import RemoteTraining

        return RemoteTraining(corpus, keys, counts, tree, settings)
    text = EncodedCorpus(corpus, keys, model.wv.key_to_index, count_threads(settings.workers))
    # Scripts that train a sentence at a time should not pay for the tables each time.
    if not (model._sampling and model._sampling.suits(counts, tree, settings)):
        model._sampling = Sampling(counts, tree, settings)
    return Training(text, model._sampling, settings)


def _finish_epoch(
    model: "Word2Vec", training: "AnyTraining", position: Position, checkpoint: Checkpoint | None
) -> Position:
    """Train the rest of an epoch, and return the start of the next."""
    settings = Settings.of(model)  # a callback may have changed the rates
    training.rates = settings.alpha, settings.min_alpha
    should_pause = checkpoint.pauses.is_due if checkpoint else bool
    while True:
        with model._matrices() as matrices:
            frozen, n_epochs = model.wv._frozen_rows(), len(model.loss_history)
            position = training.advance(matrices, frozen, position, n_epochs, should_pause)
        if checkpoint is None or position.chunk == len(training.starts):
            break
        checkpoint.save(model, position)
    epoch, totals = position.epoch + 1, position.totals
    model.loss_history.append(totals.mean_loss)
    model.running_training_loss += totals.loss
    logger.info("epoch %d of %d: loss %.4f", epoch, training.settings.epochs, totals.mean_loss)
    return Position(epoch, n_trained=position.n_trained + totals.n_words)


def run_epochs(
    model: "Word2Vec",
    training: "AnyTraining",
    callbacks: Sequence[CallbackAny2Vec],
    checkpoint: Checkpoint | None,
) -> int:
    """Return the number of words trained on."""
    position, n_epochs = Position(), training.settings.epochs
    if checkpoint:
        checkpoint.identify(model, training)
    for callback in callbacks:
        callback.on_train_begin(model)
    if checkpoint:
        position = checkpoint.resume(model)
        training.skip_to(position)
    with training.progress, checkpoint.pauses if checkpoint else nullcontext():
        while position.epoch < n_epochs:
            # After a resume in mid-epoch, the checkpoint already holds what these did to the rates.
            rates = model.alpha, model.min_alpha
            for callback in callbacks:
                callback.on_epoch_begin(model)
            if position.chunk:
                model.alpha, model.min_alpha = rates
            position = _finish_epoch(model, training, position, checkpoint)
            for callback in callbacks:
                callback.on_epoch_end(model)
            if checkpoint and (position.epoch == n_epochs or checkpoint.pauses.is_due()):
                checkpoint.save(model, position)
    return position.n_trained
