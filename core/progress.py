"""Progress on standard error: a bar on a terminal, and a periodic line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

LOG_INTERVAL_S = 60.0
BAR_REDRAWS_PER_S = 2


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def format_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


class ProgressTracker:
    """Call it with each amount of finished work."""

    def __init__(self, total: float | None, show: Callable[[ProgressTracker], None]) -> None:
        self.done, self.total = 0.0, total
        self._show = show
        self._started = time.monotonic()

    def __call__(self, amount: float = 1) -> None:
        self.update(self.done + amount, self.total)

    def update(self, done: float, total: float | None) -> None:
        """Set the progress of work whose `total` is known only after it starts."""
        self.done, self.total = done, total
        self._show(self)

    def __str__(self) -> str:
        if not (self.total and self.done):
            return ""
        remaining_s = (time.monotonic() - self._started) * max(self.total / self.done - 1, 0)
        return f"{self.done / self.total:.0%}, about {format_duration(remaining_s)} left"


@contextmanager
def show_progress(description: str, total: float | None = None) -> Iterator[ProgressTracker]:
    """With no `total`, it shows only `description`. The bar is removed when the block exits."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    with (_render_bar if is_terminal else _render_log)(description) as show:
        tracker = ProgressTracker(total, show)
        tracker(0)
        yield tracker


@contextmanager
def _render_bar(description: str) -> Iterator[Callable[[ProgressTracker], None]]:

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.fields[estimate]}"),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=BAR_REDRAWS_PER_S,
    ) as bar:
        row = bar.add_task(description, total=None, estimate="")
        yield lambda tracker: bar.update(row, completed=tracker.done, total=tracker.total, estimate=str(tracker))


@contextmanager
def _render_log(description: str) -> Iterator[Callable[[ProgressTracker], None]]:
    next_log_time = time.monotonic() + LOG_INTERVAL_S

    def log_progress(tracker: ProgressTracker) -> None:
        nonlocal next_log_time
        if time.monotonic() >= next_log_time:
            next_log_time = time.monotonic() + LOG_INTERVAL_S
            print(f"{description}: {tracker}", file=sys.stderr, flush=True)

    yield log_progress


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
