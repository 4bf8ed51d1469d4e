import re
from pathlib import Path

import pytest

import fastml

from ..corpora import write_lines
from ..lm.reference import zipf_sentences


@pytest.fixture(autouse=True)
def texts(run):
    write_lines(Path("train.txt"), zipf_sentences())
    write_lines(Path("test.txt"), zipf_sentences(30, 45, seed=1))
    run("lm train -train train.txt -order 3 -prune 0,0,1 -output lm.fastml -output lm.arpa")


def perplexity(shown):
    return float(re.match(r"Perplexity: (\S+)", shown)[1])


def test_training_and_scoring(run):
    wanted = fastml.NgramModel(3, prune=[0, 0, 1]).fit("train.txt")
    run("lm convert lm.arpa back.fastml")
    for model in "lm.fastml", "lm.arpa", "back.fastml":
        assert perplexity(run(f"lm score {model} test.txt")) == pytest.approx(
            wanted.perplexity("test.txt"), abs=1e-3
        )
    lines = run("lm score lm.fastml -lines 1", input="w1 w2\n\nw3").split()
    assert list(map(float, lines)) == pytest.approx(wanted.score_batch(["w1 w2", "", "w3"]))


def test_a_network_and_a_mixture(run):
    run("word2vec -train train.txt -output v.bin -binary 1 -size 8")
    line = (
        "lm train -train train.txt -model neural -vectors v.bin -set hidden_size=9 -valid test.txt"
    )
    assert "validation perplexity" in run(f"{line} -output net.fastml")
    run("lm mix lm.arpa net.fastml -valid test.txt -output mix.fastml")
    found = [perplexity(run(f"lm score {name}.fastml test.txt")) for name in ("mix", "net", "lm")]
    assert found[0] <= min(found[1:])


def test_generating(run):
    shown = run("lm generate lm.fastml w1 w2 -n 5 -words 3 -seed 0")
    assert shown == run("lm generate lm.fastml w1 w2 -n 5 -words 3 -seed 0")
    assert re.fullmatch(r"(w1 w2( w\d+){0,3}\n){5}", shown)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train -train train.txt -output train.txt", "would replace"),
        ("train -train train.txt -output x -order 0", "-order"),
        ("train -train train.txt -output x -prune 0,a", "prune must be an integer"),
        ("train -train train.txt -output x.arpa -model neural", "cannot hold a neural"),
        ("train -train train.txt -output x -model neural -prune 0", "not for -model neural"),
        ("score train.txt test.txt", "not an ARPA file"),
        ("score lm.fastml none.txt", "No such file"),
    ],
)
def test_mistakes(run, line, message):
    assert message in run(f"lm {line}", fails=True)


def test_an_error_names_standard_input(run):
    shown = run("lm score lm.fastml", fails=True, input=b"w1\nw2 \xff\n")
    assert shown.startswith("Error: standard input, line 2")
