"""Measures a recommender on held-out ratings, beside the best-sellers."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastml._runtime.checks import check_flag, check_float, check_int
from fastml.recommend.base import Recommender, require_ratings
from fastml.recommend.popularity import Popularity
from fastml.recommend.ratings import Ratings
from fastml.recommend.sparse import Codes

LABELS = {"rmse": "RMSE", "mae": "MAE", "precision": "precision@{}", "recall": "recall@{}",
          "ndcg": "NDCG@{}", "map": "MAP@{}", "coverage": "coverage"}  # fmt: skip


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's figures, as attributes or by `["name"]`, and in `popularity` the baseline's.

    RMSE and MAE are None for a model that only ranks. The ranking figures are means over the
    `n_users` who have something to find, of whom `n_new_users` were not in the training ratings.
    """

    model: str
    n: int
    n_users: int
    n_new_users: int
    rmse: float | None
    mae: float | None
    precision: float
    recall: float
    ndcg: float
    map: float
    coverage: float
    popularity: "Evaluation | None" = None

    def to_dict(self) -> dict[str, float | None]:
        """Return the seven figures by name."""
        return {name: getattr(self, name) for name in LABELS}

    def __getitem__(self, name: str) -> float | None:
        return self.to_dict()[name]

    def table(self) -> str:
        """Return the figures as text, beside the baseline's."""
        sides = [self, self.popularity] if self.popularity else [self]
        rows = [["", *(side.model for side in sides)]]
        for name, label in LABELS.items():
            if self[name] is not None:
                rows.append([label.format(self.n), *(f"{side[name]:.4f}" for side in sides)])
        return "\n".join(row[0].ljust(14) + "".join(c.rjust(19) for c in row[1:]) for row in rows)

    def __repr__(self) -> str:
        if not self.popularity or self.recall >= self.popularity.recall:
            return self.table()
        others = " or ".join(name for name in ("ImplicitALS", "ItemKNN") if name != self.model)
        return f"{self.table()}\nThese lists are worse than the best-sellers; try {others}."


def _keys(rows: Codes, items: np.ndarray, n_items: int) -> np.ndarray:
    return np.asarray(rows.astype(np.int64) * n_items + items)


def _is_among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(keys.shape, bool)
    return ordered[ordered.searchsorted(keys).clip(max=len(ordered) - 1)] == keys  # type: ignore[no-any-return]


def evaluate(
    model: Recommender,
    test: Ratings,
    n: int = 10,
    *,
    min_rating: float | None = None,
    exclude_seen: bool = True,
) -> Evaluation:
    """Return a model's errors on `test`, and how well its top `n` find each user's test items.

    With h of a user's t test items on the list, precision is h / n and recall is h / t. NDCG and
    average precision are 1 if the first min(n, t) places are all hits. Coverage is the share of the
    training items that are on some list. New users get the fallback, and new items are misses.

    Parameters
    ----------
    min_rating : float, optional
        Only test items rated at least this are to be found. By default, all above 0 are.
    exclude_seen : bool
        As for `recommend`. Test items that the user also has in training are then not to be found.

    Examples
    --------
    >>> from fastml import Popularity, Ratings, evaluate
    >>> model = Popularity().fit(Ratings([1, 2, 2, 3], ["tea", "tea", "jam", "ink"]))
    >>> result = evaluate(model, Ratings([3], ["jam"]), n=2)
    >>> result.precision, result.recall, result.map
    (0.5, 1.0, 0.5)
    """
    if not isinstance(model, Recommender):
        raise TypeError(f"evaluate takes a recommender, not {type(model).__name__}")
    require_ratings(test, "evaluate")
    train, n, seen = (
        model.ratings_,
        check_int("n", n, 1),
        bool(check_flag("exclude_seen", exclude_seen)),
    )
    users, items = train._codes_of(test)
    is_wanted = test.values > 0
    if min_rating is not None:
        is_wanted = test.values >= check_float("min_rating", min_rating, -math.inf)
    if seen:
        own = _keys(train._by_user.row_numbers(), train._by_user.columns, train.n_items)
        is_wanted &= ~(_is_among(_keys(users, items, train.n_items), own) & (items >= 0))
    totals = test._by_user.sums(is_wanted).astype(np.int64)
    if not totals.any():
        raise ValueError(
            "there is nothing to find: every test rating is too low, or is also in the training "
            "ratings; pass min_rating=N or exclude_seen=False"
        )
    places = (np.cumsum(totals > 0) - 1)[test._by_user.row_numbers()]
    wanted = np.sort(_keys(places, items, train.n_items)[is_wanted & (items >= 0)])
    codes, totals = users[test._by_user.starts[:-1]][totals > 0], totals[totals > 0]

    def measure(model: Recommender) -> Evaluation:
        rmse = mae = None
        if model.predicts_ratings:
            errors = model._estimate(users, items).clip(*model._range) - test.values
            rmse, mae = math.sqrt(np.square(errors).mean()), float(np.abs(errors).mean())
        lists = model._lists_by_code(codes, *model._terms(n, None, None, seen)).items
        keys = _keys(np.arange(len(codes), dtype=np.int32)[:, np.newaxis], lists, train.n_items)
        hits, best = _is_among(keys, wanted) & (lists >= 0), np.minimum(totals, min(n, len(test)))
        ranks = np.arange(1, max(best.max(), lists.shape[1]) + 1)
        gains, found = 1 / np.log2(ranks + 1), hits.cumsum(axis=1)
        each = (
            found[:, -1] / n,
            found[:, -1] / totals,
            hits @ gains[: lists.shape[1]] / np.cumsum(gains)[best - 1],
            (hits * found / ranks[: lists.shape[1]]).sum(axis=1) / best,
            np.bincount(lists[lists >= 0], minlength=train.n_items) > 0,
        )
        facts = type(model).__name__, n, len(codes), int((codes < 0).sum()), rmse, mae
        return Evaluation(*facts, *(float(figure.mean()) for figure in each))  # type: ignore[arg-type]

    return replace(measure(model), popularity=measure(Popularity(n_jobs=model.n_jobs).fit(train)))
