"""Small generated files, under the names that the manual's examples use."""

import gzip

import numpy as np
import polars as pl
from PIL import Image

from fastml import NgramModel, Word2Vec

from .corpora import topic_sentences, write_lines

ENGLISH = [
    "the king is a man",
    "the queen is a woman",
    "paris lies in france",
    "rome lies in italy",
    "the market fell",
    "the new york market rose",
    "she left the bank of america",
]
CHINESE = ["我们喜欢机器学习", "他们喜欢自然语言"]


def english(n, seed):
    """Made-up words, among sentences that hold the words which the examples ask about."""
    sentences = topic_sentences(n, seed) + [line.split() for line in ENGLISH] * (n // 30)
    return [sentences[i] for i in np.random.default_rng(seed).permutation(len(sentences))]


def write_rows(path, header, rows, delimiter=","):
    lines = [header] * bool(header) + [delimiter.join(map(str, row)) for row in rows]
    path.write_text("\n".join(lines) + "\n", "utf-8")


def write_packed(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data))


def write_texts(folder):
    for seed, name in enumerate(["corpus", "train", "more", "valid", "held-out", "test"]):
        write_lines(folder / f"{name}.txt", english(300 if seed < 3 else 60, seed))
    for name, line in zip("ab", CHINESE, strict=True):
        write_packed(folder / f"raw/news/{name}.gz", f"{line}\n".encode("gb18030") * 20)
        write_packed(folder / f"text/{name}.gz", (folder / "corpus.txt").read_bytes())
    NgramModel(3).fit(folder / "corpus.txt").save_arpa(folder / "other.arpa.gz")


def write_vectors(folder):
    wv = Word2Vec(corpus_file=folder / "corpus.txt", vector_size=16, workers=1).wv
    for name in "vectors.bin", "vectors.bin.gz":
        wv.save_word2vec_format(folder / name, binary=True)
    for name in "glove.txt", "glove.txt.gz":
        wv.save_word2vec_format(folder / name, write_header=False)
    questions = ": family\nman king woman queen\n: capitals\nparis france rome italy\n"
    (folder / "questions-words.txt").write_text(questions)
    pairs = [("king", "queen", 8.5), ("paris", "rome", 7), ("man", "market", 1.5)]
    write_rows(folder / "wordsim353.tsv", None, pairs, "\t")


def write_ratings(folder):
    random = np.random.default_rng(0)
    rows = [
        (user, f"{195153448 + item:010}", random.integers(1, 6), 1_700_000_000 + 86_400 * day)
        for user in range(1, 61)
        for day, item in enumerate(random.choice(20, 12, replace=False) + user % 2 * 15)
    ]
    write_rows(folder / "ratings.csv", "user,item,rating,timestamp", rows)
    write_rows(folder / "ratings.dat", None, rows, "::")
    write_rows(folder / "orders.csv", "customer,product,quantity", [row[:3] for row in rows])


def write_points(folder):
    random = np.random.default_rng(0)
    points = random.normal(0, 0.2, (200, 3)) + 3 * random.integers(2, size=(200, 3))
    np.save(folder / "points.npy", points)
    pl.DataFrame(points, ["alcohol", "acidity", "sugar"]).write_parquet(folder / "wines.parquet")
    rows = [(f"C{i:03}", *row) for i, row in enumerate((30 + 10 * points).round(1))]
    write_rows(folder / "customers.csv", "id,age,income,spending", rows)


def write_picture(folder):
    y, x = np.mgrid[:96, :128]
    waves = np.dstack([np.sin(x * y / scale) for scale in (300, 500, 700)])
    Image.fromarray((128 + 100 * waves).astype(np.uint8)).save(folder / "photo.jpg")


def write_files(folder):
    for write in write_texts, write_vectors, write_ratings, write_points, write_picture:
        write(folder)
    return folder
