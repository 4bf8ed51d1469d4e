"""A model whose parameters are a dataclass's fields."""

from abc import abstractmethod
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from fastml._runtime.model_file import State
from fastml._runtime.persistence import Persistent
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import count_jobs


@dataclass(eq=False)
class Fitted(Persistent):
    """A fit that fails leaves the model as it was. One that no longer matches its parameters is
    not used."""

    n_jobs: int | None = field(default=None, kw_only=True)

    _fitted: ClassVar[tuple[str, ...]] = ()  # attributes that a fit sets, beside cached properties
    _tuning: ClassVar[tuple[str, ...]] = ("n_jobs",)  # parameters that change no result

    def __post_init__(self) -> None:
        self._is_current = False
        self._check()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in vars(self).get("_fitted_with", ()):
            self._is_current = not self._changed()

    def _check(self) -> None:
        """Check the parameters, and put them in their plain types."""
        count_jobs(self.n_jobs)
        self.n_jobs = None if self.n_jobs is None else int(self.n_jobs)

    @abstractmethod
    def _learn(self, *data: Any) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _fitted_state(self) -> State:
        """Return what `_learn` has found."""

    @abstractmethod
    def _adopt(self, state: State) -> None:
        """Set the fitted attributes from that, after checking it."""

    def get_params(self) -> dict[str, Any]:
        """Return the parameters."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @property
    def _n_threads(self) -> int:
        return count_jobs(self.n_jobs)

    def _mark_fitted(self) -> None:
        own = self.get_params().items()
        self._fitted_with = {name: value for name, value in own if name not in self._tuning}
        self._is_current = True

    def _changed(self) -> list[str]:
        own = self._fitted_with.items()
        return [name for name, value in own if not np.array_equal(getattr(self, name), value)]

    def _require_fitted(self) -> None:
        if self._is_current:
            return
        if "_fitted_with" not in vars(self):
            raise ValueError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        name = self._changed()[0]
        raise ValueError(
            f"{name} was {self._fitted_with[name]!r} when the model was fitted; fit it again"
        )

    def _unfitted(self) -> dict[str, Any]:
        """Return the parameters, and the attributes that a user has added."""
        members = (member for kind in type(self).__mro__ for member in vars(kind).items())
        own = {name for name, member in members if isinstance(member, cached_property)}
        own |= {"_fitted_with", *self._fitted}
        return {name: value for name, value in vars(self).items() if name not in own} | {
            "_is_current": False
        }

    def _fit(self, *data: Any) -> Self:
        self._check()
        fresh = object.__new__(type(self))
        vars(fresh).update(self._unfitted())
        fresh._mark_fitted()
        with keeping_threads():
            fresh._learn(*data)
        self.__dict__ = vars(fresh)
        return self

    @classmethod
    def _blank(cls) -> "Fitted":
        public: type[Fitted] = next(
            kind for kind in cls.__mro__ if kind.__module__.startswith("fastml.")
        )
        return public()

    def _added(self) -> dict[str, Any]:
        own = self._unfitted()
        return {name: value for name, value in super()._added().items() if name in own}

    def _settings(self) -> dict[str, Any]:
        """Return the parameters that a file holds."""
        return {name: getattr(self, name) for name in self._blank().get_params()}

    def _state(self) -> State:
        self._check()
        if "_fitted_with" not in vars(self):
            return State({"settings": self._settings()}, {})
        self._require_fitted()
        parameters, arrays = self._fitted_state()
        return State(parameters | {"settings": self._settings()}, arrays)

    def _restore(self, state: State) -> None:
        vars(self).update(vars(type(self._blank())(**state.parameters["settings"])))
        if state.arrays:
            self._mark_fitted()
            self._adopt(state)
