"""A weighted mean of language models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

import fastml
from fastml._runtime.arrays import Doubles
from fastml._runtime.checks import check_float
from fastml._runtime.model_file import State
from fastml.lm.base import LanguageModel, Scores
from fastml.lm.lexicon import UNK, Lexicon, Stream

MAX_ROUNDS, TOLERANCE = 1000, 1e-9  # of EM, and the gain in the mean log that is worth another


class Member:
    """A model in a larger vocabulary. The words that it lacks share its <unk> equally."""

    def __init__(self, model: LanguageModel, lexicon: Lexicon) -> None:
        # The fit is held apart from the caller's model, which may be fitted again.
        self.model = object.__new__(type(model))
        vars(self.model).update(vars(model))
        own = model._words.ids
        self._ids = np.fromiter((own.get(key, UNK) for key in lexicon.keys), np.int32, len(lexicon))
        self._share = 1 / np.count_nonzero(self._ids == UNK)

    def _translated(self, stream: Stream) -> Stream:
        return np.where(stream < 0, stream, self._ids[stream])

    def chances(self, stream: Stream, n_threads: int) -> Scores:
        """Return each cell's probability, and the length of its n-gram."""
        scores, lengths = self.model._scores(own := self._translated(stream), n_threads)
        return 10**scores * np.where(own == UNK, self._share, 1), lengths

    def distribution(self, stream: Stream) -> Doubles:
        """Return each word's probability."""
        chances = self.model._distribution(self._translated(stream))
        chances[UNK] *= self._share
        return chances[self._ids]


@dataclass(eq=False)
class MixtureLM(LanguageModel):
    """Gives a word the weighted mean of its probabilities under several fitted models.

    Its vocabulary is all of theirs. It can score at once, and `fit` finds better weights.

    Parameters
    ----------
    models : list of language models
    weights : list of float, optional
        By default, equal.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    weights_ : array that sums to 1

    Examples
    --------
    >>> from fastml import MixtureLM, NgramModel
    >>> models = [NgramModel(1, "mle").fit([[word]]) for word in "ab"]
    >>> MixtureLM(models).fit(["a", "a", "a", "b"]).weights_.round(3).tolist()
    [0.75, 0.25]
    """

    models: Sequence[LanguageModel]
    weights: Sequence[float] | None = None

    _fitted: ClassVar = ("_lexicon", "_members", "weights_")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._fit(None)

    def _check(self) -> None:
        super()._check()
        self.models = (
            (self.models,) if isinstance(self.models, LanguageModel) else tuple(self.models)
        )
        if not (self.models and all(isinstance(model, LanguageModel) for model in self.models)):
            raise TypeError(f"models must be a list of language models, not {self.models!r:.80}")
        lexicons = [model._words for model in self.models]
        if any(own.tokenizer == "chars" for own in lexicons) and any(
            len(str(key)) > 1 for own in lexicons for key in own.keys[3:]
        ):
            raise ValueError("one model is of words and another of characters")
        if self.weights is not None:
            self.weights = tuple(
                check_float("a weight", weight, 0, 1e100) for weight in self.weights
            )
            if len(self.weights) != len(self.models) or not sum(self.weights):
                raise ValueError(f"there must be {len(self.models)} weights, and not all 0")

    def fit(self, held_out: Any) -> Self:
        """Find, by EM, the weights that make a text most likely. It should be new to the models."""
        if held_out is None:
            raise TypeError("fit takes the held-out text")
        return self._fit(held_out)

    def _learn(self, held_out: Any) -> None:
        lexicons = [model._words for model in self.models]
        keys = list(dict.fromkeys(key for own in lexicons for key in own.keys))
        self._lexicon = Lexicon(
            keys, next((own.tokenizer for own in lexicons if own.tokenizer), None)
        )
        self._members = [Member(model, self._lexicon) for model in self.models]
        weights = np.array(self.weights or [1.0] * len(self.models))
        self.weights_: Doubles = (
            weights / weights.sum() if held_out is None else self._best_weights(held_out)
        )

    def _best_weights(self, held_out: Any) -> Doubles:
        parts = [np.empty((len(self._members), 0))]
        for read in self._filled_streams(held_out):
            stream = read()
            parts.append(
                np.array(
                    [m.chances(stream, self._n_threads)[0][stream >= 0] for m in self._members]
                )
            )
        chances = np.hstack(parts)
        chances = chances[:, chances.any(axis=0)]  # no weights could help the others
        if not chances.size:
            raise ValueError("the held-out text is empty, or no model allows any word of it")
        weights, before = np.full(len(chances), 1 / len(chances)), -np.inf
        for _ in range(MAX_ROUNDS):
            mixed = weights @ chances
            weights = weights * (chances @ (1 / mixed)) / len(mixed)
            if (mean := np.log(mixed).mean()) - before < TOLERANCE:
                break
            before = mean
        return weights / weights.sum()  # type: ignore[no-any-return]

    @property
    def _reach(self) -> int:
        return max(member.model._reach for member in self._members)

    @property
    def _scores_in_threads(self) -> bool:
        return any(member.model._scores_in_threads for member in self._members)

    def _scores(self, stream: Stream, n_threads: int) -> Scores:
        chances, lengths = zip(
            *(member.chances(stream, n_threads) for member in self._members), strict=True
        )
        with np.errstate(divide="ignore"):
            scores = np.log10(
                sum(weight * own for weight, own in zip(self.weights_, chances, strict=True))
            )
        return np.where(stream < 0, 0, scores), np.max(lengths, axis=0)

    def _distribution(self, stream: Stream) -> Doubles:
        return np.asarray(
            self.weights_ @ np.array([member.distribution(stream) for member in self._members])
        )

    @classmethod
    def _blank(cls) -> "MixtureLM":
        blank = object.__new__(MixtureLM)
        vars(blank).update(models=[], weights=None, n_jobs=None, _is_current=False)
        return blank

    def _settings(self) -> dict[str, Any]:
        return {"weights": self.weights, "n_jobs": self.n_jobs}

    def _fitted_state(self) -> State:
        state = State({"models": []}, {"weights": np.asarray(self.weights_, float)})
        for i, member in enumerate(self._members):
            parameters, arrays = member.model._state()
            state.parameters["models"].append([type(member.model._blank()).__name__, parameters])
            state.arrays.update({f"{i}/{name}": array for name, array in arrays.items()})
        return state

    def _restore(self, state: State) -> None:
        models = []
        for i, (name, parameters) in enumerate(state.parameters["models"]):
            if name not in ("NgramModel", "NeuralLM", "MixtureLM"):
                raise ValueError(f"it holds a {name}, which this version of fastml does not have")
            prefix = f"{i}/"
            arrays = {
                key.removeprefix(prefix): own
                for key, own in state.arrays.items()
                if key.startswith(prefix)
            }
            models.append(object.__new__(getattr(fastml, name)))
            models[-1]._restore(State(parameters, arrays))
        vars(self).update(vars(MixtureLM(models, **state.parameters["settings"])))
        self._adopt(state)

    def _adopt(self, state: State) -> None:
        self.weights_ = state.array("weights", np.float64, len(self.models))
