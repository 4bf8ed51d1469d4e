"""What the sweeps over every public call share. No kernel was tuned on their inputs."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy import sparse

from .datasets import generated_ratings

SIZES = ("tiny", "usual", "ten times")
every_size = pytest.mark.parametrize("size", SIZES)


def count(size, tiny, usual):
    return dict(zip(SIZES, (tiny, usual, 10 * usual), strict=True))[size]


@cache
def sensors(n, dim):
    """Twelve skewed heaps of unequal size with heavy tails, in columns of unequal scale."""
    random = np.random.default_rng([n, dim, 1])
    heaps = random.choice(12, n, p=np.arange(1, 13) / 78)
    X = random.standard_t(6, (n, dim)) @ (np.eye(dim) + random.normal(0, 0.3, (dim, dim)))
    return (X + random.normal(0, 5, (12, dim))[heaps]) * random.uniform(0.5, 2, dim)


@cache
def sentences(n_words):
    """Zipf's words, half of which follow from the word before, in sentences of about 15."""
    random, n_kinds = np.random.default_rng(n_words), int(25 * n_words**0.5)
    shares = np.cumsum(1 / np.arange(3, n_kinds + 3))
    ids = shares.searchsorted(random.random(n_words) * shares[-1])
    follows = np.flatnonzero(random.random(n_words - 1) < 0.5)
    ids[follows + 1] = ids[follows] + random.integers(1, 4, len(follows))
    words = np.array([f"w{i:x}" for i in range(n_kinds + 4)], object)[ids]
    ends = 1 + np.flatnonzero(random.random(n_words - 1) < 1 / 15)
    return [part.tolist() for part in np.split(words, ends)]


def write_text(path, lines):
    path.write_text("".join(" ".join(words) + "\n" for words in lines), "utf-8")
    return str(path)


def documents(n_words):
    """Word counts, a row for each sentence."""
    lines = sentences(n_words)
    columns = np.unique([int(word[1:], 16) for line in lines for word in line], return_inverse=True)
    rows = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    return sparse.csr_array((np.ones(len(rows)), (rows.astype("i4"), columns[1].astype("i4"))))


def stars(size):
    shape = zip((1000, 80, 60), (200_000, 4000, 1500), strict=True)
    return generated_ratings(*(count(size, *own) for own in shape))


def write_ratings(path, size, line="u{},i{},{}\n"):
    rows = map(line.format, *(column.tolist() for column in stars(size)))
    path.write_text("user,item,rating\n" + "".join(rows))
    return path


def digest(result):
    """Sum up a numeric result, so that contenders that agree show it."""
    try:
        return {"mean size": np.abs(np.asarray(result, float)).mean()} if result is not None else {}
    except (TypeError, ValueError):
        return {}


def dump(model, path):
    with open(path, "wb") as file:
        pickle.dump(model, file, protocol=5)


def undump(path):
    with open(path, "rb") as file:
        return pickle.load(file)
