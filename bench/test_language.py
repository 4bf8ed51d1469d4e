"""Language models, against KenLM and PyTorch. KenLM's programs must be on the PATH."""

import itertools
import re
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

import fastml
from fastml import Corpus, MixtureLM, NeuralLM, NgramModel

from .datasets import penn_treebank
from .peers import peer

pytestmark = pytest.mark.filterwarnings("ignore")
both = pytest.mark.parametrize("contender", ["fastml", "kenlm"])


@pytest.fixture(scope="module")
def folder(corpus, tmp_path_factory):
    """The corpus, with every 17th line held out. lmplz refuses a literal <unk>."""
    folder = tmp_path_factory.mktemp("lm")
    lines = corpus.read_text("utf-8").replace("<unk>", "UNK").splitlines(keepends=True)
    (folder / "test").write_text("".join(lines[::17]), "utf-8")
    del lines[::17]
    (folder / "train").write_text("".join(lines), "utf-8")
    yield folder
    shutil.rmtree(folder)


def lmplz(run, folder, order=5, prune=(0,)):
    files = "-T", folder, "--text", folder / "train", "--arpa", folder / "arpa"
    run("lmplz", "-o", order, "-S", "4G", *files, *["--prune", *prune] * any(prune))


def build(run, contender, folder):
    """Make a model file from the text, unless there is one."""
    if not (model := folder / contender).exists():
        if contender == "kenlm":
            lmplz(run, folder)
            run("build_binary", folder / "arpa", model)
        else:
            run.fastml("lm", "train", "-train", folder / "train", "-output", model)
    return model


@pytest.mark.chart("n-grams, training")
@both
def test_text_to_arpa(race, run, contender, folder):
    def call():
        if contender == "kenlm":
            return lmplz(run, folder)
        return run.fastml("lm", "train", "-train", folder / "train", "-output", folder / "own.arpa")

    race("text to an ARPA file, order 5", call)


@pytest.mark.chart("n-grams, training")
@pytest.mark.parametrize("contender", ["fastml", "fastml, in memory", "kenlm"])
def test_text_to_model(race, run, contender, folder):
    case = "text to a model file, order 5"
    if "memory" in contender:
        code = f"import fastml; fastml.NgramModel().fit({str(folder / 'train')!r}).score('a')"
        return race(case, lambda: run.python("-c", code), rounds=3)
    (folder / contender).unlink(missing_ok=True)

    def judge(path):
        n_ngrams = sum(fastml.load(build(run, "fastml", folder), mmap=True).n_ngrams_)
        return {"bytes for each n-gram": path.stat().st_size / n_ngrams}

    race(case, lambda: build(run, contender, folder), judge)


@both
def test_arpa_to_model(race, run, contender, folder):
    if shutil.which("lmplz"):
        build(run, "kenlm", folder)
    else:
        NgramModel().fit(folder / "train").save_arpa(folder / "arpa")
    own = (lambda: NgramModel.load_arpa(folder / "arpa")) if contender == "fastml" else None
    race(
        "reading lmplz's ARPA file",
        own or (lambda: run("build_binary", folder / "arpa", folder / "kenlm")),
    )


@pytest.mark.chart("n-grams, scoring")
@pytest.mark.parametrize(
    "contender", ["fastml", "fastml, one thread", "fastml, loaded, one thread", "kenlm"]
)
@pytest.mark.parametrize("part", ["test", "train"])
def test_scoring_a_file(race, run, contender, folder, part, threads):
    """Whole commands, but for the loaded model. query has one thread."""
    model, threads = (
        build(run, contender.partition(",")[0], folder),
        1 if "one" in contender else threads,
    )
    case = f"scoring the {part} text"
    if "loaded" in contender:
        (lm := fastml.load(model, mmap=True)).n_jobs = 1
        return race(case, lambda: lm.perplexity(folder / part), lambda own: {"perplexity": own}, 3)

    def call():
        if contender != "kenlm":
            return run.fastml("lm", "score", model, folder / part, "-threads", threads)
        return run("sh", "-c", 'exec query -v summary "$0" < "$1"', model, folder / part)

    def judge(shown):
        return {"perplexity": float(re.search(r"Perplexity\D+([\d.]+)", shown)[1])}

    race(case, call, judge, 3)


