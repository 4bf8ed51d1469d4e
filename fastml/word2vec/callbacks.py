"""Hooks into training."""

from typing import Any


class CallbackAny2Vec:
    """Override any of these, and pass instances as `callbacks`.

    They run on the thread that called `train`, while every worker rests, so they may query,
    change or save the model.

    Examples
    --------
    >>> from fastml import CallbackAny2Vec, Word2Vec
    >>> class Announce(CallbackAny2Vec):
    ...     def on_epoch_end(self, model):
    ...         print("epoch", len(model.loss_history))
    >>> model = Word2Vec([["a", "b"]], min_count=1, epochs=2, callbacks=[Announce()])
    epoch 1
    epoch 2
    """

    def on_train_begin(self, model: Any) -> None:
        """Run before the first epoch."""

    def on_epoch_begin(self, model: Any) -> None:
        """Run before each epoch."""

    def on_epoch_end(self, model: Any) -> None:
        """Run after each epoch, when its loss is `model.loss_history[-1]`."""

    def on_train_end(self, model: Any) -> None:
        """Run after the last epoch."""
