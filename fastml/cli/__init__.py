"""The `fastml` command."""

import os
import sys
from typing import Any

import click

import fastml
from fastml.cli.cluster import cluster
from fastml.cli.compress import compress
from fastml.cli.demo import demo
from fastml.cli.lm import lm
from fastml.cli.pca import pca
from fastml.cli.phrases import phrases
from fastml.cli.recommend import recommend
from fastml.cli.vectors import analogy, convert, evaluate, neighbours
from fastml.cli.word2vec import word2vec


class Commands(click.Group):
    """Turns a user's mistake into one line and a non-zero exit."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            place = f": {os.fsdecode(error.filename)}" if error.filename else ""
            raise click.ClickException(f"{error.strerror or error}{place}") from error
        except Exception as error:
            # A note says where in the user's text their own tokenizer failed.
            if notes := getattr(error, "__notes__", None):
                raise click.ClickException(f"{notes[-1]}: {error!r}") from error
            if isinstance(error, ValueError | ImportError | MemoryError | FloatingPointError):
                raise click.ClickException(str(error) or "out of memory") from error
            raise
        except KeyboardInterrupt:
            click.echo("\nInterrupted", err=True)
            sys.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "-help", "--help"]})
@click.version_option(fastml.__version__, prog_name="fastml")
def main() -> None:
    """The classic workhorses of machine learning, several times sooner."""


@main.command()
def config() -> None:
    """Show the versions, instruction set and threads in use."""
    fastml.show_config()


for command in (
    demo,
    word2vec,
    phrases,
    neighbours,
    analogy,
    evaluate,
    convert,
    cluster,
    pca,
    compress,
    recommend,
    lm,
):
    main.add_command(command)
main.add_command(neighbours, "neighbors")
