"""Saving, loading and pickling, for any model that can state what it holds."""

import copy
import json
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self, TypeVar

import fastml
from fastml._runtime.arrays import realigned
from fastml._runtime.checks import refuse_unknown
from fastml._runtime.files import PathLike, local
from fastml._runtime.model_file import FORMAT_VERSION, State, read_model, write_model

Mapping = bool | Literal["r", "c"] | None
Model = TypeVar("Model", bound="Persistent")


def _is_json(value: object) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False


class Persistent(ABC):
    """A model that saves and loads. A file names the public fastml class that it belongs to."""

    @abstractmethod
    def _state(self) -> State:
        """Return everything that the model holds, without copying its arrays."""

    @abstractmethod
    def _restore(self, state: State) -> None:
        """Fill a bare instance, checking every shape and index that a kernel will rely on."""

    @staticmethod
    @abstractmethod
    def _blank() -> "Persistent":
        """Return an empty model, whose attributes are the ones that `_state` accounts for."""

    def _added(self) -> dict[str, Any]:
        """Return the attributes that a user has put on the model."""
        own = vars(self._blank())
        return {name: value for name, value in vars(self).items() if name not in own}

    def save(self, fname: PathLike, **unknown: Any) -> None:
        """Write the model to one file. A failure leaves an existing file as it was.

        Attributes that you have added are saved if JSON can hold them. Others get a warning.
        """
        refuse_unknown("save", unknown, {})
        write_model(fname, type(self._blank()).__name__, self._whole_state())

    def _whole_state(self) -> State:
        state, added = self._state(), self._added()
        state.parameters["added"] = {name: v for name, v in added.items() if _is_json(v)}
        if lost := sorted(added.keys() - state.parameters["added"].keys()):
            warnings.warn(f"{', '.join(lost)}: not JSON, so not saved; use pickle", stacklevel=3)
        return state

    @classmethod
    def load(cls, fname: PathLike, mmap: Mapping = False) -> Self:
        """Read a model of this class; see `fastml.load`."""
        return _load(fname, mmap, cls)

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # two models must not share arrays that either may change

    def __getstate__(self) -> tuple[Any, ...]:
        return FORMAT_VERSION, *self._state(), self._added()

    def __setstate__(self, pickled: tuple[Any, ...]) -> None:
        version, parameters, arrays, added = pickled
        if version > FORMAT_VERSION:
            raise ValueError(f"this pickle's format, {version}, needs a later fastml")
        self._restore(State(parameters, realigned(arrays)))
        vars(self).update(added)


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong while a model is made from it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {name}: {error}") from None
    except (LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load {name}: it is damaged ({error!r})") from error


def _load(path: PathLike, mmap: Mapping, wanted: type[Model]) -> Model:
    if mmap not in (None, False, True, "r", "c"):
        raise ValueError(f"mmap must be True, False, 'r' or 'c' (copy on write), not {mmap!r}")
    name = local(path)
    with loading(name):
        kind, state = read_model(name, "c" if mmap == "c" else "r" if mmap else None)
        saved = getattr(fastml, kind) if kind in vars(fastml)["__all__"] else None
        if not (isinstance(saved, type) and issubclass(saved, Persistent)):
            raise ValueError(f"it holds a {kind}, which this version of fastml does not have")
        if not (issubclass(saved, wanted) or issubclass(wanted, saved)):
            raise ValueError(f"it holds a {kind}, not a {wanted.__name__}; use {kind}.load")
        model: Model = object.__new__(saved if issubclass(saved, wanted) else wanted)
        model._restore(state)
        for attribute, value in state.parameters.get("added", {}).items():
            vars(model).setdefault(attribute, value)
    return model


def load(path: PathLike, mmap: Mapping = False) -> Any:
    """Read a saved model of any class. Loading runs no code from the file.

    Parameters
    ----------
    path : path
    mmap : bool, "r" or "c"
        Map the arrays instead of reading them, read-only or ("c") copy-on-write. Processes then
        share one copy, and the arrays' checksums are not verified.
    """
    return _load(path, mmap, Persistent)  # type: ignore[type-abstract]
