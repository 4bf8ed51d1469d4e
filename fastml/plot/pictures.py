"""A picture beside its low-rank copies."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastml._runtime.checks import check_int
from fastml.decomposition.images import CompressedImage, as_pixels, compress_image, psnr_of
from fastml.plot.canvas import new_axes

RANKS = (5, 20, 50)
MAX_ACROSS, PANEL_INCHES, TITLE_INCHES = 4, 3, 0.5


def _shown(pixels: NDArray[Any], low: float, high: float) -> NDArray[np.float32]:
    """Return RGB or RGBA from 0 to 1."""
    shares = ((np.atleast_3d(pixels).astype(float) - low) / (high - low)).clip(0, 1)
    channels = {1: [0, 0, 0], 2: [0, 0, 0, 1]}.get(shares.shape[2], slice(None))
    return np.asarray(shares[..., channels], np.float32)


def _range(pixels: NDArray[Any]) -> tuple[float, float]:
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return 0, np.iinfo(pixels.dtype).max
    return min(0, float(pixels.min())), max(1, float(pixels.max()))


def _panels(n: int, shape: tuple[int, ...]) -> NDArray[Any]:
    n_rows = -(-n // MAX_ACROSS)
    n_columns = -(-n // n_rows)
    height = PANEL_INCHES * min(2, shape[0] / shape[1]) + TITLE_INCHES
    size = n_columns * PANEL_INCHES, n_rows * height
    panels = np.ravel(new_axes(n_rows, n_columns, figsize=size))
    for spare in panels[n:]:
        spare.remove()
    return panels[:n]


def ranks(pixels: Any, ranks: Iterable[int] | None = None, *, ax: Any = None) -> NDArray[Any]:
    """Draw a picture at several ranks, each with its ratio and PSNR, and then the original.

    Parameters
    ----------
    pixels : array, Pillow image or path
        As for `compress_image`. It is factorised once, at the highest rank.
    ranks : iterable of int, optional
        By default 5, 20 and 50, so far as the picture has them.
    ax : sequence of Axes, optional
        One for each rank, and perhaps one more for the original.

    Returns
    -------
    array of Axes

    Examples
    --------
    >>> import fastml, numpy as np
    >>> panels = fastml.plot.ranks(np.full((60, 80), 200, np.uint8), [1])
    >>> [panel.get_title() for panel in panels]
    ['rank 1\\nratio 16.7, exact', 'original\\n80 x 60']
    """
    pixels = as_pixels(pixels)
    if ranks is None:
        ranks = sorted({min(rank, *pixels.shape[:2]) for rank in RANKS})
    if not (wanted := [check_int("a rank", rank, 1) for rank in ranks]):
        raise ValueError("ranks is empty")
    if ax is not None and np.size(ax) - len(wanted) not in (0, 1):
        raise ValueError(f"{len(wanted)} ranks need as many axes or one more, not {np.size(ax)}")
    whole = compress_image(pixels, max(wanted))
    panels = _panels(len(wanted) + 1, pixels.shape) if ax is None else np.ravel(ax)
    limits = _range(pixels)
    for panel, k in zip(panels, [*wanted, None], strict=False):
        copy, title = pixels, f"original\n{pixels.shape[1]} x {pixels.shape[0]}"
        if k is not None:
            factors = whole.U[..., :k], whole.s[:, :k], whole.Vt[:, :k]
            small = CompressedImage(*factors, whole.shape, whole.dtype)
            psnr = psnr_of(pixels, copy := small.reconstruct())
            quality = f"PSNR {psnr:.1f} dB" if psnr < np.inf else "exact"
            title = f"rank {k}\nratio {small.ratio:.1f}, {quality}"
        panel.imshow(_shown(copy, *limits))
        panel.set_title(title, fontsize="medium")
        panel.set_axis_off()
    return panels
