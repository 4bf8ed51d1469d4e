"""word2vec's parameters: their valid ranges, and the defaults that depend on the mode."""

from dataclasses import dataclass, fields
from typing import Any, Self

from fastml._runtime.checks import check_flag, check_float, check_int
from fastml._runtime.threads import check_workers

MAX_VECTOR_SIZE = 1 << 20
MAX_WINDOW = 1 << 30
MAX_NEGATIVE = 100_000
MAX_ALPHA = 10.0
MAX_COUNT = (1 << 63) - 1


def default_alpha(hs: int) -> float:
    """Return the starting rate that suits the output layer; docs/benchmarks.md has the sweep."""
    return 0.025 if hs else 0.05


def _optional_int(name: str, value: Any, low: int, high: int = MAX_COUNT) -> int | None:
    return None if value is None else check_int(name, value, low, high)


@dataclass(frozen=True)
class Settings:
    """A checked copy of a model's parameters. Scripts assign to those between calls."""

    vector_size: int
    alpha: float
    min_alpha: float
    window: int
    shrink_windows: bool
    sg: int
    hs: int
    negative: int
    ns_exponent: float
    cbow_mean: int
    sample: float
    epochs: int
    seed: int
    workers: int | None
    min_count: int
    max_vocab_size: int | None
    max_final_vocab: int | None
    sorted_vocab: int

    @classmethod
    def of(cls, model: Any, **overrides: Any) -> Self:
        """Check the attributes of `model`. An override that is not None takes their place."""
        given = {field.name: getattr(model, field.name) for field in fields(cls)}
        given |= {name: value for name, value in overrides.items() if value is not None}
        settings = cls(
            vector_size=check_int("vector_size", given["vector_size"], 1, MAX_VECTOR_SIZE),
            alpha=check_float("alpha", given["alpha"], 0, MAX_ALPHA),
            min_alpha=check_float("min_alpha", given["min_alpha"], 0),
            window=check_int("window", given["window"], 1, MAX_WINDOW),
            shrink_windows=bool(check_flag("shrink_windows", given["shrink_windows"])),
            sg=check_flag("sg", given["sg"]),
            hs=check_flag("hs", given["hs"]),
            negative=check_int("negative", given["negative"], 0, MAX_NEGATIVE),
            ns_exponent=check_float("ns_exponent", given["ns_exponent"], -10, 10),
            cbow_mean=check_flag("cbow_mean", given["cbow_mean"]),
            sample=check_float("sample", given["sample"] or 0, 0),
            epochs=check_int("epochs", given["epochs"], 1),
            seed=check_int("seed", given["seed"], 0, (1 << 64) - 1),
            workers=check_workers(given["workers"]),
            min_count=check_int("min_count", given["min_count"], 0, MAX_COUNT),
            max_vocab_size=_optional_int("max_vocab_size", given["max_vocab_size"], 1),
            max_final_vocab=_optional_int("max_final_vocab", given["max_final_vocab"], 1),
            sorted_vocab=check_flag("sorted_vocab", given["sorted_vocab"]),
        )
        if not (settings.hs or settings.negative):
            raise ValueError("hs=0 with negative=0 would train nothing; set one of them above 0")
        if not settings.alpha:
            raise ValueError("alpha=0 would train nothing; it must be above 0")
        return settings
