"""Gathers each contender's runs of each case into one table."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean, median
from typing import NamedTuple


class Run(NamedTuple):
    """One timed call, and the quality of what it made."""

    case: str
    contender: str
    seconds: float
    scores: dict[str, float]


def _describe(runs: list[Run]) -> str:
    return ", ".join(
        f"{name} {fmean(run.scores[name] for run in runs):.6g}" for name in runs[0].scores
    )


def table(runs: list[Run]) -> Iterator[str]:
    """Yield a Markdown table of median times and mean scores.

    A ratio is a contender's time over fastml's.
    """
    cases: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        cases[run.case][run.contender].append(run)
    yield "| case | contender | runs | seconds | ratio | quality |"
    yield "| --- | --- | --- | --- | --- | --- |"
    for case, contenders in cases.items():
        times = {name: median(run.seconds for run in own) for name, own in contenders.items()}
        ours = times.get("fastml")
        for name, own in contenders.items():
            ratio = f"{times[name] / ours:.2f}x" if ours and name != "fastml" else ""
            cells = case, name, str(len(own)), f"{times[name]:.3g}", ratio, _describe(own)
            yield f"| {' | '.join(cells)} |"
