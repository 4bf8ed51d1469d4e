"""What user and item filtering share."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastml._runtime.arrays import Doubles
from fastml._runtime.checks import check_choice, check_float, check_int
from fastml._runtime.pool import keeping_threads
from fastml._runtime.threads import spans
from fastml.recommend._estimates import Strengths
from fastml.recommend._similar import Comparer, Poll
from fastml.recommend.baseline import Baseline, estimates
from fastml.recommend.comparing import Comparing
from fastml.recommend.ids import MAX_IDS, number_in_order
from fastml.recommend.lists import Lists
from fastml.recommend.measures import MEASURES, Space
from fastml.recommend.norms import Norm
from fastml.recommend.requests import Request
from fastml.recommend.scan import TINY, Rule, Scan
from fastml.recommend.sparse import Codes, Sparse, starts_of

SHRINKAGE = 100.0  # for the measures that see only what two rows share
RATED_AT_ONCE = 1 << 22  # pairs, where items are ranked by their predicted ratings
SUMS = Rule()


class Neighbour(NamedTuple):
    """A user or item behind a score, the rating that it brings, and what it adds to the score."""

    id: Any
    similarity: float
    rating: float
    contribution: float


class Explanation(NamedTuple):
    """A score is the base plus its neighbours' contributions. The most similar comes first."""

    score: float
    base: float
    neighbours: list[Neighbour]


