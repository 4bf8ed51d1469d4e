from itertools import pairwise
from pathlib import Path

import pytest

import fastml

ROYAL = "5 3\nman 1 0 0\nking 1 0 1\nwoman 0 1 0\nqueen 0 1 1\napple -1 -1 0\n"


@pytest.fixture(autouse=True)
def vectors(tmp_path):
    (tmp_path / "royal.txt").write_text(ROYAL)


def test_neighbours(run):
    expected = "man\tking\t0.7071\nqueen\twoman\t0.7071\n"
    assert run("neighbours royal.txt man queen -topn 1") == expected
    assert run("neighbors royal.txt -topn 1", input="man\nqueen\n") == expected
    assert "'pear' has no vector" in run("neighbours royal.txt man pear", fails=True)


def test_analogy(run):
    assert run("analogy royal.txt man king woman -topn 1").startswith("man king woman\tqueen\t0.9")
    assert "each query is 3 words" in run("analogy royal.txt man king", fails=True)


def test_evaluate(run):
    Path("questions").write_text(": royal\nman king woman queen\nman king woman apple\nman a b c\n")
    Path("pairs").write_text("man,king,9\nman,woman,5\nman,apple,1\nman,pear,1\n")
    output = run("evaluate royal.txt -analogies questions -pairs pairs")
    assert "royal\t50.0% (1 of 2)" in output
    assert "Spearman 1.0000\tPearson 1.0000\t25.0%" in output


def test_converting_through_every_format(run):
    steps = ["royal.txt", "a.bin.gz", "b.fastml", "c.glove", "d.txt"]
    for source, target in pairwise(steps):
        run(f"convert {source} {target}" + " -to glove" * (target == "c.glove"))
    assert Path("d.txt").read_text() == ROYAL
    assert Path("c.glove").read_text() == ROYAL.removeprefix("5 3\n")
    assert len(fastml.load("b.fastml")) == 5
    assert "would replace" in run("convert d.txt d.txt", fails=True)


def test_phrases(run):
    Path("raw").write_text("".join(f"Bank of America, {word}!\n" for word in "uvwxyz"))
    flags = "-tokenizer words -connectors english -min-count 2 -threshold 1"
    run(f"phrases -train raw -output out -save-phrases list {flags}")
    assert Path("out").read_text() == "".join(f"bank_of_america {word}\n" for word in "uvwxyz")
    assert Path("list").read_text() == f"bank_of_america {4 / 36 * 15:.6g}\n"


def test_training_on_raw_text(run):
    Path("own_segmenter.py").write_text("def cut(line):\n    return [line[:2], line[2:]]\n")
    for name in "a.raw", "b.raw":
        Path(name).write_text("今天天气很好，我们去公园。\n" * 3, "gbk")  # noqa: RUF001
    line = "word2vec -train '*.raw' -encoding gbk -output out -size 3 -sample 0 -cache-dir cache"
    assert "-tokenizer" in run(line, fails=True)
    assert "installed module:function" in run(f"{line} -tokenizer absent:cut", fails=True)
    run(f"{line} -tokenizer own_segmenter:cut -init-vectors royal.txt")
    assert "今天" in fastml.KeyedVectors.load_word2vec_format("out")


@pytest.mark.parametrize("score", ["n/a", "NaN", "", "#DIV/0!", "8..5"])
def test_a_damaged_first_pair_is_not_a_heading(run, score):
    Path("pairs").write_text(f"king\tqueen\t{score}\nman\tking\t2\nman\tapple\t1\n")
    assert "pairs, line 1" in run("evaluate royal.txt -pairs pairs", fails=True)


def test_pairs_in_another_encoding_or_with_one_score(run):
    Path("pairs").write_text("man\tking\t2\nman\tapple\t1\n", "utf-16")
    assert "Spearman 1.0000" in run("evaluate royal.txt -pairs pairs -pairs-encoding utf-16")
    Path("pairs").write_text("man\tking\t1\nman\tapple\t1\n")
    assert "the same score" in run("evaluate royal.txt -pairs pairs", fails=True)


def test_any_key_can_be_asked_for(run):
    wv = fastml.KeyedVectors(2)
    wv.add_vectors(["new york", 7], [[1, 0], [1, 1]])
    wv.save("any.fastml")
    assert run("neighbours any.fastml 'new york'") == "new york\t7\t0.7071\n"
    assert run("neighbours any.fastml", input="\ufeff7") == "7\tnew york\t0.7071\n"


@pytest.mark.parametrize("command", ["word2vec", "phrases"])
def test_a_tokenizer_that_fails_or_keeps_spaces(run, command):
    line = f"{command} -train in -output out -tokenizer json:loads -min-count 1 -threads 1"
    Path("in").write_text('["red wine", "cheese"]\n')
    assert "'red wine' is empty or holds whitespace" in run(line, fails=True)
    Path("in").write_text('["a"]\n[\n')
    assert "in, line 2: JSONDecodeError" in run(line, fails=True)


@pytest.mark.parametrize("word", ["cafe\u0301", "caf\udcc3\udca9"])
def test_a_query_may_spell_its_accents_otherwise(run, word):
    Path("v.txt").write_text("2 2\ncafé 1 0\ntea 1 1\n", "utf-8")
    assert run(f"neighbours v.txt {word}") == "café\ttea\t0.7071\n"


def test_pairs_with_a_split_accent_or_a_damaged_first_score(run):
    Path("v.txt").write_text("3 2\ncafé 1 0\ntea 1 1\nmilk 0 2\n", "utf-8")
    Path("pairs").write_text("cafe\u0301,tea,9\ncafé,milk,1\n", "utf-8")
    assert "Pearson 1.0000\t0.0% of the pairs unknown" in run("evaluate v.txt -pairs pairs")
    Path("pairs").write_text("tea,milk,about 8.5\ncafé,tea,9\ncafé,milk,1\n", "utf-8")
    assert "line 1: expected two words" in run("evaluate v.txt -pairs pairs", fails=True)
