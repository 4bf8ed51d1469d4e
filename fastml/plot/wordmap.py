"""A map of words."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from fastml._runtime.arrays import Doubles
from fastml._runtime.files import PathLike
from fastml.plot.canvas import axes_or_new, component_names, plane_of
from fastml.plot.fonts import as_text

N_WORDS, FONT_SIZE = 100, 9
SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
GAPS = (3, 10, 18, 28, 40)  # from a dot to its label, in points
DOT = 2  # a dot's radius, in points


def _shared_areas(middles: Doubles, half: Doubles, boxes: Doubles) -> Doubles:
    """Return the area that a label would share with boxes, each two corners, at each middle."""
    lows = np.maximum((middles - half)[:, None], boxes[:, 0])
    highs = np.minimum((middles + half)[:, None], boxes[:, 1])
    return np.asarray((highs - lows).clip(0).prod(axis=2).sum(axis=1))


def _spread(ax: Axes, labels: Sequence[Annotation], points: Doubles) -> None:
    """Move each label in turn to the nearest place where it covers least."""
    figure: Any = ax.figure
    figure.canvas.figure.draw_without_rendering()  # which settles the layout
    scale = 72 / figure.dpi
    dots, frame = ax.transData.transform(points) * scale, ax.bbox.get_points()[None] * scale
    boxes = np.stack([dots - DOT, dots + DOT], axis=1)
    for label, dot in zip(labels, dots, strict=True):
        half = label.get_window_extent().size * scale / 2 + 0.5
        middles = dot + np.concatenate([SIDES * (half + gap) for gap in GAPS])
        outside = 4 * half.prod() - _shared_areas(middles, half, frame)
        best = int((_shared_areas(middles, half, boxes) + outside).round(3).argmin())
        label.xyann = tuple(middles[best] - dot)
        boxes = np.concatenate([boxes, [[middles[best] - half, middles[best] + half]]])
        ring, side = divmod(best, len(SIDES))
        if ring:
            line = {"arrowstyle": "-", "color": "0.65", "lw": 0.5, "shrinkA": 0, "shrinkB": DOT}
            end = tuple(SIDES[side] * GAPS[ring])
            ax.annotate("", label.xy, end, textcoords="offset points", arrowprops=line, zorder=0)


def words(
    wv: Any,
    words: Iterable[Any] | None = None,
    font: PathLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw words on the first two principal components of their unit vectors.

    Parameters
    ----------
    wv : KeyedVectors or Word2Vec
    words : iterable of keys, optional
        By default the first 100, which in a trained model are the most frequent.
    font : str or path, optional
        A font's name or file. A word that it cannot show gets the default font, or else any
        installed one that can. If none can, that is an error.
    ax : Axes, optional

    Examples
    --------
    >>> import fastml
    >>> wv = fastml.KeyedVectors(3)
    >>> wv.add_vectors(["cat", "dog", "car"], [[1, 0, 0], [1, 1, 0], [0, 0, 1]])
    >>> [label.get_text() for label in fastml.plot.words(wv).texts]
    ['cat', 'dog', 'car']
    """
    wv = getattr(wv, "wv", wv)
    if isinstance(words, str):
        raise TypeError("words must be a list of words, not one string")
    keys = wv.index_to_key[:N_WORDS] if words is None else list(dict.fromkeys(words))
    if unknown := [key for key in keys if key not in wv]:
        raise KeyError(f"these words have no vector: {unknown!r:.200}")
    if min(len(keys), wv.vector_size) < 2:
        raise ValueError("a map needs at least two words, with vectors of at least two dimensions")
    styles = [as_text(str(key), font) for key in keys]
    vectors = np.array([wv.get_vector(key, norm=True) for key in keys], float)
    plane = plane_of(vectors)
    ax, points = axes_or_new(ax), plane.transform(vectors)
    ax.scatter(points[:, 0], points[:, 1], s=(1.6 * DOT) ** 2, linewidths=0)
    ax.margins(0.1)
    ax.set(**dict(zip(("xlabel", "ylabel"), component_names(plane), strict=True)))
    how: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
    labels = [
        ax.annotate(str(key), tuple(point), (0, 0), in_layout=False, **how, **style)
        for key, point, style in zip(keys, points, styles, strict=True)
    ]
    for label in labels:
        label.set_fontsize(FONT_SIZE)
    _spread(ax, labels, points)
    return ax
