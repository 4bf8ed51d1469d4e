"""The `fastml` command."""

import os
import sys
from importlib import import_module
from typing import Any

import click

import fastml

# Each command's module.
HOMES = {
    "analogy": "vectors",
    "cluster": "cluster",
    "compress": "compress",
    "convert": "vectors",
    "demo": "demo",
    "evaluate": "vectors",
    "lm": "lm",
    "neighbors": "vectors",
    "neighbours": "vectors",
    "pca": "pca",
    "phrases": "phrases",
    "recommend": "recommend",
    "word2vec": "word2vec",
}
ALIASES = {"neighbors": "neighbours"}


class Commands(click.Group):
    """Imports only the command that is run, and turns a user's mistake into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *HOMES})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            # For a misspelt name, click suggests the nearest of those that have been added.
            for name in [cmd_name] if cmd_name in HOMES else HOMES:
                home = import_module(f"fastml.cli.{HOMES[name]}")
                self.add_command(getattr(home, ALIASES.get(name, name)), name)
        return super().get_command(ctx, cmd_name)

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
