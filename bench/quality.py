"""Scores word vectors from any library by the same plain NumPy code."""

from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

ANALOGY_WORDS = 30_000


def _unit_rows(wv: Any) -> NDArray[np.float32]:
    return np.asarray(wv.vectors / np.linalg.norm(wv.vectors, axis=1, keepdims=True))


def _records(name: str) -> list[list[str]]:
    from gensim.test.utils import datapath

    lines = Path(datapath(name)).read_text().lower().splitlines()
    return [line.split() for line in lines if not line.startswith((":", "#"))]


def analogy_accuracy(wv: Any) -> float:
    """Percent right on Mikolov et al.'s questions, among the most frequent words."""
    rows = _unit_rows(wv)[:ANALOGY_WORDS]
    asked = [
        [wv.key_to_index.get(w, len(rows)) for w in q] for q in _records("questions-words.txt")
    ]
    questions = np.array([question for question in asked if max(question) < len(rows)])
    right = 0
    for batch in np.array_split(questions, len(questions) // 500 + 1):
        scores = (rows[batch[:, 1]] + rows[batch[:, 2]] - rows[batch[:, 0]]) @ rows.T
        np.put_along_axis(scores, batch[:, :3], -np.inf, axis=1)
        right += int((scores.argmax(axis=1) == batch[:, 3]).sum())
    return 100 * right / len(questions)


def wordsim(wv: Any) -> float:
    """Spearman's correlation with Finkelstein et al.'s WordSim353."""
    rows, index = _unit_rows(wv), wv.key_to_index
    pairs = [
        (rows[index[a]] @ rows[index[b]], float(score))
        for a, b, score in _records("wordsim353.tsv")
        if a in index and b in index
    ]
    return float(spearmanr(pairs).statistic)


def english_scores(model: Any) -> dict[str, float]:
    """Both scores, under the names that the report shows. Their data comes with gensim."""
    if not find_spec("gensim"):
        return {}
    return {"analogy": analogy_accuracy(model.wv), "WordSim353": wordsim(model.wv)}


def _path(model: Any, word: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the nodes above a word, and +1 or -1 for the branch taken at each."""
    if type(model).__module__.startswith("gensim"):
        return model.wv.get_vecattr(word, "point"), 1 - 2.0 * model.wv.get_vecattr(word, "code")
    tree, steps = model._outputs.tree, []
    step = tree[model.wv.key_to_index[word]]
    while step >= 0:
        steps.append(step)
        step = tree[len(model.wv) + step // 2]
    return np.array(steps) // 2, 1 - 2.0 * (np.array(steps) % 2)


def held_out_loss(model: Any, sentences: list[list[str]]) -> float:
    """The model's own objective on unseen text, in nats for each prediction.

    Any two models with the same words get the same windows and the same negatives.
    """
    wv, random = model.wv, np.random.default_rng(0)
    counts = Counter({word: int(wv.get_vecattr(word, "count")) for word in sorted(wv.key_to_index)})
    ratio = model.sample * counts.total() / np.array(list(counts.values()))
    survival = dict(zip(counts, np.sqrt(ratio) + ratio, strict=True))
    noise = np.cumsum(ratio**-model.ns_exponent)
    noise_rows = np.array([wv.key_to_index[word] for word in counts])
    total, n_predictions = 0.0, 0
    for sentence in sentences:
        words = [word for word in sentence if random.random() < survival.get(word, 0)]
        for i, word in enumerate(words if len(words) > 1 else []):
            radius = random.integers(1, model.window + 1)
            inputs = wv[words[max(0, i - radius) : i] + words[i + 1 : i + 1 + radius]]
            inputs = inputs if model.sg else inputs.mean(axis=0, keepdims=True)
            if model.hs:
                nodes, signs = _path(model, word)
                outputs = model.syn1[nodes]
            else:
                drawn = noise_rows[noise.searchsorted(noise[-1] * random.random(model.negative))]
                outputs = model.syn1neg[np.append(wv.key_to_index[word], drawn)]
                signs = np.append(1, -np.ones(model.negative))
            total += np.logaddexp(0, -signs * (inputs @ outputs.T)).sum()
            n_predictions += len(inputs)
    return float(total / n_predictions)
