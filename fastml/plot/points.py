"""A map of clusters and outliers."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from fastml._runtime.arrays import Doubles, require_finite
from fastml._runtime.files import PathLike
from fastml._runtime.inputs import as_matrix, as_rows
from fastml.plot.canvas import axes_or_new, component_names, plane_of
from fastml.plot.fonts import as_text
from fastml.plot.raster import Integers, rasterise

MAX_DOTS, MAX_CROSSES, MAX_LEGEND = 20_000, 2_000, 12
MISSING = ("None", "nan", "<NA>", "NaT")
MAX_VALUE = 1e300  # Matplotlib's ticks overflow
# Over one pixel, so that no cell is lost when a legend narrows the axes. Few points need more.
CELL_PIXELS, COARSE_PIXELS, MAX_COARSE = 2, 3, 200_000
OUTLIER, INK, GREY = -1, (0.15, 0.15, 0.15), 0.45
CROSS: dict[str, Any] = {"marker": "x", "color": INK, "linewidths": 0.6, "zorder": 2}
CENTRE: dict[str, Any] = {"marker": "P", "color": "white", "edgecolors": "black", "zorder": 3}


def _palette(n: int) -> Doubles:
    """Return n colours, none of them the outliers' grey."""
    named = np.delete(colormaps["tab10"](np.arange(10))[:, :3], 7, axis=0)
    named = np.vstack([named, [(0.1, 0.15, 0.5), (1, 0.8, 0), (0.3, 0.95, 0.6)]])
    steps = np.arange(n)
    # Irrational steps keep any run of colours far apart.
    spread = np.column_stack(
        [steps * 0.618034 % 1, 0.6 + 0.4 * (steps * 0.414214 % 1), 0.95 - steps * 0.732051 % 1 / 3]
    )
    return named[:n] if n <= len(named) else np.asarray(hsv_to_rgb(spread), float)


def _flattened(
    X: Any, centres: Any, names: Sequence[Any] | None
) -> tuple[NDArray[Any], NDArray[Any] | None, list[str]]:
    """Return the points and the centres in a plane, and its axes' labels."""
    names = getattr(X, "columns", None) if names is None else names
    X = as_matrix(X, sparse=True)
    n_rows, n_columns = X.shape
    if names is not None and len(names) != n_columns:
        raise ValueError(f"there are {len(names)} names, and X has {n_columns} columns")
    centres = None if centres is None else as_rows(centres, "centres", n_columns)
    if n_columns > 2 and n_rows > 1:
        plane = plane_of(X)
        centres = None if centres is None else plane.transform(centres)
        return plane.transform(X), centres, component_names(plane)
    X = X if isinstance(X, np.ndarray) else X.toarray()
    require_finite(X)
    texts = ["column 0", "column 1"] if names is None else list(map(str, names))
    if n_columns > 1:
        return X[:, :2], centres, texts[:2]
    if centres is not None:
        centres = np.column_stack([centres, np.full(len(centres), (n_rows - 1) / 2)])
    return np.column_stack([X, np.arange(n_rows)]), centres, [texts[0], "row"]


def _as_labels(labels: ArrayLike, n_rows: int) -> NDArray[Any]:
    """Return labels as integers where they are whole numbers, or else as numbers or text."""
    given = np.asarray(labels)
    if given.shape != (n_rows,):
        raise ValueError(f"labels has the shape {given.shape}, and X has {n_rows:,} rows")
    is_missing = np.zeros(n_rows, bool)
    if given.dtype == object:
        listed = given.tolist()
        is_missing[:] = [not isinstance(own, str) and str(own) in MISSING for own in listed]
        is_numeric = all(issubclass(kind, Real) for kind in set(map(type, listed)))
        given = np.array(listed) if is_numeric else given.astype(str)
    if (is_missing := is_missing | (given != given)).any():
        raise ValueError(f"row {is_missing.argmax()} has no label; for an outlier, give -1")
    if given.dtype.kind != "f":
        return given
    return given.astype(np.int64) if (abs(given) < 2**53).all() and not (given % 1).any() else given


def _draw_dots(
    ax: Axes, points: NDArray[Any], codes: Integers, colours: Doubles, is_out: NDArray[np.bool]
) -> None:
    size = float(np.clip(20_000 / len(points), 3, 30))
    ax.scatter(
        points[~is_out, 0],
        points[~is_out, 1],
        s=size,
        c=colours[codes[~is_out]],
        linewidths=0,
        alpha=0.8,
    )
    if is_out.any():
        ax.scatter(points[is_out, 0], points[is_out, 1], s=max(size, 8), **CROSS)


