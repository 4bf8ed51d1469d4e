"""What a benchmark run finds: each contender's times, memory and quality in each case."""

from dataclasses import dataclass, field
from statistics import fmean, median

OURS = "fastml"
ERROR = "largest relative error"
MAX_ERROR = 0.01  # a peer that is further off has not done the same job


@dataclass
class Entry:
    """One contender's runs of a case. Without any, `absence` says why."""

    times: list[float] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)
    scores: list[dict[str, float]] = field(default_factory=list)
    absence: str | None = None

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def peak_megabytes(self) -> float | None:
        return max(self.peaks) / 1e6 if self.peaks else None

    @property
    def quality(self) -> dict[str, float]:
        names = self.scores[0] if self.scores else []
        return {name: fmean(own[name] for own in self.scores) for name in names}

    @property
    def is_inexact(self) -> bool:
        return self.quality.get(ERROR, 0) > MAX_ERROR


@dataclass
class Case:
    """One job on one input. A contender whose name starts with fastml is no peer."""

    name: str
    job: str | None = None  # its row in the chart
    entries: dict[str, Entry] = field(default_factory=dict)

    def ratio_of(self, contender: str) -> float | None:
        """Return a contender's time over fastml's."""
        ours, own = self.entries.get(OURS, Entry()), self.entries[contender]
        return own.seconds / ours.seconds if ours.times and own.times else None

    @property
    def fastest_peer(self) -> str | None:
        peers = {
            name: entry.seconds
            for name, entry in self.entries.items()
            if entry.times and not name.startswith(OURS) and not entry.is_inexact
        }
        return min(peers, key=peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over fastml's."""
        return self.ratio_of(self.fastest_peer) if self.fastest_peer else None

    @property
    def missing(self) -> list[str]:
        """The peers that are not installed, or that failed."""
        return [
            name
            for name, entry in self.entries.items()
            if entry.absence and entry.absence.startswith(("missing", "failed"))
        ]
