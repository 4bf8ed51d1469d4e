"""`fastml phrases`: rewrites text with its phrases joined."""

from typing import Any

import click

from fastml.cli.flags import POSITIVE, corpus_flags, flag, read_corpus


@click.command(no_args_is_help=True)
@corpus_flags
@flag("output", str, None, "Where to write the text.")
@flag("min-count", POSITIVE, 5, "Rarer pairs are never phrases.")
@flag("threshold", float, None, "The score to pass.  [default: 10, or 0.5 for npmi]")
@flag("scoring", click.Choice(["default", "npmi"]), "default", "How pairs are scored.")
@flag("delimiter", str, "_", "What joins a phrase's words.", metavar="TEXT")
@flag("connectors", str, None, "english, or words with commas between them.", metavar="WORDS")
@flag("save-phrases", str, None, "Write each phrase and its score, best first.")
def phrases(train: tuple[str, ...], output: str | None, debug: int, **flags: Any) -> None:
    """Join words that belong together, such as new_york.

    \b
    fastml phrases -train corpus.txt -output joined.txt -connectors english
    """
    from fastml import ENGLISH_CONNECTOR_WORDS, Phrases, thread_limit
    from fastml._runtime.files import exporting
    from fastml._runtime.threads import count_threads
    from fastml.cli.common import check_outputs, reporting
    from fastml.text.files import find_files
    from fastml.text.vocabulary import count_words
    from fastml.word2vec.vector_files import SEPARATOR, key_names, write_values

    if not (output or flags["save_phrases"]):
        raise click.UsageError("Give -output, -save-phrases or both.")
    if SEPARATOR.search(flags["delimiter"]):
        raise ValueError("-delimiter cannot hold whitespace, which separates the words written")
    check_outputs([output, flags["save_phrases"]], find_files(train))
    named, threshold = flags["connectors"] or "", flags["threshold"]
    model = Phrases(
        min_count=flags["min_count"],
        threshold=(0.5 if flags["scoring"] == "npmi" else 10) if threshold is None else threshold,
        delimiter=flags["delimiter"],
        scoring=flags["scoring"],
        connector_words=(
            ENGLISH_CONNECTOR_WORDS
            if named.lower() == "english"
            else named.replace(",", " ").split()
        ),
    )
    with reporting(debug > 1), thread_limit(count_threads(flags["threads"])):
        corpus = read_corpus(train, flags)
        if flags["tokenizer"] not in (None, "words", "chars"):
            words = count_words(corpus, 1, count_threads()).keys
            if not all(isinstance(word, str) for word in words):
                raise ValueError("phrases are made of strings, and the tokenizer gives integers")
            key_names(words)  # refuses words that hold whitespace
        model.add_vocab(corpus)
        found = model.export_phrases()
        if output:
            with exporting(output) as file:
                file.writelines(text.data for text in model[corpus]._lines())
        if flags["save_phrases"]:
            with exporting(flags["save_phrases"]) as file:
                write_values(file, found, (f"{score:.6g}" for score in found.values()))
    if debug:
        click.echo(f"Found {len(found):,} phrases in {corpus.n_words:,} words", err=True)