def _draw_image(
    ax: Axes, points: NDArray[Any], codes: Integers, colours: Doubles, is_out: NDArray[np.bool]
) -> None:
    pixels = CELL_PIXELS if len(points) > MAX_COARSE else COARSE_PIXELS
    width, height = (max(1, int(side / pixels)) for side in ax.bbox.size)
    raster = rasterise(points, codes, width, height)
    ax.use_sticky_edges = False  # or the furthest points would lie under the frame
    ax.imshow(
        raster.image(colours),
        extent=raster.extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    is_lone = raster.is_lone()[raster.cells]
    dots = raster.one_in_each_cell(np.flatnonzero(is_lone & ~is_out))
    crosses = raster.one_in_each_cell(np.flatnonzero(is_out))
    crosses = crosses if len(crosses) <= MAX_CROSSES else crosses[is_lone[crosses]]
    ax.scatter(points[dots, 0], points[dots, 1], s=4, c=colours[codes[dots]], linewidths=0)
    ax.scatter(points[crosses, 0], points[crosses, 1], s=8, **CROSS)
    ax.autoscale()


def _key(marker: str, face: Any, edge: Any = INK, size: float = 6) -> Line2D:
    return Line2D([], [], linestyle="", marker=marker, mfc=face, mec=edge, markersize=size)


def _add_legend(ax: Axes, entries: list[tuple[str, Any]], font: PathLike | None) -> None:
    handles = [handle for _, handle in entries]
    # The texts come afterwards, because a legend would drop one that starts with an underscore.
    legend = ax.legend(
        handles, ["-"] * len(handles), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for shown, (text, _) in zip(legend.get_texts(), entries, strict=True):
        shown.set(text=text, **as_text(text, font))


def clusters(
    X: Any,
    labels: ArrayLike | None = None,
    centres: ArrayLike | None = None,
    *,
    names: Sequence[Any] | None = None,
    font: PathLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw every row in its cluster's colour, and the outliers in grey or as crosses.

    Over 20,000 rows become an image, in which a cell has the colour of its commonest label, and is
    the stronger the more rows it holds.

    Parameters
    ----------
    X : array, data frame or sparse matrix of shape (n_rows, n_columns)
        Over two columns are projected onto their first two principal components.
    labels : array of shape (n_rows,), optional
        Numbers or text. -1 is an outlier.
    centres : array of shape (n_centres, n_columns), optional
    names : sequence, optional
        The columns'; by default a data frame's own.
    font : str or path, optional
        As for `words`.
    ax : Axes, optional

    Examples
    --------
    >>> import fastml
    >>> ax = fastml.plot.clusters([[0, 0], [0, 1], [5, 5], [9, 0]], [0, 0, 1, -1])
    >>> ax.get_title()
    '4 points, 2 clusters, 1 outlier'
    """
    points, middles, texts = _flattened(X, centres, names)
    if max(-float(points.min()), float(points.max())) > MAX_VALUE:
        raise ValueError(f"cannot draw values beyond {MAX_VALUE:g}; rescale them")
    given = np.zeros(len(points), np.intp) if labels is None else _as_labels(labels, len(points))
    kinds, sizes = np.unique(given, return_counts=True)
    codes = kinds.searchsorted(given)
    is_cluster = kinds != (str(OUTLIER) if kinds.dtype.kind == "U" else OUTLIER)
    n_clusters, n_outliers = int(is_cluster.sum()), int(sizes[~is_cluster].sum())
    colours = np.full((len(kinds), 3), GREY)
    colours[is_cluster] = _palette(n_clusters)

    ax = axes_or_new(ax)
    is_image = len(points) > MAX_DOTS
    draw = _draw_image if is_image else _draw_dots
    draw(ax, points, codes, colours, ~is_cluster[codes])
    entries: list[tuple[str, Any]] = []
    if labels is not None and n_clusters <= MAX_LEGEND:
        listed = np.flatnonzero(is_cluster)
        entries += [
            (f"{kinds[i]} ({sizes[i]:,})", _key("o", colours[i], colours[i])) for i in listed
        ]
    if n_outliers:
        swatch = [_key("s", "0.75", "0.75", 10)] * is_image
        entries.append((f"outliers ({n_outliers:,})", (*swatch, _key("x", INK))))
    if middles is not None:
        size = 70 if len(middles) <= MAX_LEGEND else 25
        ax.scatter(middles[:, 0], middles[:, 1], s=size, linewidths=0.7, **CENTRE)
        entries.append(("centres", _key("P", "white")))
    if entries:
        _add_legend(ax, entries, font)
    counts = {"point": len(points), "cluster": n_clusters * (labels is not None)}
    counts["outlier"] = n_outliers
    ax.set_title(", ".join(f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n))
    ax.set_xlabel(texts[0], **as_text(texts[0], font))
    ax.set_ylabel(texts[1], **as_text(texts[1], font))
    return ax
