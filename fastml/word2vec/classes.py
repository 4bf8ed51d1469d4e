"""word2vec.c's word classes."""

import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.cosine import unit
from fastml._runtime.arrays import Floats
from fastml._runtime.threads import spans

N_ROUNDS = 10
BATCH_SCORES = 1 << 22


def word_classes(rows: Floats, n_classes: int) -> NDArray[np.intp]:
    """Cluster by direction: deal the words out in turn, then move each to the nearest mean."""
    from scipy.sparse import csc_array

    n_words = len(rows)
    rows = np.ascontiguousarray(rows)
    classes = np.arange(n_words) % n_classes
    for _ in range(N_ROUNDS):
        members = (np.ones(n_words, np.float32), classes, np.arange(n_words + 1))
        centres = unit(csc_array(members, shape=(n_classes, n_words)) @ rows)
        for batch in spans(n_words, max(1, BATCH_SCORES // n_classes)):
            classes[batch] = np.argmax(rows[batch] @ centres.T, axis=1)
    return classes
