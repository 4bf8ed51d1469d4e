"""`fastml lm`: trains language models, and scores and generates text."""

import os
import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from fastml.cli.flags import COUNT, POSITIVE, SWITCH, corpus_flags, flag, read_corpus, tokenizer_of
from fastml.cli.settings import literal, model_of, set_flag

if TYPE_CHECKING:
    from fastml.lm.base import LanguageModel

SMOOTHINGS = ("kneser-ney", "add-k", "mle")


@click.group(no_args_is_help=True)
def lm() -> None:
    """Train n-gram and neural language models, and score and generate text."""


def _is_arpa(path: str) -> bool:
    from fastml._runtime.files import COMPRESSED

    _, arpa, ending = os.path.basename(path).lower().rpartition(".arpa")
    if arpa and ending in (".zst", ".zip", ".lz4"):
        raise click.UsageError(
            f"{path}: an ARPA file may be compressed as {', '.join(COMPRESSED)}."
        )
    return path == "/dev/stdout" or bool(arpa and ending in ("", *COMPRESSED))


def _open(path: str, threads: int | None, encoding: str = "utf-8") -> "LanguageModel":
    import fastml
    from fastml._runtime.model_file import is_model_file
    from fastml.lm.base import LanguageModel

    if not is_model_file(path):
        return fastml.NgramModel.load_arpa(path, encoding=encoding, n_jobs=threads)
    if not isinstance(model := fastml.load(path, mmap=True), LanguageModel):
        raise ValueError(f"{path} holds a {type(model).__name__}, which is no language model")
    model.n_jobs = threads
    return model


def _write(model: Any, path: str) -> None:
    if _is_arpa(path):
        model.save_arpa(path)
    else:
        model.save(path)


@lm.command(no_args_is_help=True)
@corpus_flags
@flag(
    "output",
    str,
    None,
    "A model file, or an ARPA file if it ends in .arpa. Repeatable.",
    required=True,
    multiple=True,
)
@flag("model", click.Choice([*SMOOTHINGS, "neural"]), SMOOTHINGS[0], "")
@flag("order", POSITIVE, 5, "The words of context, plus one.")
@flag("min-count", POSITIVE, 1, "Rarer words count as <unk>.")
@flag("prune", str, None, "For each order, the count to drop up to, such as 0,0,1.", metavar="LIST")
@flag(
    "memory",
    click.FloatRange(0, 1e9),
    None,
    "Gigabytes, past which n-grams go to disk.  [default: half]",
)
@flag("valid", str, None, "Held-out text: its perplexity is reported, and stops a neural model.")
@flag("vectors", str, None, "Word vectors for a neural model to start from.")
@set_flag
def train(**flags: Any) -> None:
    """Train a model on text with a sentence on each line.

    \b
    fastml lm train -train corpus.txt -output model.fastml -output model.arpa
    fastml lm train -train corpus.txt -valid held-out.txt -model neural -output net.fastml
    """
    import fastml
    from fastml._runtime.threads import count_threads
    from fastml.cli.common import check_outputs, open_vectors, reporting
    from fastml.text.files import find_files

    flags["output"] = ["/dev/stdout" if path == "-" else path for path in flags["output"]]
    are_arpa = list(map(_is_arpa, flags["output"]))
    inputs = find_files([*flags["train"], *filter(None, [flags["valid"]])])
    check_outputs(flags["output"], [*inputs, flags["vectors"]])
    settings, is_neural = (
        {name: flags[name] for name in ("order", "min_count")},
        flags["model"] == "neural",
    )
    for name in ("prune", "memory") if is_neural else ("vectors",):
        if flags[name] is not None:
            raise click.UsageError(f"-{name} is not for -model {flags['model']}.")
    if is_neural:
        if any(are_arpa):
            raise click.UsageError("An ARPA file cannot hold a neural model.")
        settings["init_vectors"] = flags["vectors"] and open_vectors(flags["vectors"])
    else:
        settings["smoothing"] = flags["model"].replace("-", "_")
        settings["memory_budget"] = None if flags["memory"] is None else int(flags["memory"] * 1e9)
        if flags["prune"] is not None:
            settings["prune"] = list(map(literal, flags["prune"].replace(",", " ").split()))
    model = model_of(fastml.NeuralLM if is_neural else fastml.NgramModel, settings, flags["set"])
    with fastml.thread_limit(count_threads(flags["threads"])), reporting(flags["debug"] > 1):
        corpus = read_corpus(flags["train"], flags)
        valid = read_corpus([flags["valid"]], flags) if flags["valid"] else None
        model.fit(corpus, *[valid] * is_neural)
        summary = f"{corpus.n_words:,} words, {len(model.vocabulary):,} in the vocabulary"
        summary += "" if is_neural else f", {sum(model.n_ngrams_):,} n-grams"
        del corpus
        for path in flags["output"]:
            _write(model, path)
        summary += f"; validation perplexity {model.perplexity(valid):.2f}" if valid else ""
    if flags["debug"]:
        click.echo(summary, err=True)


