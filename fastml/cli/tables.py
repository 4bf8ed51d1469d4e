"""The flags of every command that reads a table."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from fastml.cli.flags import SWITCH, all_of, flag

table_flags = all_of(
    flag("encoding", str, "utf-8", "The table's encoding.", metavar="NAME"),
    flag("delimiter", str, None, "What stands between cells; \\t is a tab.  [default: found]",
         metavar="TEXT"),
    flag("header", SWITCH, None, "Whether the table has one.  [default: found]"),
    flag("decimal", click.Choice([".", ","]), None, "The decimal mark.  [default: found]"),
)  # fmt: skip


def table_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return what `table_flags` say, as `open_table` takes it."""
    options = {name: flags[name] for name in ("encoding", "delimiter", "decimal")}
    options["delimiter"] = options["delimiter"] and options["delimiter"].replace("\\t", "\t")
    return options | ({} if flags["header"] is None else {"header": bool(flags["header"])})


@contextmanager
def in_flags() -> Iterator[None]:
    """Spell an error's advice, which follows "; pass", in flags."""
    try:
        yield
    except ValueError as error:
        fault, joint, advice = str(error).rpartition("pass ")
        advice = re.sub(r"\b(rating|time)=False", r"\1=none", advice)
        advice = (
            advice.replace("True", "1")
            .replace("False", "0")
            .replace("its encoding", "-encoding")
            .replace("its delimiter", "-delimiter")
        )
        advice = (
            re.sub(r"\b([a-z_]+)=", lambda name: f"-{name[1].replace('_', '-')} ", advice)
            .replace(" ,", ",")
            .replace("  ", " ")
        )
        raise ValueError(fault + joint + advice if joint else str(error)) from None
