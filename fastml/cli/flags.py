"""Flags in word2vec.c's style, and the ones that every command for a corpus takes."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from fastml import Corpus

Decorator = Callable[[Any], Any]

SWITCH = click.IntRange(0, 1)
POSITIVE = click.IntRange(1)
COUNT = click.IntRange(0)
ERRORS = click.Choice(["strict", "replace", "ignore"])


def flag(name: str, kind: Any, default: Any, text: str, **more: Any) -> Decorator:
    """Declare `-name`, and `--name` for those who expect it."""
    if not isinstance(kind, click.Choice):
        more.setdefault("metavar", "FILE" if kind is str else "0|1" if kind is SWITCH else "N")
    if default is not None:
        more["default"] = default
    return click.option(f"-{name}", f"--{name}", type=kind, help=text, show_default=True, **more)


def all_of(*flags: Decorator) -> Decorator:
    """Declare several flags as one."""
    return lambda command: reduce(lambda inner, own: own(inner), reversed(flags), command)


corpus_flags = all_of(
    flag("train", str, None, "A file, folder or quoted glob, a sentence a line. Repeatable.",
         required=True, multiple=True),
    flag("tokenizer", str, None, "words, chars, or a function such as jieba:lcut.  "
         "[default: split at whitespace]", metavar="NAME"),
    flag("encoding", str, "utf-8", "The text's encoding.", metavar="NAME"),
    flag("errors", ERRORS, "strict", "What to do with bytes that do not fit the encoding."),
    flag("cache-dir", str, None, "Keep the split text here for later runs.", metavar="FOLDER"),
    flag("check-segmented", SWITCH, 1, "Refuse Chinese text that has not been split into words."),
    flag("threads", POSITIVE, None, "Threads.  [default: every core]"),
    flag("debug", COUNT, 2, "0 prints only errors, 1 a summary, 2 progress too."),
)  # fmt: skip


def tokenizer_of(name: str | None) -> str | Callable[[str], Iterable[str]] | None:
    """Return what `-tokenizer` names."""
    if name in (None, "words", "chars"):
        return name
    assert name is not None
    module, _, attributes = name.partition(":") if ":" in name else name.rpartition(".")
    sys.path.append(os.getcwd())
    try:
        function: Any = reduce(getattr, attributes.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"-tokenizer {name}: {error}; give words, chars or an installed module:function"
        ) from None
    finally:
        sys.path.remove(os.getcwd())
    if not callable(function):
        raise ValueError(f"-tokenizer {name} is not a function")
    return function  # type: ignore[no-any-return]


def read_corpus(patterns: Sequence[str], flags: Mapping[str, Any]) -> "Corpus":
    """Read the corpus that `corpus_flags` describe."""
    from fastml import Corpus

    corpus = Corpus(
        list(patterns),
        tokenizer_of(flags["tokenizer"]),
        encoding=flags["encoding"],
        errors=flags["errors"],
        cache_dir=flags["cache_dir"],
        check_segmented=bool(flags["check_segmented"]),
    )
    if not corpus.n_words:
        raise ValueError(f"{corpus.name} is empty: it has no words")
    return corpus
