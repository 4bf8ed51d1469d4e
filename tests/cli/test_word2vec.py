from pathlib import Path

import gensim
import numpy as np
import pytest

from fastml import Word2Vec

from ..corpora import purity

pytestmark = pytest.mark.usefixtures("corpus_file")
TRAIN = "word2vec -train corpus.txt -threads 1"


def read(name, binary=False):
    return gensim.models.KeyedVectors.load_word2vec_format(name, binary=binary)


@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("", {"alpha": 0.05}),
        ("-cbow 0 -size 20 -binary 1", {"sg": 1, "vector_size": 20, "alpha": 0.025}),
        (
            "-hs 1 -negative 0 -window 3 -sample 1e-2 -iter 2 -min-count 90 -alpha 0.1 --seed 4",
            {"hs": 1, "negative": 0, "window": 3, "sample": 0.01, "epochs": 2, "min_count": 90}
            | {"alpha": 0.1, "seed": 4},
        ),
    ],
)
def test_the_flags_mean_what_the_parameters_do(run, flags, parameters):
    run(f"{TRAIN} -output out {flags}")
    written = read("out", "-binary 1" in flags)
    min_alpha = parameters["alpha"] * 1e-4
    wv = Word2Vec(corpus_file="corpus.txt", workers=1, min_alpha=min_alpha, **parameters).wv
    assert written.index_to_key == ["</s>", *wv.index_to_key]
    np.testing.assert_array_equal(written.vectors[1:], wv.vectors)
    assert written.vectors[0].any()


def test_a_saved_vocabulary_gives_the_same_vectors(run, sentences):
    run(f"{TRAIN} -save-vocab words")
    assert Path("words").read_text().startswith(f"</s> {len(sentences)}\n")
    run(f"{TRAIN} -output a")
    run(f"{TRAIN} -output b -read-vocab words")
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert purity(read("b")) > 0.95


def test_a_literal_line_end_is_written_once(run):
    Path("corpus.txt").write_text("a a </s>\n" * 9)
    run(f"{TRAIN} -output out")
    assert read("out").index_to_key == ["</s>", "a"]


def test_a_vocabulary_of_other_words_is_an_error(run):
    Path("words").write_text("x 9\ny 9\n")
    assert "no word of corpus.txt" in run(f"{TRAIN} -output out -read-vocab words", fails=True)


def test_classes(run):
    run(f"{TRAIN} -output out -classes 30 -sample 0")
    pairs = [line.split() for line in Path("out").read_text().splitlines()[1:]]
    assert len(pairs) == 200
    assert len({(word[0], label) for word, label in pairs}) == len({label for _, label in pairs})


def test_debug_0_is_silent(run):
    assert run(f"{TRAIN} -output out -debug 0") == ""
    assert "200 words" in run(f"{TRAIN} -output out -debug 1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-train missing.txt -output old", "No such file or directory: missing.txt"),
        ("-train missing.txt -output no/out", "folder does not exist: no/out"),
        ("-train corpus.txt -output corpus.txt", "would replace corpus.txt"),
        ("-train corpus.txt -output old -save-vocab ./old", "would replace old"),
        ("-train corpus.txt -output old -min-count 99999", "vocabulary is empty"),
        ("-train corpus.txt -output old -size 0", "-size"),
        ("-train corpus.txt -output old -negative 0", "train nothing"),
        ("-train corpus.txt -output old -alpha 9", "diverged"),
        ("-train corpus.txt -output old -classes 999", "exceeds the 200 words"),
        ("-train corpus.txt -output old -read-vocab corpus.txt", "corpus.txt, line 1"),
        ("-train corpus.txt -output out -save-vocab old -alpha 9", "diverged"),
        ("-train old -output out", "old, line 2"),
        ("-train corpus.txt", "Give -output"),
    ],
)
def test_a_mistake_gets_one_line_and_harms_no_file(run, tmp_path, flags, message):
    Path("old").write_bytes(b"precious\n\xff")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(f"word2vec -debug 0 {flags}", fails=True).splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_model_files_name_gets_the_model(run):
    run(f"{TRAIN} -output model.fastml")
    run(f"{TRAIN} -output vectors.bin -binary 1")
    wv = Word2Vec.load("model.fastml").wv
    np.testing.assert_array_equal(wv.vectors, read("vectors.bin", True)[wv.index_to_key])
    assert "never compressed" in run(f"{TRAIN} -output model.fastml.gz", fails=True)
    assert "-classes writes text" in run(f"{TRAIN} -output a.fastml -classes 2", fails=True)
