"""`fastml recommend`: from a file of ratings or purchases to everyone's top list."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from fastml.cli.flags import COUNT, POSITIVE, SWITCH, flag
from fastml.cli.settings import literal, model_of, set_flag
from fastml.cli.tables import folded, in_flags, table_flags, table_options

if TYPE_CHECKING:
    from fastml import Ratings

MODELS = {
    "als": "ImplicitALS",
    "item-knn": "ItemKNN",
    "user-knn": "UserKNN",
    "svd": "SVDRecommender",
    "sgd": "LatentFactorModel",
    "popular": "Popularity",
}


def _read(path: str, flags: dict[str, Any]) -> "Ratings":
    from fastml import Ratings

    options = table_options(flags) | {name: flags[name] for name in ("duplicates", "missing")}
    for role in "user", "item", "rating", "time":
        options[role] = False if flags[role] == "none" else flags[role]
    options |= {
        name: bool(flags[name])
        for name in ("wide", "dayfirst", "skip_blank_ids")
        if flags[name] is not None
    }
    with in_flags():
        return Ratings.read(path, **options)


def _twins(ids: Iterable[Any]) -> list[list[str]]:
    """Return the groups of ids that differ only in case, width or how an accent is stored."""
    groups: dict[str, list[str]] = {}
    for own in ids:
        groups.setdefault(folded(str(own)), []).append(str(own))
    return [group for group in groups.values() if len(group) > 1]


def _split(ratings: "Ratings", flags: dict[str, Any]) -> tuple["Ratings", "Ratings", str]:
    if flags["test_last"]:
        return *ratings.split(last=flags["test_last"]), f"each user's last {flags['test_last']}"
    if at := flags["test_from"]:
        moment = literal(at)
        return *ratings.split(
            at=moment if isinstance(moment, int | float) else at
        ), f"those from {at}"
    share = 0.2 if flags["test"] is None else flags["test"]
    return *ratings.split(share, random_state=flags["seed"]), f"a random {100 * share:g}%"


@click.command(no_args_is_help=True)
@click.argument("ratings")
@flag("output", str, None, "Write each user's top list here: CSV, TSV or Parquet.")
@flag("model", click.Choice(list(MODELS)), "als", "sgd predicts stars best, and ranks poorly.")
@set_flag
@flag("n", POSITIVE, 10, "Items on a list.")
@flag("exclude-seen", SWITCH, 1, "Leave out what a user already has.")
@flag("save", str, None, "Save the model here.")
@flag(
    "test",
    click.FloatRange(0, 1, max_open=True),
    None,
    "The share to evaluate on; 0 for no evaluation.  [default: 0.2]",
)
@flag("min-rating", float, None, "The least test rating that is a hit.  [default: above 0]")
@flag("test-last", POSITIVE, None, "Or each user's latest so many.")
@flag("test-from", str, None, "Or the ratings from this time on.", metavar="TIME")
@flag(
    "user",
    str,
    None,
    "Its column, by name or by position from 0.  [default: found]",
    metavar="COLUMN",
)
@flag("item", str, None, "Likewise.", metavar="COLUMN")
@flag("rating", str, None, "Likewise, or none.", metavar="COLUMN")
@flag("time", str, None, "Likewise, or none.", metavar="COLUMN")
@flag(
    "duplicates",
    click.Choice(["last", "mean", "sum", "error"]),
    None,
    "For a pair with several rows.  [default: last, but sum for counts]",
)
@flag("wide", SWITCH, None, "Whether it is a grid of users by items.  [default: found]")
@flag("missing", float, None, "A value that means unrated, such as 0.")
@flag("skip-blank-ids", SWITCH, 0, "Leave out the rows that have no user or no item.")
@table_flags
@flag("dayfirst", SWITCH, None, "Whether 1/2/2024 is in February.  [default: found]")
@flag("seed", COUNT, 0, "For the split and the model.")
@flag("threads", POSITIVE, None, "[default: every core]")
def recommend(ratings: str, **flags: Any) -> None:
    """Evaluate a recommender on a table of ratings or purchases, and write everyone's top list.

    The lists and the saved model come from a second fit, on all the ratings.

    \b
    fastml recommend orders.csv -output top10.csv
    fastml recommend ratings.dat -model item-knn -set k=100 -test-last 5
    """
    import fastml
    from fastml._runtime.threads import count_threads
    from fastml._tables.writing import check_table_name
    from fastml.cli.common import check_outputs, reporting

    flags["output"] = "/dev/stdout" if flags["output"] == "-" else flags["output"]
    check_table_name(flags["output"] or "")
    check_outputs([flags["output"], flags["save"]], [ratings])
    if sum(flags[name] is not None for name in ("test", "test_last", "test_from")) > 1:
        raise click.UsageError("Give only one of -test, -test-last and -test-from.")
    model, n, seen = (
        model_of(
            getattr(fastml, MODELS[flags["model"]]), {"random_state": flags["seed"]}, flags["set"]
        ),
        flags["n"],
        bool(flags["exclude_seen"]),
    )
    # The lists alone go to standard output, if they go there.
    aside = flags["output"] in ("/dev/stdout", "/dev/fd/1")
    with fastml.thread_limit(count_threads(flags["threads"])), reporting(True):
        whole = _read(ratings, flags)
        click.echo(f"Read {repr(whole)[1:-1]}.", err=aside)
        if whole.columns:
            names = (f"{role} {name}" for role, name in whole.columns.items())
            click.echo(f"Columns: {', '.join(names)}.", err=aside)
        for role, ids in ("user", whole.user_ids), ("item", whole.item_ids):
            if ids.dtype.kind in "OU" and (twins := _twins(ids.tolist())):
                click.echo(
                    f"Warning: {sum(map(len, twins)):,} {role} ids are spelt nearly alike and "
                    f"count apart, such as {twins[0][:2]!a}.",
                    err=True,
                )
        if flags["test"] != 0:
            train, test, how = _split(whole, flags)
            model.fit(train)
            with in_flags():
                result = fastml.evaluate(
                    model, test, n, min_rating=flags["min_rating"], exclude_seen=seen
                )
            click.echo(f"Held out {len(test):,} ratings: {how}.\n\n{result.table()}\n", err=aside)
            if result.popularity and result.recall < result.popularity.recall:
                other = "item-knn" if flags["model"] == "als" else "als"
                click.echo(
                    f"These lists are worse than the best-sellers; try -model {other}.", err=aside
                )
        elif flags["model"] == "sgd" and flags["output"]:
            click.echo(
                "sgd predicts stars, and ranks poorly; for top lists, try -model als.", err=aside
            )
        if flags["output"] or flags["save"]:
            model.fit(whole)
        if flags["save"]:
            model.save(flags["save"])
        if flags["output"]:
            top = model.recommend(n=n, exclude_seen=seen)
            top.write(flags["output"])
            click.echo(f"Wrote {len(top):,} recommendations to {flags['output']}.", err=aside)
