"""word2vec's gradient step in plain float64 NumPy."""

import numpy as np

GROUP = 6  # skip-gram steps on up to this many context words at once


def path(tree, word):
    """Return the nodes above a word, and the sign of the branch taken at each."""
    steps, step = [], tree[word]
    while step >= 0:
        steps.append(step)
        step = tree[(len(tree) + 1) // 2 + step // 2]
    steps = np.array(steps, int)
    return steps // 2, 1 - 2.0 * (steps % 2)


def gradient_step(x, y, signs, alpha):
    """Return the changes to x and y that lower -sum(log(sigmoid(sign * y . x))), and that sum."""
    scores = signs[:, None] * (y @ x.T)
    g = alpha * signs[:, None] / (1 + np.exp(scores))
    return g.T @ y, g @ x, np.logaddexp(0, -scores).sum()


def window_step(inputs, outputs, words, centre, rows, signs, alpha, sg, cbow_mean=1):
    """Learn in place from the window `words`, against `outputs[rows]`. Return the loss."""
    context = [*words[1:centre], *words[: min(centre, 1)], *words[centre + 1 :]]
    if not sg:
        share = 1 / len(context)
        hidden = inputs[context].sum(axis=0, keepdims=True) * (share if cbow_mean else 1)
        dx, dy, loss = gradient_step(hidden, outputs[rows], signs, alpha)
        np.add.at(inputs, context, dx * (1 if cbow_mean else share))
        outputs[rows] += dy
        return loss
    total = 0
    for group in np.array_split(context[::-1], -(-len(context) // GROUP))[::-1]:
        dx, dy, loss = gradient_step(inputs[group], outputs[rows], signs, alpha)
        np.add.at(inputs, group, dx)
        outputs[rows] += dy
        total += loss
    return total
