"""What a call for lists asks of a model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.arrays import Floats
from fastml.recommend.scan import padded
from fastml.recommend.sparse import Codes, Sparse


class Allowed:
    """The items that may be listed, in each form that a model needs."""

    def __init__(self, mask: NDArray[np.bool_], popular: Codes) -> None:
        self.mask, self.count, self._popular = mask, int(np.count_nonzero(mask)), popular

    @cached_property
    def popular(self) -> Codes:
        """Their codes, the most popular first."""
        return self._popular[self.mask[self._popular]]

    @cached_property
    def scales(self) -> Floats:
        """The mask, for a `Scan`."""
        return padded(self.mask)


@dataclass(slots=True)
class Request:
    """A call for lists of `n` allowed items. `codes` is None for users who are not in the model."""

    codes: Codes | None
    histories: Sparse
    skipped: Sparse
    allowed: Allowed
    n: int
    n_threads: int