@pytest.mark.chart("n-grams, scoring")
@both
@pytest.mark.parametrize("n_lines", [1, 100, 50_000])
def test_one_sentence(race, run, contender, folder, n_lines):
    """A few lines, again and again, stay in the cache."""
    load = fastml.load if contender == "fastml" else peer("kenlm").Model
    model, lines = (
        load(str(build(run, contender, folder))),
        (folder / "test").read_text("utf-8").splitlines(),
    )
    lines = (lines[:n_lines] * (50_000 // min(n_lines, len(lines)) + 1))[:50_000]
    case = f"score() of 50,000 sentences, {len(set(lines)):,} distinct"
    race(case, lambda: sum([model.score(line) for line in lines]), lambda total: {"sum": total}, 5)


@both
@pytest.mark.parametrize("order", [2, 3, 5])
@pytest.mark.parametrize("prune", [[0], [0, 1]])
def test_penn_treebank(race, run, contender, order, prune, tmp_path):
    """The difference is the largest in a word's score: for fastml, from KenLM reading its ARPA
    file, and for KenLM, from fastml."""
    kenlm = peer("kenlm") if contender == "kenlm" or find_spec("kenlm") else None
    for part in "train", "test":
        (tmp_path / part).write_text(penn_treebank(part).read_text().replace("<unk>", "UNK"))
    lines = (tmp_path / "test").read_text().splitlines()

    def call():
        if contender == "fastml":
            return NgramModel(order, prune=prune).fit(tmp_path / "train")
        lmplz(run, tmp_path, order, prune)
        return kenlm.Model(str(tmp_path / "arpa"))

    def scores(model):
        return np.array([own[0] for line in lines for own in model.full_scores(line)])

    def judge(model):
        if not kenlm:
            return {"perplexity": 10 ** -scores(model).mean()}
        own = NgramModel(order, prune=prune).fit(tmp_path / "train")
        own.save_arpa(tmp_path / "own.arpa")
        other = kenlm.Model(str(tmp_path / "own.arpa")) if contender == "fastml" else own
        return {
            "perplexity": 10 ** -scores(model).mean(),
            "difference": abs(scores(model) - scores(other)).max(),
        }

    race(f"Penn Treebank, order {order}, prune {prune}", call, judge)


@pytest.mark.chart("neural language model")
@pytest.mark.parametrize(
    ("contender", "n_epochs"),
    [
        *itertools.product(["fastml", "pytorch"], [1, NeuralLM.n_epochs]),
        ("pytorch, full softmax", 1),
    ],
)
def test_neural(race, contender, n_epochs, threads):
    """PyTorch has the same sampling and optimizer, unless it takes the full softmax."""
    train, valid, test = map(penn_treebank, ("train", "valid", "test"))
    model = NeuralLM(vector_size=128, n_epochs=n_epochs)
    if contender != "fastml":
        peer("torch").set_num_threads(threads)
        from . import torch_lm

        # A model of the same words, to take PyTorch's weights.
        shell = NeuralLM(model.order, 1, 1, n_epochs=1, n_samples=1).fit(train)

    def call():
        if contender == "fastml":
            return model.fit(train)
        stream = np.concatenate([read() for read in shell._words.streams(Corpus(train), threads)])
        steps = torch_lm.plain_steps if "full" in contender else torch_lm.sampled_steps
        shell._network = torch_lm.train(stream, shell._counts, model, steps)
        return shell

    def judge(fitted):
        mixture = MixtureLM([NgramModel(5).fit(train), fitted]).fit(valid)
        return {"perplexity": fitted.perplexity(test), "with the 5-gram": mixture.perplexity(test)}

    race(f"NeuralLM, Penn Treebank, {n_epochs} epochs", call, judge)
