"""Tells how a long job is going: a bar where someone is watching, and log records always."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from fastml._runtime.threads import Result, run_spans

logger = logging.getLogger("fastml")

BAR_DELAY = 2.0  # seconds before a bar appears, so that short jobs print nothing
LOG_INTERVAL = 10.0  # seconds between log records


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Counts finished work from any thread. Use it as a context manager.

    Setting the `fastml` logger's own level above INFO hides the bar as well as the records.
    """

    def __init__(self, label: str, total: int | None, unit: str) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = self._skipped = 0
        self._note = ""
        self._started = self._logged = time.monotonic()
        self._lock = threading.Lock()
        self._wants_bar = logger.level <= logging.INFO and _is_watched()
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def skip(self, amount: int) -> None:
        """Start from work that an earlier process did."""
        self._done = self._skipped = int(amount)

    def advance(self, amount: int, note: str = "") -> None:
        """Count `amount` more units as done. `note` is shown beside the rate."""
        with self._lock:
            self._done += amount
            self._note = note
            now = time.monotonic()
            if self._bar is not None:
                self._bar.set_postfix_str(note, refresh=False)
                self._bar.update(amount)
            elif self._wants_bar and now - self._started >= BAR_DELAY:
                self._open_bar()
            if now - self._logged >= LOG_INTERVAL:
                self._logged = now
                logger.info("%s", self._describe(now - self._started))

    def _open_bar(self) -> None:
        from tqdm import tqdm

        class Bar(tqdm):  # type: ignore[type-arg]
            monitor_interval = 0  # tqdm's monitor thread would outlive the call

        self._bar = Bar(
            desc=self._label,
            total=self._total,
            initial=self._done,
            unit=f" {self._unit}",
            unit_scale=True,
            miniters=1,
            leave=False,
        )

    def _describe(self, seconds: float) -> str:
        rate = (self._done - self._skipped) / seconds
        facts = [f"{self._done:,} {self._unit}", f"{rate:,.0f} {self._unit}/s"]
        if self._total and rate:
            facts += [
                f"{self._done / self._total:.0%}",
                f"{(self._total - self._done) / rate:.0f} s left",
            ]
        return f"{self._label}: {', '.join(filter(None, [*facts, self._note]))}"


def run_watched(
    label: str,
    work: Callable[[int, int], Result],
    total: int,
    cost: float,
    n_threads: int,
    rows_each: int = 1,
) -> list[Result]:
    """As `run_spans`, with progress in rows."""
    if total == 1:  # which can neither be shared nor be partly done
        return [work(0, 1)]

    def watched(start: int, stop: int) -> Result:
        result = work(start, stop)
        progress.advance((stop - start) * rows_each)
        return result

    with Progress(label, total * rows_each, "rows") as progress:
        return run_spans(watched, total, cost, n_threads)
