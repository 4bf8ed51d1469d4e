"""The loop over one `train` call's epochs, with its callbacks and checkpoints."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from fastml.word2vec.callbacks import CallbackAny2Vec
from fastml.word2vec.checkpoint import Checkpoint
from fastml.word2vec.settings import Settings
from fastml.word2vec.training import Position, Training

if TYPE_CHECKING:
    from fastml.word2vec.model import Word2Vec

logger = logging.getLogger("fastml")


def _finish_epoch(
    model: "Word2Vec", training: Training, position: Position, checkpoint: Checkpoint | None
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
    training: Training,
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
