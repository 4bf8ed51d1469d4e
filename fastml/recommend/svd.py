"""Recommends from the truncated SVD of the ratings."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Doubles, read_only
from fastml._runtime.checks import check_choice, check_int
from fastml._runtime.model_file import State
from fastml.recommend.baseline import Baseline
from fastml.recommend.factors import MAX_FACTORS, FactorModel
from fastml.recommend.sparse import Sparse

COMPONENT_SHARE = 0.6  # of the ratings for each user or item
MIN_SHARE = 1e-7  # of the largest singular value: a smaller one is rounding


@dataclass(eq=False)
class SVDRecommender(FactorModel):
    """Scores by the best copy U S V' of low rank of the matrix, which is 0 where nobody has rated.

    A new user's row r folds in as r V S^-1 (Cremonesi, Koren and Turrin, 2010).

    Parameters
    ----------
    n_components : int, optional
        By default 0.6 ratings / (users + items), from 2 to 200: more would fit noise. A matrix of
        lower rank gives all that it has.
    values : {"binary", "raw", "centered"}
        What the matrix holds: 1 for each rating that is not negative, the rating, or its difference
        from the baseline of mean + user bias + item bias. Only the last predicts ratings, and it
        ranks poorly.
    n_jobs : int, optional
        Threads; by default every core that the process may use.

    Attributes
    ----------
    user_factors_, item_factors_, singular_values_
        U, V S and S. Rows are in the order of `ratings_.user_ids` and `ratings_.item_ids`.

    Examples
    --------
    >>> from fastml import Ratings, SVDRecommender
    >>> ratings = Ratings.from_matrix([[3, 4], [6, 8]])
    >>> model = SVDRecommender(1, values="raw").fit(ratings)
    >>> round(float(model.fold_in({0: 3, 1: 4})[0]), 4)  # 5 / sqrt(125)
    0.4472
    """

    n_components: int | None = None
    _: KW_ONLY
    values: str = "binary"

    _fitted: ClassVar = ("_ratings", "_factors", "_singular_values")

    def _check(self) -> None:
        super()._check()
        if self.n_components is not None:
            self.n_components = check_int("n_components", self.n_components, 1, MAX_FACTORS)
        check_choice("values", self.values, ("binary", "raw", "centered"))

    @property
    def predicts_ratings(self) -> bool:
        return self.values == "centered"

    @property
    def singular_values_(self) -> Doubles:
        self._require_fitted()
        return read_only(self._singular_values)

    def _entries(self, rows: Sparse, baseline: Baseline | None) -> Doubles:
        if baseline:
            return baseline.residuals(rows, "user")
        return rows.values if self.values == "raw" else np.where(rows.values < 0, 0.0, 1.0)

    def _train(self) -> None:
        from fastml.decomposition import truncated_svd

        rows = self._ratings._by_user
        usual = round(COMPONENT_SHARE * len(rows.columns) / (len(rows) + rows.n_columns))
        k = min(self.n_components or min(max(2, usual), 200), len(rows), rows.n_columns)
        self._require_room(k)
        baseline = Baseline.of(rows, self._by_item, self._mean) if self.predicts_ratings else None
        matrix = rows.holding(self._entries(rows, baseline)).to_scipy()
        left, values, right = truncated_svd(matrix, k, n_jobs=self.n_jobs)
        k = max(1, int(np.count_nonzero(values > MIN_SHARE * values[0])))
        self._singular_values = values[:k]
        users, items = (
            np.array(side, np.float32, order="C")
            for side in (left[:, :k], right[:k].T * values[:k])
        )
        self._keep(users, items, baseline)

    def _fold(self, history: Sparse) -> tuple[NDArray[Any], float]:
        baseline = self._factors.baseline.for_users(history) if self.predicts_ratings else None
        product = self._entries(history, baseline) @ self._factors.items[history.columns]
        squares = np.where(self._singular_values > 0, self._singular_values, 1) ** 2
        return product / squares, baseline.users[0] if baseline else 0

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return super()._arrays() | {"singular_values": self._singular_values}

    def _adopt_arrays(self, state: State) -> None:
        super()._adopt_arrays(state)
        self._singular_values = state.array(
            "singular_values", np.float64, self._factors.users.shape[1]
        )
