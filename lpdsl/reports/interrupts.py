"""Ctrl-C at the moments when stopping at once would lose something."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def catching_interrupt(interrupted: threading.Event) -> Iterator[None]:
    """Within this, the first Ctrl-C only sets `interrupted`, and a second raises `KeyboardInterrupt`."""

    def ask_to_stop() -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    with _on_interrupt(ask_to_stop):
        yield


@contextmanager
def deferring_interrupt() -> Iterator[None]:
    """Within this, Ctrl-C waits until the end."""
    interrupted = threading.Event()
    with _on_interrupt(interrupted.set):
        yield
    if interrupted.is_set():
        raise KeyboardInterrupt


@contextmanager
def _on_interrupt(action: Callable[[], None]) -> Iterator[None]:
    # A program that handles or ignores Ctrl-C itself is left to do so.
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda number, frame: action())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
