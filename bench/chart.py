"""The README's chart: a row for each job, and a dot for every case of it."""

from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from .results import Case

WIN, LOSS, BAR, QUIET = "#14508c", "#c62828", "#b9d3ec", "#555555"
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "font.size": 9}
TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x" if ratio < 1 else f"{ratio:.1f}x"


def _caption(cases: list[Case], ratios: list[float]) -> str:
    peers = sorted({case.fastest_peer for case in cases if case.fastest_peer})
    missing = sorted({name for case in cases for name in case.missing})
    parts = [f"{_times(geometric_mean(ratios))}  {', '.join(peers)}"] if ratios else []
    return "; ".join(parts + [f"missing: {', '.join(missing)}"] * bool(missing)) or "no peer"


def draw(cases: list[Case], facts: dict[str, Any], path: Path) -> None:
    """Draw the cases that belong to a job or, if none does, each case by itself."""
    jobs = defaultdict(list)
    for case in [case for case in cases if case.job] or cases:
        jobs[case.job or case.name].append(case)
    with mpl.rc_context(STYLE):
        figure = Figure((9, 1.1 + 0.26 * len(jobs)), layout="constrained")
        ax = figure.subplots()
        captions, every = [], [0.9, 2.5]
        for row, own in enumerate(jobs.values()):
            every += (ratios := [case.ratio for case in own if case.ratio])
            captions.append(_caption(own, ratios))
            if ratios:
                ax.barh(row, geometric_mean(ratios) - 1, 0.7, 1, color=BAR)
                colours = [WIN if ratio >= 1 else LOSS for ratio in ratios]
                ax.scatter(ratios, [row] * len(ratios), 14, colours, zorder=3)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.axvline(2, color=QUIET, linewidth=0.6, linestyle=":")
        ax.set_xscale("log")
        ax.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
        ax.minorticks_off()
        ax.set(xlim=(min(every) / 1.1, max(every) * 1.2), ylim=(len(jobs) - 0.4, -0.6))
        ax.set_yticks(range(len(jobs)), jobs)
        side = ax.secondary_yaxis("right")
        side.set_yticks(range(len(jobs)), captions, color=QUIET)
        for own in ax, side:
            own.tick_params(axis="y", length=0)
            own.spines[["top", "left", "right"]].set_visible(False)
        ax.set_title("The fastest peer's time over fastml's", loc="left", fontweight="bold")
        ax.set_xlabel(
            f"A dot is a case, and a bar their geometric mean. {facts['threads']} threads, "
            f"{facts['processor']}, {facts['instruction set']}.",
            color=QUIET,
        )
        figure.savefig(path, metadata={"Date": None}, facecolor="white")