@lm.command(no_args_is_help=True)
@click.argument("model")
@click.argument("text", required=False)
@flag("lines", SWITCH, 0, "Print each line's log10 probability, and not the perplexity.")
@flag(
    "tokenizer",
    str,
    None,
    "A function such as jieba:lcut. Blank lines then get no score.",
    metavar="NAME",
)
@flag("encoding", str, "utf-8", "The text's encoding.", metavar="NAME")
@flag("threads", POSITIVE, None, "[default: every core]")
def score(
    model: str,
    text: str | None,
    lines: int,
    tokenizer: str | None,
    encoding: str,
    threads: int | None,
) -> None:
    """Score a text, or standard input, with a model file or an ARPA file."""
    from fastml import Corpus
    from fastml.cli.common import reporting, standard_input
    from fastml.text.files import find_files

    with reporting(True), standard_input() if text in (None, "-") else nullcontext(text) as text:
        assert text is not None
        find_files([text])
        opened = _open(model, threads)
        source = (
            Corpus(text, tokenizer_of(tokenizer), encoding=encoding, workers=threads)
            if tokenizer
            else text
        )
        if lines:
            sys.stdout.writelines(
                f"{own:.6f}\n" for own in opened.score_batch(source, encoding=encoding).tolist()
            )
            return
        found = opened.perplexity(source, encoding=encoding)
    click.echo(
        f"Perplexity: {found:.4f}\nWithout unknown words: {found.known_only:.4f}\n"
        f"Unknown words: {found.n_unknown:,} ({found.unknown_rate:.2%})\n"
        f"Tokens: {found.n_tokens:,}, in {found.n_sentences:,} sentences"
    )


@lm.command(no_args_is_help=True)
@click.argument("model")
@click.argument("start", nargs=-1)
@flag("n", POSITIVE, 1, "Sentences.")
@flag("words", POSITIVE, 100, "The most to add to each.")
@flag("temperature", click.FloatRange(0), 1.0, "Lower is likelier; 0 takes the likeliest word.")
@flag("seed", COUNT, None, "[default: a new one]")
def generate(
    model: str, start: tuple[str, ...], n: int, words: int, temperature: float, seed: int | None
) -> None:
    """Sample sentences, which begin with the words given."""
    import numpy as np

    opened, random = _open(model, None), np.random.default_rng(seed)
    for _ in range(n):
        click.echo(
            " ".join(
                [*start, *map(str, opened.generate(words, " ".join(start), temperature, random))]
            )
        )


@lm.command(no_args_is_help=True)
@click.argument("models", nargs=-1, required=True)
@flag("valid", str, None, "Held-out text to fit the weights on.", required=True)
@flag("output", str, None, "The mixture's model file.", required=True)
@flag("tokenizer", str, None, "A function such as jieba:lcut.", metavar="NAME")
@flag("encoding", str, "utf-8", "The text's encoding.", metavar="NAME")
def mix(
    models: tuple[str, ...], valid: str, output: str, tokenizer: str | None, encoding: str
) -> None:
    """Interpolate models."""
    from fastml import Corpus, MixtureLM
    from fastml.cli.common import check_outputs
    from fastml.text.files import find_files

    check_outputs([output], [*models, *find_files([valid])])
    if _is_arpa(output):
        raise click.UsageError("An ARPA file cannot hold a mixture.")
    mixture = MixtureLM([_open(path, None) for path in models])
    mixture.fit(
        Corpus(valid, tokenizer_of(tokenizer or mixture._words.tokenizer), encoding=encoding)
    )
    mixture.save(output)
    click.echo(
        "\n".join(
            f"{weight:.4f}\t{path}" for weight, path in zip(mixture.weights_, models, strict=True)
        )
    )


@lm.command(no_args_is_help=True)
@click.argument("model")
@click.argument("output")
@flag("encoding", str, "utf-8", "That of an ARPA file to read.", metavar="NAME")
def convert(model: str, output: str, encoding: str) -> None:
    """Turn an ARPA file into a model file, which opens sooner; or back, if OUTPUT ends in .arpa."""
    from fastml.cli.common import check_outputs, reporting

    check_outputs([output], [model])
    with reporting(True):
        if not hasattr(opened := _open(model, None, encoding), "save_arpa"):
            raise ValueError(f"{model} holds a {type(opened).__name__}, and only n-grams convert")
        _write(opened, output)
