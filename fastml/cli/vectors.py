"""The commands that take word vectors: neighbours, analogy, evaluate and convert."""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from fastml.cli.common import check_outputs, open_vectors
from fastml.cli.flags import ERRORS, POSITIVE, all_of, flag

if TYPE_CHECKING:
    from fastml import KeyedVectors

vector_flags = all_of(
    click.argument("vectors"),
    flag("limit", POSITIVE, None, "Read only the first words."),
    flag("encoding", str, "utf-8", "The encoding of the words in VECTORS.", metavar="NAME"),
    flag("unicode-errors", ERRORS, "strict", "What to do with words that do not fit it."),
    flag(
        "duplicates", click.Choice(["error", "first"]), "error", "What to do with a repeated word."
    ),
)
topn_flag = flag("topn", POSITIVE, 10, "Answers for each query.")


def _queries(given: Sequence[str], size: int) -> Iterator[list[list[str]]]:
    """Yield batches of queries: from the arguments, or else from standard input."""
    lines = () if given else sys.stdin if sys.stdin.isatty() else [sys.stdin.read()]
    for words in [list(given)] if given else (t.removeprefix("\ufeff").split() for t in lines):
        if len(words) % size:
            raise ValueError(f"each query is {size} words, and {len(words)} were given")
        yield [words[start : start + size] for start in range(0, len(words), size)]


def _keys_spelt(word: str, wv: "KeyedVectors") -> list[str | int]:
    spelt: list[str | int] = [int(word)] if re.fullmatch(r"-?[0-9]{1,18}", word) else []
    # In an ASCII locale, UTF-8 arrives as escaped bytes. An accent may be a character of its own.
    with suppress(UnicodeError):
        word = word.encode(errors="surrogateescape").decode()
    forms = [unicodedata.normalize(form, word) for form in ("NFD", "NFC")]
    return [key for key in [*forms, *spelt, word] if key in wv]


def _answer(wv: "KeyedVectors", words: Sequence[str], size: int, topn: int) -> None:
    """Print the query, an answer and its cosine on each line, with tabs between them."""
    has_failed = False
    for batch in _queries(words, size):
        keys = {word: key for query in batch for word in query for key in _keys_spelt(word, wv)}
        for word in dict.fromkeys(word for query in batch for word in query if word not in keys):
            click.echo(f"Error: {word!r} has no vector", err=True)
            has_failed = True
        known = [[keys[word] for word in query] for query in batch if keys.keys() >= set(query)]
        n_negative = size // 2
        positive, negative = [q[n_negative:] for q in known], [q[:n_negative] for q in known]
        for query, found in zip(
            known, wv.most_similar_batch(positive, negative, topn), strict=True
        ):
            asked = " ".join(map(str, query))
            click.echo("".join(f"{asked}\t{key}\t{score:.4f}\n" for key, score in found), nl=False)
    if has_failed:
        sys.exit(1)


@click.command(no_args_is_help=True)
@vector_flags
@topn_flag
@click.argument("words", nargs=-1)
def neighbours(vectors: str, words: tuple[str, ...], topn: int, **how: Any) -> None:
    """Show the nearest words to each of WORDS, or to each word of standard input."""
    _answer(open_vectors(vectors, mmap=True, **how), words, 1, topn)


@click.command(no_args_is_help=True)
@vector_flags
@topn_flag
@click.argument("words", nargs=-1)
def analogy(vectors: str, words: tuple[str, ...], topn: int, **how: Any) -> None:
    """Answer "man is to king as woman is to what?", for each three WORDS or of standard input.

    \b
    fastml analogy vectors.bin man king woman
    """
    _answer(open_vectors(vectors, mmap=True, **how), words, 3, topn)


@click.command(no_args_is_help=True)
@vector_flags
@flag("analogies", str, None, "Four words a line, under ': section' lines.", multiple=True)
@flag("pairs", str, None, "Two words and a score on each line.", multiple=True)
@flag("pairs-encoding", str, "utf-8", "The encoding of -pairs.", metavar="NAME")
@flag("restrict-vocab", POSITIVE, 300_000, "Only the first words count as known.")
def evaluate(
    vectors: str,
    analogies: tuple[str, ...],
    pairs: tuple[str, ...],
    pairs_encoding: str,
    restrict_vocab: int,
    **how: Any,
) -> None:
    """Score VECTORS on analogy questions and on judgements of similarity."""
    if not (analogies or pairs):
        raise click.UsageError("Give -analogies, -pairs or both.")
    wv = open_vectors(vectors, **how)
    for path in analogies:
        _, sections = wv.evaluate_word_analogies(path, restrict_vocab)
        for section in sections:
            right, asked = len(section["correct"]), len(section["correct"] + section["incorrect"])
            score = f"{right / asked:.1%} ({right} of {asked})" if asked else "no known questions"
            click.echo(f"{path}\t{section['section']}\t{score}")
    for path in pairs:
        pearson, spearman, unknown = wv.evaluate_word_pairs(
            path, None, pairs_encoding, restrict_vocab
        )
        click.echo(
            f"{path}\tSpearman {spearman.statistic:.4f}\tPearson {pearson.statistic:.4f}\t"
            f"{unknown:.1f}% of the pairs unknown"
        )


@click.command(no_args_is_help=True)
@vector_flags
@click.argument("output")
@flag("to", click.Choice(["text", "binary", "glove", "fastml"]), None,
      "[default: binary for .bin, fastml for .fastml, otherwise text]")  # fmt: skip
def convert(vectors: str, output: str, to: str | None, **how: Any) -> None:
    """Write VECTORS in another format. OUTPUT is compressed if it ends in .gz, .bz2 or .xz."""
    from fastml._runtime.files import is_compressed

    check_outputs([output], [vectors])
    name = output.rpartition(".")[0] if is_compressed(output) else output
    to = to or {"bin": "binary", "fastml": "fastml"}.get(name.rpartition(".")[2].lower(), "text")
    if to == "fastml" and is_compressed(output):
        raise ValueError("a model file is never compressed, so that it can be mapped")
    wv = open_vectors(vectors, **how)
    if to == "fastml":
        wv.save(output)
    else:
        wv.save_word2vec_format(output, binary=to == "binary", write_header=to != "glove")
