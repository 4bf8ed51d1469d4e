"""Curves that help to choose eps, a number of components, or a number of epochs."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

import fastml
from fastml._runtime.checks import check_positive
from fastml.plot.canvas import axes_or_new

N_STEPS = 4096  # along each axis of a curve: more than it has pixels
LOG_RANGE = 20  # the largest distance over the median, past which a linear scale hides the knee
MAX_MARKED = 50
HISTORIES = ("loss_history_", "loss_history", "loss_curve_")
UNITS = {"Word2Vec": "loss (nats)", "LatentFactorModel": "RMSE", "NeuralLM": "perplexity"}


def _marker(n_points: int) -> str:
    return "." if n_points <= MAX_MARKED else ""


def k_distances(
    X: Any, k: int = 5, *, eps: float | None = None, ax: Axes | None = None, **how: Any
) -> Axes:
    """Draw each row's distance to its k-th nearest, in rising order. A good eps is near the knee.

    Parameters
    ----------
    X : array of shape (n_rows, n_columns), or (n_rows,)
        The rows, or what `fastml.k_distances` has returned for them.
    k : int
        DBSCAN's `min_samples`.
    eps : float, optional
        Gets a line, and the share of the rows that it makes core.
    ax : Axes, optional
    **how
        For `fastml.k_distances`, such as `metric`.

    Examples
    --------
    >>> import fastml
    >>> ax = fastml.plot.k_distances([[0], [1], [3], [10]], 2, eps=2)
    >>> ax.get_legend().get_texts()[0].get_text()
    'eps = 2: 75.0% of the points are core'
    """
    eps = None if eps is None else check_positive("eps", eps)
    every = np.sort(np.asarray(X, float) if np.ndim(X) == 1 else fastml.k_distances(X, k, **how))
    if not (len(finite := every[every < np.inf]) and every[0] >= 0) or np.isnan(every[-1]):
        raise ValueError("k-distances are 0 or more, none is NaN, and at least one must be finite")
    # The curve only rises, so even steps along both axes trace it to within a pixel.
    rises = finite.searchsorted(np.linspace(finite[0], finite[-1], N_STEPS))
    steps = np.linspace(0, len(finite) - 1, N_STEPS).astype(np.intp)
    places = np.unique(np.concatenate([steps, rises, rises - 1]).clip(0, len(finite) - 1))
    ax = axes_or_new(ax)
    ax.plot((places + 1) / len(every), finite[places], marker=_marker(len(finite)))
    if finite[-1] > LOG_RANGE * finite[len(finite) // 2] > 0:
        ax.set_yscale("log")
    if eps is not None:
        share = every.searchsorted(eps, "right") / len(every)
        text = f"eps = {eps:g}: {share:.1%} of the points are core"
        ax.axhline(eps, color="C3", linestyle="--", linewidth=1, label=text)
        ax.legend(loc="upper left")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel=f"share of the {len(every):,} points", ylabel=f"k-distance (k = {k})")
    ax.grid(alpha=0.3)
    return ax


def explained_variance(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each component's share of the variance, and their running total.

    Parameters
    ----------
    model : a fitted PCA or TruncatedSVD
    ax : Axes, optional

    Examples
    --------
    >>> import fastml
    >>> model = fastml.PCA(1).fit([[-2, 0], [2, 0], [0, -1], [0, 1]])
    >>> fastml.plot.explained_variance(model).get_title()
    '80.0% of the variance in 1 component'
    """
    if (shares := getattr(model, "explained_variance_ratio_", None)) is None:
        raise ValueError(f"this {type(model).__name__} has no explained_variance_ratio_; fit a PCA")
    ax, n, totals = axes_or_new(ax), len(shares), np.cumsum(shares, dtype=float)
    if n <= MAX_MARKED:
        ax.bar(np.arange(1, n + 1), shares, label="each")
    else:
        ax.stairs(shares, np.arange(n + 1) + 0.5, fill=True, label="each")
    ax.plot(np.arange(1, n + 1), totals, color="C1", marker=_marker(n), label="running total")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="component", ylabel="share of the variance", ylim=(0, 1.03), axisbelow=True)
    ax.set_title(f"{totals[-1]:.1%} of the variance in {n:,} component{'s' * (n > 1)}")
    ax.grid(axis="y", alpha=0.3)
    ax.legend(loc="center right" if totals[-1] > 0.7 else "upper right")
    return ax


def loss(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a model's loss in each epoch, and its validation loss if it has one.

    Parameters
    ----------
    model : Word2Vec, LatentFactorModel or NeuralLM
        Or any with `loss_history_`, `loss_history` or `loss_curve_`, and perhaps
        `validation_history_`.
    ax : Axes, optional

    Examples
    --------
    >>> import fastml
    >>> model = fastml.Word2Vec([["a", "b", "c"]] * 50, sample=0, epochs=3)
    >>> fastml.plot.loss(model).lines[0].get_xdata().tolist()
    [1, 2, 3]
    """
    kind = type(model).__name__
    training = next((getattr(model, name) for name in HISTORIES if hasattr(model, name)), ())
    if not len(training):
        raise ValueError(f"this {kind} has no history of its loss: it is untrained, or keeps none")
    ax, validation = axes_or_new(ax), getattr(model, "validation_history_", None)
    for name, values in ("training", training), ("validation", validation):
        if values is not None and len(values):
            ax.plot(np.arange(1, len(values) + 1), values, marker=_marker(len(values)), label=name)
    if validation is not None and len(validation):
        best = int(np.nanargmin(validation))
        text = f"best: {validation[best]:.4g}, in epoch {best + 1}"
        ax.plot(best + 1, validation[best], "o", color="black", fillstyle="none", ms=9, label=text)
        ax.legend()
    unit = next((UNITS[own.__name__] for own in type(model).__mro__ if own.__name__ in UNITS), None)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="epoch", ylabel=unit or "loss", title=kind)
    ax.grid(alpha=0.3)
    return ax
