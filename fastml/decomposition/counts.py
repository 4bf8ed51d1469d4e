"""Rules for how many components to keep."""

import math

import numpy as np

from fastml._runtime.arrays import Doubles


def count_for_share(share: float, values: Doubles, total: float) -> int:
    """Return the fewest leading values whose squares pass a share of the total, or one too many."""
    return int((values**2).cumsum().searchsorted(share * total, "right")) + 1 if total else 1


def likeliest_count(n_samples: int, width: int, values: Doubles, total: float) -> int:
    """Return the rank with the most evidence, or ask for more values until there are all of them.

    This is equation 30 of Minka, "Automatic Choice of Dimensionality for PCA", 2000.
    """
    if len(values) < width:
        return len(values) + 1
    if width == 1 or not total:
        return 1
    variances, log_n = np.maximum((values / values[0]) ** 2, 1e-15), math.log(n_samples)
    evidence, prior, among, across = [], 0.0, 0.0, np.zeros(width)
    for k in range(1, min(width - 1, int((variances > 1e-15).sum())) + 1):
        kept, last, noise = variances[:k], variances[k - 1], variances[k:].mean()
        half = (width - k + 1) / 2
        prior += math.lgamma(half) - half * math.log(math.pi) - math.log(2)
        n_free = width * k - k * (k + 1) / 2
        with np.errstate(all="ignore"):
            across[k - 1] = np.log(last - variances[k:]).sum()
            among += np.log(1 / last - 1 / kept[:-1]).sum()
            curvature = across.sum() + among + (width - k) * np.log(1 / noise - 1 / kept).sum()
        fit = -n_samples / 2 * (np.log(kept).sum() + (width - k) * math.log(noise))
        volume = (n_free + k) / 2 * (math.log(2 * math.pi) - log_n) - curvature / 2
        evidence.append(prior + fit + volume if math.isfinite(volume) else -math.inf)
    return 1 + int(np.argmax(evidence))
