from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastml

X = np.random.default_rng(0).normal(size=(40, 4)) * [20, 3, 1, 0.1]
IDS = [f"{i:03}" for i in range(40)]


@pytest.fixture(autouse=True)
def _table(run):
    pd.DataFrame(X, columns=list("abcd")).assign(pc1=IDS).to_csv("in.csv")


def test_from_a_file_to_scores(run):
    shown = run("pca in.csv -output out.tsv -save m.fastml -plot out.png")
    model, out = fastml.PCA(2).fit(X), pd.read_csv("out.tsv", sep="\t", dtype={"pc1": str})
    assert list(out) == ["column_0", "pc1", "pc1_2", "pc2"]
    assert list(out["pc1"]) == IDS
    np.testing.assert_allclose(out[["pc1_2", "pc2"]], model.transform(X))
    np.testing.assert_allclose(fastml.load("m.fastml").components_, model.components_)
    assert f"with {model.explained_variance_ratio_.sum():.1%} of the variance" in shown
    assert f"a has {X[:, 0].var() / X.var(axis=0).sum():.1%} of the variance" in shown
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "model"),
    [
        ("-k 1 -plot out.pdf", fastml.PCA(1)),
        ("-variance 0.999", fastml.PCA(0.999)),
        ("-k 3 -set whiten=true", fastml.PCA(3, whiten=True)),
    ],
)
def test_an_array(run, flags, model):
    np.save("in.npy", X)
    run(f"pca in.npy {flags} -output out.npy")
    np.testing.assert_allclose(np.load("out.npy"), model.fit_transform(X))


def test_standardizing_leaves_a_constant_at_zero(run):
    np.save("in.npy", np.column_stack([X, np.full(40, 0.1)]))
    run("pca in.npy -standardize 1 -output out.npy")
    np.testing.assert_allclose(np.load("out.npy"), fastml.PCA(2).fit_transform(X / X.std(axis=0)))


def test_semicolons_decimal_commas_and_a_skipped_row(run):
    Path("in.csv").write_text("Ort;a;b\nx;1,5;2,5\ny;;1,0\nz;4,5;6,5\n")
    run("pca in.csv -k 1 -blanks skip -output out.parquet")
    out = pd.read_parquet("out.parquet")
    assert list(out["Ort"]) == ["x", "y", "z"]
    np.testing.assert_allclose(out["pc1"], [-2.5, np.nan, 2.5])


@pytest.mark.parametrize(
    ("flags", "message"),
    [("-k 5", "exceeds the 4"), ("-k 2 -variance 0.5", "either"), ("-save in.csv", "replace")],
)
def test_mistakes(run, flags, message):
    assert message in run(f"pca in.csv {flags}", fails=True)
