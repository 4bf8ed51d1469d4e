"""The `fastml` command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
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


def _as_typed(error: click.UsageError, typed: list[str]) -> click.UsageError:
    """Name an unknown flag in full, where click has taken -name for the letters -n -a -m -e."""
    if not (isinstance(error, click.NoSuchOption) and error.ctx):
        return error
    from difflib import get_close_matches

    known = [name for own in error.ctx.command.get_params(error.ctx) for name in own.opts]
    flags = (word.partition("=")[0] for word in typed if word.startswith(error.option_name))
    name = next((flag for flag in flags if flag not in known), error.option_name)
    alike = [own for own in known if own.startswith("--") == name.startswith("--")]
    return click.NoSuchOption(name, possibilities=get_close_matches(name, alike))


@contextmanager
def _without_usage(typed: list[str]) -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        raise click.UsageError(_as_typed(error, typed).format_message()) from error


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

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _without_usage(list(args)):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _without_usage(list(ctx.args)):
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
