"""The flags of every command that reads a table."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from fastml.cli.flags import POSITIVE, SWITCH, Decorator, all_of, flag

table_flags = all_of(
    flag("encoding", str, "utf-8", "The table's encoding.", metavar="NAME"),
    flag("delimiter", str, None, "What stands between cells; \\t is a tab.  [default: found]",
         metavar="TEXT"),
    flag("header", SWITCH, None, "Whether the table has one.  [default: found]"),
    flag("decimal", click.Choice([".", ","]), None, "The decimal mark.  [default: found]"),
)  # fmt: skip


def feature_flags(keep: str) -> Decorator:
    """Declare the flags of a command that gives a result for each row of numbers."""
    return all_of(
        click.argument("data"),
        flag("output", str, None, "Write each row's result here: CSV, TSV, Parquet or .npy."),
        flag("keep", click.Choice(["all", "others", "none"]), keep,
             "The input's columns to write too; others are those that are not features."),
        flag("plot", str, None, "Draw a picture here: PNG, JPEG, SVG or PDF."),
        flag("save", str, None, "Save the model here."),
        flag("columns", str, None, "The features: names, or positions from 0 such as 1,4-9.  "
             "[default: the numbers that are not ids]", multiple=True, metavar="LIST"),
        flag("ignore", str, None, "Columns that are not features.", multiple=True, metavar="LIST"),
        flag("standardize", SWITCH, 0, "Give each feature mean 0 and deviation 1."),
        flag("blanks", click.Choice(["error", "skip", "mean"]), "error",
             "For a row with a blank feature: stop, give it no result, or fill in the mean."),
        flag("check-totals", SWITCH, 1, "Refuse a row that sums up others."),
        table_flags,
        flag("threads", POSITIVE, None, "[default: every core]"),
    )  # fmt: skip


def folded(text: str) -> str:
    """Return a text without its case, its characters' width or the spaces around it."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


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
