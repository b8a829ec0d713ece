"""The line that shows a long solve's objective, bound, gap and time on a terminal."""

from __future__ import annotations

import math
import sys
import threading
from typing import Self

from lpdsl.cli import console
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Progress
from lpdsl.reports.gap import relative_gap
from lpdsl.reports.layout import number, printable

#: A solve that ends sooner shows nothing, and does not pay for importing Rich.
_QUIET_SECONDS = 0.7
_REFRESH_SECONDS = 0.1


class Watch:
    """Within a `with` block, shows what `options.report` was last told."""

    def __init__(self, options: Options, problem: Problem) -> None:
        self._options = options
        self._constant = problem.objective.offset
        self._activity = "solving"
        self._latest = Progress()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if console.is_terminal(sys.stderr) and not self._options.log:
            self._options.report = self._note
            self._thread.start()
        return self

    def __exit__(self, *fault: object) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    def doing(self, activity: str) -> None:
        self._activity, self._latest = activity, Progress()

    def _note(self, progress: Progress) -> None:
        self._latest = progress

    def text(self) -> str:
        options, latest = self._options, self._latest
        objective, bound = (x if x is not None and math.isfinite(x) else None for x in latest[:2])
        gap = relative_gap(objective, bound, self._constant)
        stopping = options.interrupted.is_set()
        parts = [
            "stopping (Ctrl-C again to quit)" if stopping else self._activity,
            f"{options.elapsed:.0f} s",
            "" if objective is None else f"best {number(objective, 8)}",
            "" if bound is None else f"bound {number(bound, 8)}",
            "" if gap is None else f"gap {number(100 * gap, 3)}%",
            printable(latest.note),
        ]
        return "  ".join(filter(None, parts))

    def _show(self) -> None:
        if self._done.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        screen = Console(stderr=True)
        with Live(
            console=screen, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        ) as live:
            while not self._done.is_set():
                live.update(Text(self.text(), "cyan", no_wrap=True, overflow="crop"), refresh=True)
                self._done.wait(_REFRESH_SECONDS)
