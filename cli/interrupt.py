"""Reliable Ctrl-C handling, for commands that can be stopped at any time."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = "Interrupted. Finished work is kept; give the same command to go on."
INTERRUPTED_STATUS = 128 + signal.SIGINT
EXIT_TIMEOUT_S = 5


@contextmanager
def handle_interrupt() -> Iterator[None]:
    """Exit with INTERRUPTED_STATUS after Ctrl-C, even if a library catches KeyboardInterrupt or wraps it."""
    exit_timer = threading.Timer(EXIT_TIMEOUT_S, _exit_immediately)
    exit_timer.daemon = True

    def handle_signal(*_: object) -> None:
        if exit_timer.ident:
            _exit_immediately()
        exit_timer.start()
        sys.unraisablehook = lambda _: None
        raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGINT, handle_signal)
    try:
        yield
    finally:
        if exit_timer.ident:
            _exit_immediately()
        signal.signal(signal.SIGINT, previous_handler)


def _exit_immediately() -> None:
    show_cursor = "\x1b[?25h" if sys.stderr.isatty() else ""
    os.write(2, f"{show_cursor}{INTERRUPTED}\n".encode())
    os._exit(INTERRUPTED_STATUS)
