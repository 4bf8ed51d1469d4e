"""`fastml cluster`: from a table or an array to each row's cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NoReturn

import click

from fastml.cli.flags import POSITIVE, flag
from fastml.cli.settings import model_of, require_set_once, set_flag
from fastml.cli.tables import feature_flags

if TYPE_CHECKING:
    from fastml.cli.job import Job

# Each model's class, and the parameter that each of its flags sets.
MODELS = {
    "kmeans": ("KMeans", {"k": "n_clusters"}),
    "dbscan": ("DBSCAN", {"eps": "eps", "min_samples": "min_samples"}),
    "meanshift": ("MeanShift", {"bandwidth": "bandwidth"}),
}
DISTANCE = click.FloatRange(0, min_open=True)
BANDWIDTH_ROWS = 10_000  # the estimate measures every pair
MAX_SHOWN, MAX_COLUMNS_SHOWN = 20, 6


def _model(flags: dict[str, Any]) -> Any:
    kind, own = MODELS[flags["model"]]
    for other, (_, names) in MODELS.items():
        for name in names:
            if flags[name] is not None and name not in own:
                raise ValueError(f"-{name.replace('_', '-')} is for -model {other}")
    require_set_once(flags, own)
    given = {parameter: flags[name] for name, parameter in own.items() if flags[name] is not None}
    # No eps suits all data, so the class's own is not taken.
    given = {"eps": None, "random_state": flags["seed"]} | given
    home = import_module(f"fastml.cluster.plain_{flags['model']}")
    return model_of(getattr(home, kind), given, flags["set"])


def _ask_for_eps(job: "Job", model: Any) -> NoReturn:
    import fastml

    how = {name: getattr(model, name) for name in ("metric", "metric_params", "p")}
    job.say(f"\n{fastml.scan_eps(job.X, model.min_samples, **how)}\n")
    if job.flags["plot"]:
        with job.plotting() as ax:
            fastml.plot.k_distances(job.X, model.min_samples, ax=ax, **how)
    raise ValueError("DBSCAN needs -eps; take one from the table, where the clusters hold steady")


def _estimate_bandwidth(job: "Job", model: Any) -> None:
    from fastml import estimate_bandwidth

    n = BANDWIDTH_ROWS if len(job.X) > BANDWIDTH_ROWS else None
    reach = estimate_bandwidth(job.X, n_samples=n, random_state=job.flags["seed"])
    if not reach:
        raise ValueError(
            "the rows are too few or too alike to suggest a bandwidth; give -bandwidth"
        )
    model.bandwidth = reach / 2 if model.kernel == "gaussian" else reach
    job.say(f"Estimated -bandwidth {model.bandwidth:.6g}{f' from {n:,} random rows' if n else ''}.")


def _describe(job: "Job", model: Any) -> None:
    """Show the largest clusters, with their means in the file's units if the features are few."""
    import numpy as np

    from fastml.cli.job import counted

    codes = model.labels_ + 1
    sizes, n = np.bincount(codes), len(codes)
    found = np.flatnonzero(sizes[1:]) + 1
    facts = f"Found {counted(len(found), 'cluster')}"
    if sizes[0] or job.flags["model"] == "dbscan":
        facts += f" and {counted(sizes[0], 'outlier')} ({sizes[0] / n:.1%}), labelled -1"
    if hasattr(model, "inertia_"):
        facts += f"; inertia {model.inertia_:.6g} after {counted(model.n_iter_, 'iteration')}"
    job.say(f"{facts}.")
    shown = np.sort(found[np.argsort(-sizes[found], kind="stable")[:MAX_SHOWN]])
    table = [["cluster", *map(str, shown - 1)], ["rows", *(f"{own:,}" for own in sizes[shown])]]
    table.append(["share", *(f"{own / n:.1%}" for own in sizes[shown])])
    for i, name in enumerate(job.features.names if job.X.shape[1] <= MAX_COLUMNS_SHOWN else ()):
        means = np.bincount(codes, job.X[:, i])[shown] / sizes[shown] * job.scale[i] + job.mean[i]
        table.append([f"mean {name}", *(f"{mean:.6g}" for mean in means)])
    if len(shown):
        job.show(table, len(found) - len(shown), "smaller cluster")


@click.command(no_args_is_help=True)
@flag("model", click.Choice(list(MODELS)), "kmeans", "")
@flag("k", POSITIVE, None, "K-means' clusters.  [default: 8]")
@flag("eps", DISTANCE, None, "DBSCAN's radius. Without it, you get a table to choose from.")
@flag("min-samples", POSITIVE, None, "The rows within it that make a core point.  [default: 5]")
@flag("bandwidth", DISTANCE, None, "MeanShift's radius.  [default: estimated]")
@set_flag
@flag("seed", click.IntRange(0, 2**32 - 1), 0, "The same seed gives the same clusters.")
@feature_flags(keep="all")
def cluster(data: str, **flags: Any) -> None:
    """Cluster the rows of a CSV, TSV, Parquet or .npy file.

    \b
    fastml cluster customers.csv -k 5 -standardize 1 -output segments.csv -plot segments.png
    fastml cluster points.npy -model dbscan -eps 0.3 -output labels.npy
    """
    import fastml
    from fastml.cli.job import start

    model = _model(flags)
    with start(data, flags) as job:
        if flags["model"] == "dbscan" and model.eps is None:
            _ask_for_eps(job, model)
        if flags["model"] == "meanshift" and model.bandwidth is None:
            _estimate_bandwidth(job, model)
        _describe(job, model.fit(job.X))
        job.finish(model, model.labels_, ["cluster"])
        if flags["plot"]:
            X, centres = job.X, getattr(model, "cluster_centers_", None)
            if flags["standardize"] and X.shape[1] <= 2:  # the axes are then the file's columns
                X = X * job.scale + job.mean
                centres = None if centres is None else centres * job.scale + job.mean
            with job.plotting() as ax:
                fastml.plot.clusters(X, model.labels_, centres, names=job.axis_names(), ax=ax)
