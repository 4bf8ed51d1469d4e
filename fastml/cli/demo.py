"""`fastml demo`: trains on the docstrings that came with Python, NumPy and SciPy."""

import re
import sysconfig
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import click

EPOCHS = 15
WORDS = ("matrix", "integer", "gaussian", "socket", "directory", "thread", "sine", "error")
SKIPPED_FOLDERS = {"site-packages", "dist-packages", "test", "tests", "idle_test", "__pycache__"}
WORD = re.compile(r"[a-z]{2,}")


def source_files() -> Iterator[Path]:
    """Yield the Python files of the standard library, NumPy and SciPy, without their tests."""
    roots = [Path(sysconfig.get_path("stdlib"))]
    roots += [Path(s.origin).parent for s in map(find_spec, ["numpy", "scipy"]) if s and s.origin]
    while roots:
        for path in sorted(roots.pop().iterdir()):
            if path.suffix == ".py":
                yield path
            elif path.name not in SKIPPED_FOLDERS and path.is_dir():
                roots.append(path)


def docstring_paragraphs() -> Iterator[list[str]]:
    """Yield the words of each distinct paragraph between triple quotes, but not the examples."""
    seen = set()
    for path in source_files():
        for docstring in path.read_text("utf-8", "replace").lower().split('"""')[1::2]:
            for paragraph in docstring.split("\n\n"):
                if ">>>" not in paragraph and paragraph not in seen:
                    seen.add(paragraph)
                    yield WORD.findall(paragraph)


@click.command()
def demo() -> None:
    """Train word2vec on installed docstrings, and show its speed and some neighbours."""
    from fastml import Word2Vec
    from fastml._runtime._dispatch import active_isa
    from fastml._runtime.threads import count_threads

    click.echo("Reading the docstrings of the standard library, NumPy and SciPy ...")
    sentences = list(docstring_paragraphs())
    started = time.perf_counter()
    model = Word2Vec(sentences, sg=1, epochs=EPOCHS)
    seconds = time.perf_counter() - started
    click.echo(
        f"Trained skip-gram on {model.corpus_total_words:,} words for {EPOCHS} epochs in "
        f"{seconds:.1f} s: {model.corpus_total_words * EPOCHS / seconds:,.0f} words per second "
        f"(threads: {count_threads()}, {active_isa()})\n"
    )
    for word in WORDS:
        if word in model.wv:
            neighbours = model.wv.most_similar(word, topn=6, restrict_vocab=3000)
            click.echo(f"{word:>10}: {', '.join(key for key, _ in neighbours)}")
