"""Writes the results as Markdown and as JSON."""

import json
import platform
import re
from collections.abc import Iterable, Iterator
from datetime import date
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from fastml._runtime._dispatch import active_isa
from fastml._runtime.machine import usable_cores, usable_memory

from .results import OURS, Case

PACKAGES = """fastml numpy scipy gensim scikit-learn scikit-learn-intelex faiss-cpu dask dask-ml
    dbscan implicit kenlm libmf scikit-surprise similaripy torch pandas""".split()  # noqa: SIM905


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or "unknown"


def setting(threads: int) -> dict[str, Any]:
    """Describe the machine and the software."""
    found = {name: next(iter(distributions(name=name)), None) for name in PACKAGES}
    return {
        "date": date.today().isoformat(),
        "processor": _processor(),
        "cores": usable_cores(),
        "memory, GB": round(usable_memory() / 1e9, 1),
        "system": f"{platform.system()} {platform.machine()}",
        "instruction set": active_isa(),
        "threads": threads,
        "python": platform.python_version(),
        "versions": {name: own.version if own else "missing" for name, own in found.items()},
    }


def _markdown(header: str, rows: Iterable[Iterable[str]]) -> Iterator[str]:
    names = header.split("; ")
    for cells in names, ["---"] * len(names), *rows:
        yield f"| {' | '.join(' '.join(cell.replace('|', '/').split()) for cell in cells)} |"


def _ratio(ratio: float | None, is_rival: bool = True) -> str:
    if ratio is None:
        return ""
    return f"**{ratio:.2g}x, a loss**" if is_rival and ratio < 1 else f"{ratio:.2f}x"


def _row(case: Case, name: str) -> list[str]:
    entry = case.entries[name]
    if not entry.times:
        return [case.name, name, "", "", "", entry.absence or ""]
    ratio = "" if name == OURS else _ratio(case.ratio_of(name), not name.startswith(OURS))
    peak = "" if entry.peak_megabytes is None else f"{entry.peak_megabytes:,.0f}"
    notes = [f"{score} {value:.6g}" for score, value in entry.quality.items()]
    notes += ["inexact"] * entry.is_inexact + [entry.absence] * bool(entry.absence)
    return [case.name, name, f"{entry.seconds:.3g}", ratio, peak, ", ".join(notes)]


def _standing(case: Case) -> list[str]:
    return [case.name, _ratio(case.ratio), case.fastest_peer or "", ", ".join(case.missing)]


def table(cases: list[Case], facts: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of the report."""
    for name, value in facts.items():
        own = "; ".join(map(" ".join, value.items())) if isinstance(value, dict) else value
        yield f"- {name}: {own}"
    yield "\nA ratio is a contender's median time over fastml's. Peak memory is a command's whole"
    yield "process, or what a call adds to its process. Quality is a mean over the seeds.\n"
    rows = (_row(case, name) for case in cases for name in case.entries)
    yield from _markdown("case; contender; seconds; ratio; peak MB; quality", rows)
    yield "\nAgainst the fastest peer that is not inexact, the worst first:\n"
    ranked = sorted((c for c in cases if c.ratio or c.missing), key=lambda case: case.ratio or 0)
    yield from _markdown("case; ratio; fastest peer; missing or failed", map(_standing, ranked))


def _as_json(case: Case) -> dict[str, Any]:
    contenders = {
        name: {
            "seconds": entry.seconds if entry.times else None,
            "runs": entry.times,
            "peak_megabytes": entry.peak_megabytes,
            "quality": entry.quality,
            "absence": entry.absence,
        }
        for name, entry in case.entries.items()
    }
    own = {"case": case.name, "job": case.job, "ratio": case.ratio}
    return own | {"fastest_peer": case.fastest_peer, "contenders": contenders}


def write(folder: Path, cases: list[Case], facts: dict[str, Any]) -> None:
    """Write report.md and report.json."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.md").write_text("\n".join(table(cases, facts)) + "\n", "utf-8")
    whole = {"setting": facts, "cases": list(map(_as_json, cases))}
    (folder / "report.json").write_text(json.dumps(whole, indent=1) + "\n", "utf-8")
