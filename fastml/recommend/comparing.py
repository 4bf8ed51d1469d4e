"""What the models share that compare users or items by their ratings."""

from dataclasses import dataclass
from functools import cached_property

from fastml.recommend.base import Recommender
from fastml.recommend.lists import Lists
from fastml.recommend.measures import Space
from fastml.recommend.scan import Rule


@dataclass(eq=False)
class Comparing(Recommender):
    """Each role is made ready for a measure when that is first needed."""

    @property
    def _list_measure(self) -> str:
        """The measure for lists of recommended or similar things."""
        return "overlap"

    def _new_space(self, role: str, measure: str) -> Space:
        return Space(self._rows_of(role), measure, Rule(), self._n_threads)

    @cached_property
    def _spaces(self) -> dict[tuple[str, str], Space]:
        return {}

    def _space(self, role: str, measure: str) -> Space:
        if (role, measure) not in self._spaces:
            self._spaces[role, measure] = self._new_space(role, measure)
        return self._spaces[role, measure]

    def _similar(self, role: str, code: int, n: int) -> Lists:
        return self._space(role, self._list_measure).scan.most_like(code, n)
