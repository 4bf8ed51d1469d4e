"""What the plots share: new figures, and a plane to draw rows on."""

from typing import Any

from matplotlib.axes import Axes

from fastml._runtime.arrays import Matrix
from fastml.decomposition.plain_pca import PCA

FIGURE: dict[str, Any] = {"figsize": (8, 5.5), "dpi": 150, "layout": "constrained"}


def new_axes(n_rows: int = 1, n_columns: int = 1, **figure: Any) -> Any:
    """Return the axes of a new figure of pyplot's."""
    from matplotlib import pyplot  # which picks a backend, so only if the caller has no axes

    return pyplot.subplots(n_rows, n_columns, **(FIGURE | figure))[1]


def axes_or_new(ax: Axes | None) -> Axes:
    """Return the caller's axes, or new ones."""
    return new_axes() if ax is None else ax


def component_names(model: PCA) -> list[str]:
    """Return the labels of the axes for a model's first two components."""
    shares = enumerate(model.explained_variance_ratio_[:2], 1)
    return [f"principal component {i} ({share:.1%} of the variance)" for i, share in shares]


def plane_of(X: Matrix) -> PCA:
    """Return the projection onto the two directions in which the rows vary most."""
    return PCA(min(2, *X.shape)).fit(X)