@dataclass(eq=False)
class Neighbourhood(Comparing):
    """The rows to compare are users or items, as `_role` says. The columns are the others."""

    similarity: str | None = None
    k: int | None = 40
    min_similarity: float = 0.0
    _: KW_ONLY
    normalize: str | None = "baseline"
    shrinkage: float | None = None
    significance: int = 1
    min_support: int = 1
    min_neighbours: int = 1
    rank_by: str = "similarity"

    _role: ClassVar[str]

    def _check(self) -> None:
        super()._check()
        if self.similarity is not None:
            check_choice("similarity", self.similarity, MEASURES)
        self.k = None if self.k is None else check_int("k", self.k, 1, MAX_IDS)
        self.min_similarity = check_float("min_similarity", self.min_similarity, 0, 1)
        if self.normalize is not None:
            check_choice("normalize", self.normalize, ("mean", "zscore", "baseline"))
        if self.shrinkage is not None:
            self.shrinkage = check_float("shrinkage", self.shrinkage, 0, MAX_IDS)
        for name in "significance", "min_support", "min_neighbours":
            setattr(self, name, check_int(name, getattr(self, name), 1, MAX_IDS))
        check_choice("rank_by", self.rank_by, ("similarity", "rating"))

    @property
    def _k(self) -> int:
        return self.k or MAX_IDS

    @cached_property
    def _measure(self) -> str:
        """The measure for predictions."""
        are_equal = self._range[0] == self._range[1]
        if self.similarity is None:
            return "cosine" if are_equal or self._ratings._policy == "sum" else "pearson_baseline"
        if are_equal and self.similarity.startswith("pearson"):
            raise ValueError(
                f"every value is {self._range[0]:g}, so nothing correlates; use similarity='cosine'"
            )
        return self.similarity

    @property
    def _list_measure(self) -> str:
        return self._measure if self.similarity else super()._list_measure

    @cached_property
    def _baseline(self) -> Baseline:
        return Baseline.of(self._ratings._by_user, self._by_item, self._mean)

    @cached_property
    def _norm(self) -> Norm:
        baseline = self._baseline if self.normalize == "baseline" else None
        return Norm.of(self.normalize, self._role, self._rows_of(self._role), self._mean, baseline)

    @cached_property
    def _voters(self) -> Sparse:
        """For each column, the deviations of the rows that have a rating there."""
        return self._norm.deviations(self._rows_of("item" if self._role == "user" else "user"))

    @cached_property
    def _poll(self) -> Poll:
        return Poll(self._voters, self._k, self.min_neighbours)

    def _new_space(self, role: str, measure: str) -> Space:
        rows, support = self._rows_of(role), self.min_support
        if measure == "pearson_baseline":
            rows, support = rows.holding(self._baseline.residuals(rows, role)), max(2, support)
        usual = 0 if measure in ("cosine", "overlap") else SHRINKAGE
        floor = max(self.min_similarity * (1 - 1e-6), TINY)  # float32 may fall just short
        shrinkage = usual if self.shrinkage is None else self.shrinkage
        rule = Rule("", support, self.significance, shrinkage, floor)
        return Space(rows, measure, rule, self._n_threads)

    @cached_property
    def _scan(self) -> Scan:
        """Compares the rows with each other, for predictions."""
        return self._space(self._role, self._measure).scan

    @abstractmethod
    def _polled(self, history: Sparse, norm: Norm) -> tuple[Scan, Poll]:
        """Return `_scan` and `_poll` for a new user."""

    def _vote(
        self, users: Codes, items: Codes, history: Sparse | None = None
    ) -> tuple[Doubles, Codes]:
        """Return ratings and their numbers of neighbours. With a `history`, user 0 is that one."""
        norm = self._norm if history is None else self._norm.for_users(history)
        scan, poll = (self._scan, self._poll) if history is None else self._polled(history, norm)
        rows, columns = (users, items) if self._role == "user" else (items, users)
        known = np.flatnonzero((users >= 0) & (items >= 0))
        n_threads = self._threads_for(len(users))
        asking, places = number_in_order(rows[known], "codes", n_threads)
        own = places, columns[known], np.arange(len(known), dtype=np.uint32)
        asked = Sparse.grouped(*own, (len(asking), len(poll.counts)), n_threads)
        deviations, counts = np.zeros(len(users)), np.zeros(len(users), np.int32)
        deviations[known], counts[known] = scan.vote(asking, asked, poll, n_threads)
        usual = estimates(norm.usual, users, items, n_threads)
        return usual + deviations * norm.spreads[rows], counts

    def _estimate(self, users: Codes, items: Codes) -> Doubles:
        return self._vote(users, items)[0]

    def _estimate_one(self, user: int, item: int) -> float:
        usual = self._norm.usual.one(user, item)
        if user < 0 or item < 0:
            return usual
        row, column = (user, item) if self._role == "user" else (item, user)
        return usual + self._scan.vote_once(row, column, self._poll) * self._norm.spreads.item(row)

    @cached_property
    def _levels(self) -> Strengths:
        levels, counts = np.unique(self._ratings.values, return_counts=True)
        return Strengths(levels, (np.cumsum(counts) - counts / 2) / (len(self._ratings) / 2))

    def _strengths(self, rows: Sparse) -> Sparse:
        """Replace each value with twice the share of all values below it, counting equals half.

        A negative value is a dislike, and has none.
        """
        return rows.holding(self._levels.of(rows.values))

    @abstractmethod
    def _evidence(self, request: Request) -> tuple[Sparse, Sparse]:
        """Return some users' rows, and the fixed matrix that turns those into items' scores."""

    @cached_property
    def _rankers(self) -> list[Comparer]:
        return []

    def _rank(self, request: Request) -> Lists:
        if self.rank_by == "rating":
            return self._rank_by_rating(request)
        left, right = self._evidence(request)
        scan = Scan(left, right, SUMS, None, request.allowed.scales, request.skipped, self._rankers)
        return scan.lists(np.arange(len(left), dtype=np.int32), request.n, request.n_threads)

    @keeping_threads()
    def _rank_by_rating(self, request: Request) -> Lists:
        lists = Lists.empty(len(request.histories), request.n)
        codes = np.zeros(1, np.int32) if request.codes is None else request.codes
        history = request.histories if request.codes is None else None
        for part in spans(len(codes), max(1, RATED_AT_ONCE // len(request.allowed.mask))):
            skipped = request.skipped.take(np.arange(part.start, part.stop, dtype=np.int32))
            is_open = np.tile(request.allowed.mask, (len(skipped), 1))
            is_open[skipped.row_numbers(), skipped.columns] = False
            rows, items = (side.astype(np.int32) for side in np.nonzero(is_open))
            ratings, counts = self._vote(codes[part][rows], items, history)
            starts = starts_of(np.bincount(rows[counts > 0], minlength=len(skipped)))
            rated = Sparse(starts, items[counts > 0], ratings[counts > 0] - self._mean, 0)
            lists.items[part], scores = Lists.best_of(rated, request.n)
            lists.scores[part] = scores.astype(float) + self._mean
        return lists

    @abstractmethod
    def _links(self, user: Codes, item: Codes, raters: Codes) -> Doubles:
        """Return the similarity by which some rows count in one user's score of one item."""

    def _weigh(self, user: Codes, item: Codes, raters: Sparse) -> tuple[float, Doubles, Doubles]:
        """Return a prediction's base, and each rater's weight in it and contribution to it."""
        row, column = (user, item) if self._role == "user" else (item, user)
        weights = self._scan.neighbours(row, MAX_IDS).at(raters.columns)
        weights[np.argsort(-weights, kind="stable")[self._k :]] = 0
        weights *= np.count_nonzero(weights) >= self.min_neighbours
        base, spread = self._norm.usual.one(user[0], item[0]), self._norm.spreads[row[0]]
        shares = weights / (weights.sum() or 1)
        return base, weights, shares * spread * self._voters.take(column).values

    def explain(self, user: Any, item: Any, of: str = "predict") -> Explanation:
        """Return the neighbours behind a score: `of` "predict", unclipped, or of "recommend"."""
        check_choice("of", of, ("predict", "recommend"))
        sides = {"user": self.ratings_._users, "item": self._ratings._items}
        user = np.array([sides["user"].code(user)], np.int32)
        item = np.array([sides["item"].code(item)], np.int32)
        is_user = self._role == "user"
        raters = self._by_item.take(item) if is_user else self._ratings._by_user.take(user)
        if of == "recommend" and self.rank_by == "similarity":
            base, weights = 0.0, self._links(user, item, raters.columns)
            parts = weights * self._strengths(raters).values
        else:
            base, weights, parts = self._weigh(user, item, raters)
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        ids = sides[self._role].listed(raters.columns[order])
        facts = (array[order].tolist() for array in (weights, raters.values, parts))
        return Explanation(base + float(parts.sum()), base, list(map(Neighbour, ids, *facts)))
