"""`fastml word2vec`: word2vec.c's flags, defaults and output."""

import time
from typing import TYPE_CHECKING, Any

import click

from fastml.cli.flags import COUNT, POSITIVE, SWITCH, corpus_flags, flag, read_corpus

if TYPE_CHECKING:
    from fastml import Corpus, KeyedVectors, Word2Vec

# word2vec.c's first row. Its word-analogy program takes row 0 to mean an unknown word.
LINE_END = "</s>"


@click.command(no_args_is_help=True)
@corpus_flags
@flag(
    "output", str, None, "Where to write the vectors or the classes; a .fastml file gets the model."
)
@flag("size", POSITIVE, 100, "Dimensions of a vector.")
@flag("window", POSITIVE, 5, "The furthest that a context word lies from the centre.")
@flag("sample", click.FloatRange(0), 1e-3, "Thin out words more frequent than this; 0 keeps all.")
@flag("hs", SWITCH, 0, "Hierarchical softmax.")
@flag("negative", COUNT, 5, "Negative samples; 0 turns them off.")
@flag("iter", POSITIVE, 5, "Epochs.")
@flag("min-count", COUNT, 5, "Drop words that occur less often than this.")
@flag("alpha", float, None, "Starting rate.  [default: 0.05 for CBOW, 0.025 for skip-gram]")
@flag("classes", COUNT, 0, "Write this many K-means classes instead of vectors.")
@flag("binary", SWITCH, 0, "Write the vectors as float32 instead of text.")
@flag("save-vocab", str, None, "Write each word and its count.")
@flag("read-vocab", str, None, "Take the words and counts from this file.")
@flag("cbow", SWITCH, 1, "1 is CBOW, 0 is skip-gram.")
@flag("seed", COUNT, 1, "With -threads 1, the same seed gives the same file.")
@flag("init-vectors", str, None, "Words that this file has start from its vectors.")
@flag("checkpoint", str, None, "Save the run here as it goes. The same command then resumes.")
@flag("checkpoint-interval", click.FloatRange(0), 300, "Seconds between checkpoints.")
def word2vec(train: tuple[str, ...], output: str | None, debug: int, **flags: Any) -> None:
    """Train word vectors, as word2vec.c does.

    \b
    fastml word2vec -train corpus.txt -output vectors.bin -cbow 0 -size 200 -binary 1
    """
    from fastml import Word2Vec, thread_limit
    from fastml._runtime.threads import count_threads
    from fastml.cli.common import check_outputs, is_model_name, open_vectors, reporting
    from fastml.text.files import find_files
    from fastml.word2vec.vector_files import key_names

    if not (output or flags["save_vocab"]):
        raise click.UsageError("Give -output, or -save-vocab to count the words only.")
    saves_model = is_model_name(output or "")
    if saves_model and flags["classes"]:
        raise ValueError(f"-classes writes text, and {output} names a model file; name another")
    outputs = [output, flags["save_vocab"], flags["checkpoint"]]
    check_outputs(outputs, [])
    check_outputs(outputs, [*find_files(train), flags["read_vocab"], flags["init_vectors"]])
    alpha = flags["alpha"] if flags["alpha"] is not None else 0.05 if flags["cbow"] else 0.025
    model = Word2Vec(
        vector_size=flags["size"],
        window=flags["window"],
        sample=flags["sample"],
        sg=1 - flags["cbow"],
        hs=flags["hs"],
        negative=flags["negative"],
        epochs=flags["iter"],
        min_count=flags["min_count"],
        alpha=alpha,
        min_alpha=alpha * 1e-4,
        seed=flags["seed"],
        init_vectors=open_vectors(flags["init_vectors"]) if flags["init_vectors"] else None,
        checkpoint=flags["checkpoint"],
        checkpoint_interval=flags["checkpoint_interval"],
    )
    started = time.perf_counter()
    with reporting(debug > 1), thread_limit(count_threads(flags["threads"])):
        corpus = read_corpus(train, flags)
        n_lines = _build_vocabulary(model, corpus, flags["read_vocab"])
        key_names(model.wv.index_to_key)  # refuses now what could not be written afterwards
        if flags["classes"] > len(model.wv):
            raise ValueError(f"-classes {flags['classes']} exceeds the {len(model.wv)} words")
        if output:
            n_trained, n_read = model.train(corpus)
            if not n_trained:
                raise ValueError(
                    f"no word of {corpus.name} is in the vocabulary and survives -sample"
                )
            if saves_model:
                model.save(output)
            else:
                _write(model.wv, output, flags["classes"], bool(flags["binary"]))
        if flags["save_vocab"]:
            _write_vocabulary(model.wv, flags["save_vocab"], n_lines)
    if debug and output:
        seconds = time.perf_counter() - started
        click.echo(
            f"Wrote {output}: {len(model.wv):,} words from {n_read // model.epochs:,} tokens, "
            f"in {seconds:.1f} s ({n_read / seconds:,.0f} words/s)",
            err=True,
        )


def _build_vocabulary(model: "Word2Vec", corpus: "Corpus", saved: str | None) -> int:
    """Return the number of lines that the counts come from."""
    from fastml.word2vec.vector_files import read_counts

    if not saved:
        model.build_vocab(corpus)
        return model.corpus_count
    counts = read_counts(saved)
    n_lines = counts.pop(LINE_END, 0)
    model.build_vocab_from_freq(counts)
    return n_lines


def _write_vocabulary(wv: "KeyedVectors", path: str, n_lines: int) -> None:
    from fastml._runtime.files import exporting
    from fastml.word2vec.vector_files import write_values

    counts = {LINE_END: n_lines}
    counts |= zip(map(str, wv.index_to_key), wv._counts().tolist(), strict=True)
    with exporting(path) as file:
        write_values(file, counts, counts.values())


def _write(wv: "KeyedVectors", output: str, n_classes: int, binary: bool) -> None:
    import numpy as np

    from fastml._runtime.files import exporting
    from fastml.word2vec.classes import word_classes
    from fastml.word2vec.vector_files import key_names, write_values, write_vectors

    names = key_names(wv.index_to_key)
    own = wv.get_index(LINE_END, -1)
    order = np.flatnonzero(np.arange(len(wv)) != own)
    with exporting(output) as file:
        if n_classes:
            classes = word_classes(wv._rows, n_classes)
            write_values(file, [LINE_END], [classes[own] if own >= 0 else 0])
            write_values(file, (names[i] for i in order), classes[order].tolist())
            return
        # An untrained row, as in word2vec.c. It is not zero, because readers divide by its length.
        untrained = np.random.default_rng(0).uniform(-0.5, 0.5, wv.vector_size) / wv.vector_size
        first = np.array([wv[LINE_END] if own >= 0 else untrained], np.float32)
        file.write(f"{len(order) + 1} {wv.vector_size}\n".encode())
        write_vectors(file, [LINE_END], first, np.arange(1), binary)
        write_vectors(file, names, wv._rows, order, binary)
