"""What `fastml cluster` and `fastml pca` do before and after their fit."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from fastml._neighbors.points import summarize
from fastml._runtime.arrays import Doubles
from fastml._runtime.files import replacing
from fastml._runtime.inputs import as_matrix
from fastml._runtime.threads import count_threads, thread_limit
from fastml.cli.common import check_outputs, reporting
from fastml.cli.features import Features, open_features
from fastml.cli.results import check_result_name, write_results

PLOTS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
MAX_LISTED = 30
DOMINANT = 0.9  # one column's share of the variance, past which the others hardly count


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED:,} more" * (len(names) > MAX_LISTED)
    return ", ".join(names[:MAX_LISTED]) + more


def counted(n: int, noun: str) -> str:
    """Return "1 row" or "1,000 rows"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _moments(X: NDArray[Any]) -> tuple[Doubles, Doubles]:
    """Return the columns' means and deviations. A constant column's deviation is exactly 0."""
    summary = summarize(as_matrix(X), count_threads())
    return summary.means, np.sqrt(np.maximum(summary.variances, 0))


class Job:
    """The rows to fit, `X`, and the ways out for what is made of them."""

    def __init__(self, path: str, features: Features, flags: Mapping[str, Any]) -> None:
        self.features, self.flags, self.X = features, flags, features.numbers
        self.mean, self.scale = np.zeros(len(features.used)), np.ones(len(features.used))
        n_titles = getattr(features.source, "n_titles", 0)
        below = f", below {counted(n_titles, 'title line')}" * bool(n_titles)
        self.say(f"Read {counted(len(self.X), 'row')} of {path}{below}.")
        self.say(f"Features ({len(features.used):,}): {_listed(features.names)}.")
        # Each column that was judged to be no feature is named, however many there are.
        judged = {i: why for i, why in sorted(features.unused.items()) if why != "not chosen"}
        if judged:
            listed = ", ".join(f"{features.name(i)} ({why})" for i, why in judged.items())
            self.say(f"Not features: {listed}. To choose otherwise, use -columns.")
        if features.is_blank.any():
            self._settle_blanks()
        if flags["standardize"]:
            self._standardize()
        elif features.header and len(features.used) > 1:
            self._note_scales()

    def say(self, text: str) -> None:
        """Print part of the summary. If results go to standard output, they are alone there."""
        click.echo(text, err=self.flags["output"] in ("/dev/stdout", "/dev/fd/1"))

    def show(self, columns: Sequence[Sequence[str]], n_more: int, noun: str) -> None:
        """Print a table, and say how many rows it lacks."""
        padded = ([cell.rjust(max(map(len, own))) for cell in own] for own in columns)
        lines = ["  ".join(row) for row in zip(*padded, strict=True)]
        self.say("\n".join(["", *lines, *[f"and {counted(n_more, noun)}"] * (n_more > 0), ""]))

    def _settle_blanks(self) -> None:
        rows, is_nan = counted(int(self.features.is_blank.sum()), "row"), np.isnan(self.X)
        if is_nan.all(axis=0).any():
            raise ValueError(f"{self.features.names[is_nan.all(axis=0).argmax()]} has no numbers")
        if self.flags["blanks"] == "mean":
            self.X = np.where(is_nan, np.nanmean(self.X, axis=0, dtype=float), self.X)
            self.say(f"Filled the blanks of {rows} with their columns' means.")
            return
        if self.features.is_blank.all():
            raise ValueError("every row has a blank; use -blanks mean or -ignore COLUMN")
        self.X = self.X[~self.features.is_blank]
        self.say(f"Skipped {rows} with blanks, whose results are blank.")

    def _standardize(self) -> None:
        self.mean, deviations = _moments(self.X)
        if not (is_finite := np.isfinite(deviations)).all():
            raise ValueError(f"{self.features.names[is_finite.argmin()]} is too large to square")
        self.scale = np.where(deviations > 0, deviations, 1)
        self.X = self.X - self.mean
        self.X /= self.scale
        self.say("Standardized each feature to mean 0 and deviation 1.")

    def _note_scales(self) -> None:
        deviations = _moments(self.X)[1]
        if 0 < (largest := deviations.max()) < np.inf:
            share = 1 / np.square(deviations / largest).sum()
            if share > DOMINANT:
                name = self.features.names[deviations.argmax()]
                self.say(f"{name} has {share:.1%} of the variance; -standardize 1 evens that out.")

    def finish(self, model: Any, results: NDArray[Any], names: Sequence[str]) -> None:
        """Write the results and the model, where the flags ask for them."""
        if output := self.flags["output"]:
            if len(results) < len(is_blank := self.features.is_blank):
                whole = np.ma.array(
                    np.zeros((len(is_blank), *results.shape[1:]), results.dtype), mask=True
                )
                whole[~is_blank], results = results, whole
            names = write_results(output, self.features, self.flags["keep"], results, names)
            self.say(f"Wrote {output}{f', with {_listed(names)}' * bool(names)}.")
        if path := self.flags["save"]:
            model.columns_ = self.features.names
            model.column_means_, model.column_scales_ = self.mean.tolist(), self.scale.tolist()
            model.save(path)
            how = "; give it (X - column_means_) / column_scales_" * self.flags["standardize"]
            self.say(f"Saved {path}{how}.")

    def axis_names(self) -> list[str]:
        """Return the features' names, or positions in place of those that no font can show."""
        from fastml.plot.fonts import as_text

        names = self.features.names
        for place, name in enumerate(names[:2]):
            try:
                as_text(name)
            except ValueError:
                names[place] = f"column {self.features.used[place]}"
        return names

    @contextmanager
    def plotting(self, n_panels: int = 1) -> Iterator[Any]:
        """Yield axes side by side, and then write their figure to `-plot`."""
        from matplotlib.figure import Figure

        from fastml.plot.canvas import FIGURE

        (width, height), path = FIGURE["figsize"], self.flags["plot"]
        figure = Figure(**FIGURE)
        figure.set_size_inches(width * (1 + n_panels) / 2, height)
        yield figure.subplots(1, n_panels)
        with replacing(path) as file:
            figure.savefig(file, format=Path(path).suffix[1:].lower())
        self.say(f"Drew {path}.")


@contextmanager
def start(path: str, flags: Mapping[str, Any]) -> Iterator[Job]:
    """Check the outputs, read the file, and say what was read."""
    flags = {**flags, "output": "/dev/stdout" if flags["output"] == "-" else flags["output"]}
    path = "/dev/stdin" if path == "-" else path
    check_outputs([flags["output"], flags["save"], flags["plot"]], [path])
    if flags["output"]:
        check_result_name(flags["output"])
    if flags["plot"]:
        if Path(flags["plot"]).suffix.lower() not in PLOTS:
            raise ValueError(f"cannot draw {flags['plot']}; end its name in {', '.join(PLOTS)}")
        import fastml.plot  # noqa: F401  (so that a missing extra shows before the fit)
    with (
        thread_limit(count_threads(flags["threads"])),
        reporting(False),
        warnings.catch_warnings(),
        open_features(path, flags) as features,
    ):
        warnings.showwarning = lambda text, *_: click.echo(f"Warning: {text}", err=True)
        yield Job(path, features, flags)
