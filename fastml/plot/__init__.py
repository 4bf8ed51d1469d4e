"""Pictures of clusters, components, words, training and low-rank copies, through Matplotlib.

Each function draws on the axes `ax`, or on a new figure, and returns the axes.
"""

try:
    import matplotlib  # noqa: F401
except ImportError:
    raise ImportError(
        "plots need the plot extra; in fastml's folder, run: pip install '.[plot]'"
    ) from None

from fastml.plot.curves import explained_variance, k_distances, loss
from fastml.plot.pictures import ranks
from fastml.plot.points import clusters
from fastml.plot.wordmap import words

__all__ = ["clusters", "explained_variance", "k_distances", "loss", "ranks", "words"]
