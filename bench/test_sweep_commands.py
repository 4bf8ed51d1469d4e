"""Whole processes: imports, and each command against a script that does the same with a peer."""

import numpy as np
import pytest
from PIL import Image

import fastml
from fastml._tables.writing import write_table

from .datasets import pixels
from .peers import peer
from .sweep import count, every_size, sensors, sentences, write_ratings, write_text

both = pytest.mark.parametrize("contender", ["fastml", "peer"])

IMPORTS = {
    "fastml": "sklearn",
    "Word2Vec": "gensim.models",
    "KMeans": "sklearn.cluster",
    "PCA": "sklearn.decomposition",
    "ImplicitALS": "implicit.als",
    "LatentFactorModel": "surprise",
    "NgramModel": "kenlm",
}


@both
@pytest.mark.parametrize("name", IMPORTS)
def test_import(race, run, contender, name):
    code = "import fastml" if name == "fastml" else f"from fastml import {name}"
    case = f"{code}, against {IMPORTS[name]}"
    if contender == "peer":
        code = f"import {peer(IMPORTS[name]).__name__}"
    race(case, lambda: run.python("-c", code), rounds=5)


def points(folder, size):
    X = sensors(count(size, 200, 100_000), 12)
    np.save(folder / "in.npy", X)
    write_table(folder / "in.csv", dict(zip("abcdefghijkl", X.round(4).T, strict=True)))


def text(folder, size):
    lines = sentences(count(size, 2000, 500_000))
    write_text(folder / "in.txt", lines)
    return lines


def vectors(folder, size):
    fastml.Word2Vec(text(folder, size), epochs=1).wv.save_word2vec_format(folder / "in.vec")


def picture(folder, size):
    side = int(count(size, 64**2, 700**2) ** 0.5)
    photo = Image.fromarray(pixels().reshape(512, 512, 3).astype("u1"))
    photo.resize((side, side)).save(folder / "in.jpg")


# What makes the input, fastml's arguments, the peer's module, and the peer's script.
COMMANDS = {
    "cluster, CSV": (
        points,
        "cluster in.csv -k 12 -output out.csv",
        "sklearn.cluster",
        "import pandas; t = pandas.read_csv('in.csv')\n"
        "t['cluster'] = m.KMeans(12, random_state=0).fit_predict(t)\n"
        "t.to_csv('out.csv', index=False)",
    ),
    "cluster, .npy": (
        points,
        "cluster in.npy -k 12 -output out.npy",
        "sklearn.cluster",
        "import numpy\n"
        "numpy.save('out', m.KMeans(12, random_state=0).fit_predict(numpy.load('in.npy')))",
    ),
    "pca, CSV": (
        points,
        "pca in.csv -k 3 -output out.csv",
        "sklearn.decomposition",
        "import pandas; rows = m.PCA(3).fit_transform(pandas.read_csv('in.csv'))\n"
        "pandas.DataFrame(rows).to_csv('out.csv', index=False)",
    ),
    "recommend": (
        lambda folder, size: write_ratings(folder / "in.csv", size),
        "recommend in.csv -test 0 -output out.csv",
        "implicit.als",
        "import numpy, pandas, scipy.sparse, threadpoolctl; t = pandas.read_csv('in.csv')\n"
        "(u, users), (i, items) = t.user.factorize(), t.item.factorize()\n"
        "seen = scipy.sparse.csr_matrix((t.rating, (u, i)), dtype='f4')\n"
        "threadpoolctl.threadpool_limits(1, 'blas')\n"
        "model = m.AlternatingLeastSquares(64); model.fit(seen, show_progress=False)\n"
        "top, scores = model.recommend(numpy.arange(len(users)), seen)\n"
        "own = {'user': users.repeat(10), 'item': items[top.ravel()], 'score': scores.ravel()}\n"
        "pandas.DataFrame(own).to_csv('out.csv', index=False)",
    ),
    "word2vec": (
        text,
        "word2vec -train in.txt -output out.vec",
        "gensim.models",
        "import os; workers = int(os.environ['OMP_NUM_THREADS'])\n"
        "m.Word2Vec(corpus_file='in.txt', workers=workers).wv.save_word2vec_format('out.vec')",
    ),
    "neighbours": (
        vectors,
        "neighbours in.vec w5",
        "gensim.models",
        "print(m.KeyedVectors.load_word2vec_format('in.vec').most_similar('w5'))",
    ),
    "compress": (
        picture,
        "compress in.jpg out.jpg -rank 30",
        "numpy",
        "from PIL import Image; photo = m.asarray(Image.open('in.jpg'), 'f4').transpose(2, 0, 1)\n"
        "U, s, V = m.linalg.svd(photo, full_matrices=False)\n"
        "photo = ((U[..., :30] * s[:, None, :30]) @ V[:, :30]).clip(0, 255).round()\n"
        "Image.fromarray(photo.astype('u1').transpose(1, 2, 0)).save('out.jpg')",
    ),
}


@both
@every_size
@pytest.mark.parametrize("name", COMMANDS)
def test_script(race, run, contender, name, size, tmp_path):
    make, arguments, module, script = COMMANDS[name]
    make(tmp_path, size)
    command = "-m", "fastml", *arguments.split()
    if contender == "peer":
        command = "-c", f"import {peer(module).__name__} as m\n{script}"
    race(f"fastml {name}, {size}", lambda: run.python(*command, cwd=tmp_path), rounds=None)


@pytest.mark.parametrize("contender", ["fastml", "kenlm"])
@every_size
def test_lm_command(race, run, contender, size, tmp_path):
    text(tmp_path, size)

    def call():
        if contender == "fastml":
            flags = "-train in.txt -order 3 -output out.arpa"
            return run.fastml("lm", "train", *flags.split(), cwd=tmp_path)
        flags = "-o 3 -S 200M -T . --discount_fallback --text in.txt --arpa out.arpa"
        return run("lmplz", *flags.split(), cwd=tmp_path)

    race(f"fastml lm train, {size}", call, rounds=None)
