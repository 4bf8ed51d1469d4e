"""Saves a training run as it goes, and takes it up again."""

import logging
import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from fastml._runtime.checks import check_float
from fastml._runtime.files import PathLike, check_writable, is_stream, local, remove_abandoned
from fastml._runtime.model_file import checksum_of, digest_of, read_model, write_model
from fastml._runtime.pauses import Pauses
from fastml._runtime.persistence import loading
from fastml._runtime.threads import count_threads
from fastml.word2vec.training import Position, Totals

if TYPE_CHECKING:
    from fastml.word2vec.model import Word2Vec
    from fastml.word2vec.sources import AnyTraining

logger = logging.getLogger("fastml")

DEFAULT_INTERVAL = 300.0  # seconds: the most work that a crash loses, against time spent saving
REPLACED = ("alpha", "min_alpha", "running_training_loss")  # a run and its callbacks change these


def _vectors_digest(arrays: Mapping[str, NDArray[Any]]) -> str:
    names = "vectors", "output_words", "output_nodes", "locks"
    return digest_of([checksum_of(arrays[name]) for name in names])


def _schedule_digest(epochs_before: int, training: "AnyTraining") -> str:
    return digest_of([epochs_before, checksum_of(training.starts)])


class Checkpoint:
    """A model file that also says which run it belongs to, and how far that had come."""

    def __init__(self, path: PathLike, interval: float) -> None:
        self._path = local(path)
        check_writable(self._path)
        if is_stream(self._path):
            raise ValueError(f"the checkpoint {self._path} must be an ordinary file")
        self.pauses = Pauses(check_float("checkpoint_interval", interval, 0))
        self._saved: dict[str, Any] | None = None
        if os.path.exists(self._path):
            with loading(self._path):
                self._saved = read_model(self._path, "r")[1].parameters.get("checkpoint")
                if not isinstance(self._saved, dict):
                    raise ValueError("it is a model and not a checkpoint; name another file")

    def saved_seed(self) -> int | None:
        """Return the saved run's seed, if there is one."""
        with loading(self._path):
            return None if self._saved is None else int(self._saved["run"]["seed"])

    def saved_shards(self) -> int | None:
        """Return the number of shards that the saved run had on Dask, if it was there."""
        with loading(self._path):
            saved = self._saved and self._saved["run"].get("the number of shards")
            return int(saved) if saved else None

    def identify(self, model: "Word2Vec", training: "AnyTraining") -> None:
        """Describe the run that is about to start, and refuse a checkpoint of any other."""
        settings, arrays = asdict(training.settings), model._state().arrays
        n_threads = count_threads(settings.pop("workers"))
        self._run = settings | {
            "corpus": digest_of(training.checksums(n_threads)),
            "vocabulary": digest_of(
                [checksum_of(arrays[name]) for name in ("key_text", "key_ends")]
            ),
            "word counts": digest_of(checksum_of(model.wv._counts())),
            "starting vectors": _vectors_digest(arrays),
            "schedule": _schedule_digest(len(model.loss_history), training),
        }
        if training.n_shards:
            self._run = {"the number of shards": training.n_shards} | self._run
        remove_abandoned(self._path)
        if self._saved is None:
            return
        theirs = self._saved.get("run", {})
        with loading(self._path):
            self._allow_for_progress(model, training)
        for name, value in self._run.items():
            if theirs.get(name) != value:
                detail = f" ({theirs.get(name)}, not {value})" if name in settings else ""
                raise ValueError(
                    f"the checkpoint {self._path} is of another run: they differ in {name}"
                    f"{detail}. Repeat that run's call to resume it, or name another file"
                )

    def _allow_for_progress(self, model: "Word2Vec", training: "AnyTraining") -> None:
        """Describe the run from its start, if the model was stopped in it or loaded from it."""
        assert self._saved is not None
        theirs, epoch = self._saved["run"], self._saved["position"][0]
        if epoch >= theirs["epochs"] or theirs == self._run:
            return
        arrays = read_model(self._path, "r")[1].arrays
        if model._unfinished == theirs or self._run["starting vectors"] == _vectors_digest(arrays):
            self._run["starting vectors"] = theirs["starting vectors"]
            self._run["schedule"] = _schedule_digest(len(arrays["losses"]) - epoch, training)
            for name in "alpha", "min_alpha":
                if self._run[name] == self._saved[name]:  # as a callback has left it
                    self._run[name] = theirs[name]

    def resume(self, model: "Word2Vec") -> Position:
        """Put the model where the saved run was, if there is one, and return that place."""
        model._unfinished = self._run
        if self._saved is None:
            return Position()
        with loading(self._path), model._matrices() as (inputs, words, nodes):
            into = {"vectors": inputs, "output_words": words, "output_nodes": nodes}
            state = read_model(self._path, None, into)[1]
            saved = state.parameters["checkpoint"]
            model.loss_history = state.arrays["losses"].tolist()
            model.wv.vectors_lockf = state.arrays["locks"]
            vars(model).update({name: float(saved[name]) for name in REPLACED})
            epoch, chunk, totals, n_trained = saved["position"]
            position = Position(int(epoch), int(chunk), Totals(*totals), int(n_trained))
        logger.info("resuming from %s, after %d epochs and %d chunks", self._path, epoch, chunk)
        return position

    def save(self, model: "Word2Vec", position: Position) -> None:
        """Replace the checkpoint, then let any signal that was held take effect."""
        state = model._whole_state()
        replaced = {name: float(getattr(model, name)) for name in REPLACED}
        state.parameters["checkpoint"] = {"run": self._run, "position": position, **replaced}
        write_model(self._path, "Word2Vec", state)
        logger.info("saved the checkpoint %s", self._path)
        self.pauses.carry_on()
