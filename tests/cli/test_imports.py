"""A command imports only what it uses."""

import subprocess
import sys

import numpy as np
import pytest

import fastml

CODE = """
import sys
from fastml.cli import main
try:
    main(sys.argv[1:])
finally:
    print(*sys.modules)
"""
OUTPUTS = "-output out.csv -save model.fastml -plot out.png"


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).random((60, 3))
    np.savetxt("in.csv", X, delimiter=",", header="a,b,c", comments="")
    np.save("half.npy", X.astype(np.float16))
    np.save("many.npy", np.random.default_rng(0).random((20_001, 3)))
    return X


def imported(line, error=None):
    done = subprocess.run(
        [sys.executable, "-c", CODE, *line.split()], capture_output=True, text=True
    )
    assert error in done.stderr if error else not done.returncode, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("cluster in.csv -k 2 -set init=[[0,0,0],[1,1,1]] -set random_state=None", "KMeans"),
        ("cluster many.npy -k 2", "KMeans"),
        ("cluster in.csv -model dbscan -eps 0.3 -set metric=manhattan", "DBSCAN"),
        ("cluster in.csv -model meanshift -standardize 1", "MeanShift"),
        ("pca in.csv -set whiten=true", "PCA"),
        ("pca half.npy", "PCA"),
    ],
)
def test_a_fit_needs_no_scikit_learn_and_loads_as_the_public_class(line, kind, rows):
    assert not {"sklearn", "scipy"} & imported(f"{line} {OUTPUTS}")
    model = fastml.load("model.fastml")
    assert type(model) is getattr(fastml, kind)
    assert len(model.transform(rows) if kind == "PCA" else model.predict(rows)) == len(rows)


def test_the_table_of_eps_needs_no_scikit_learn():
    loaded = imported("cluster in.csv -model dbscan -plot out.png", error="needs -eps")
    assert not {"sklearn", "scipy"} & loaded


def test_help_needs_no_numpy():
    assert "numpy" not in imported("--help")


def test_one_command_imports_no_other_and_no_other_model(tmp_path):
    (tmp_path / "in.txt").write_text("a b c\n" * 9)
    unused = {"fastml.cli.cluster", "fastml.lm.neural", "fastml.text.phrases"}
    assert not unused & imported("lm train -train in.txt -model mle -output lm.fastml")
    assert not {*unused, "multiprocessing"} & imported("lm score lm.fastml in.txt")


def test_a_misspelt_command_is_refused(run):
    assert "No such command 'clusters'" in run("clusters", fails=True)
