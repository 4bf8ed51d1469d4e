"""`fastml pca`: from a table or an array to each row's principal components."""

from typing import TYPE_CHECKING, Any

import click

from fastml.cli.flags import POSITIVE, flag
from fastml.cli.settings import model_of, require_set_once, set_flag
from fastml.cli.tables import feature_flags

if TYPE_CHECKING:
    from fastml.cli.job import Job

SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
MAX_SHOWN, N_WEIGHTS = 10, 3


def _describe(job: "Job", model: Any, labels: list[str]) -> None:
    from fastml.cli.job import counted

    shares, names = model.explained_variance_ratio_, job.features.names
    job.say(f"Kept {counted(len(shares), 'component')}, with {shares.sum():.1%} of the variance.")
    weights = (
        ", ".join(f"{own[i]:+.2f} {names[i]}" for i in (-abs(own)).argsort()[:N_WEIGHTS])
        for own in model.components_[:MAX_SHOWN]
    )
    table = [
        ["component", *labels[:MAX_SHOWN]],
        ["share", *(f"{share:.1%}" for share in shares[:MAX_SHOWN])],
        ["total", *(f"{total:.1%}" for total in shares.cumsum()[:MAX_SHOWN])],
        ["largest weights", *weights],
    ]
    job.show(table, len(shares) - MAX_SHOWN, "more component")


@click.command(no_args_is_help=True)
@flag("k", POSITIVE, None, "Components to keep.  [default: 2]")
@flag("variance", SHARE, None, "Or the share of the variance to keep, such as 0.95.")
@set_flag
@feature_flags(keep="others")
def pca(data: str, **flags: Any) -> None:
    """Project the rows of a CSV, TSV, Parquet or .npy file onto their principal components.

    \b
    fastml pca wines.csv -standardize 1 -output scores.csv -plot scores.png
    fastml pca vectors.npy -variance 0.95 -output reduced.npy -save pca.fastml
    """
    import fastml
    from fastml.cli.job import start
    from fastml.decomposition.plain_pca import PCA

    if flags["k"] and flags["variance"]:
        raise ValueError("give either -k or -variance")
    require_set_once(flags, {"k": "n_components", "variance": "n_components"})
    with start(data, flags) as job:
        if (flags["k"] or 0) > min(job.X.shape):
            raise ValueError(f"-k {flags['k']} exceeds the {min(job.X.shape)} components there are")
        wanted = flags["k"] or flags["variance"] or min(2, *job.X.shape)
        model = model_of(PCA, {"n_components": wanted}, flags["set"])
        scores = model.fit(job.X).transform(job.X)
        if not scores.size:
            raise ValueError("n_components leaves no component; use -k or -variance")
        labels = [f"pc{i + 1}" for i in range(scores.shape[1])]
        _describe(job, model, labels)
        job.finish(model, scores, labels)
        if flags["plot"]:
            from fastml.plot.canvas import component_names

            with job.plotting(2) as (left, right):
                fastml.plot.explained_variance(model, ax=left)
                fastml.plot.clusters(scores[:, :2], names=component_names(model), ax=right)
