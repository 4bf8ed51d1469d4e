"""Tells a long job when to save its state: on a timer, and when the process is asked to stop."""

import signal
import threading
import time
from typing import Any, Self

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Pauses:
    """Inside its `with` block, Ctrl-C and SIGTERM wait for `carry_on`. A second Ctrl-C does not.

    Python gives signals to the main thread alone, so other threads get only the timer.
    """

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._deadline = time.monotonic() + interval
        self._handlers: dict[int, Any] = {}
        self._held: int | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, error_type: object = None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        held, self._held = self._held, None
        if held is not None and error_type is None:
            signal.raise_signal(held)

    def _hold(self, number: int, _: object) -> None:
        self._held = number
        if number == signal.SIGINT:
            signal.signal(number, self._handlers[number])

    def is_due(self) -> bool:
        """Tell whether to save now. Any thread may ask."""
        return self._held is not None or time.monotonic() >= self._deadline

    def carry_on(self) -> None:
        """Say that the state is saved. A signal that was held now has its usual effect."""
        self._deadline = time.monotonic() + self._interval
        if self._held is not None:
            self.__exit__()
            self.__enter__()  # the program's own handler chose to go on
