"""What every benchmark shares: timing side by side, and a Markdown table of the results."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def timed(job: Callable[[], Any], repeats: int = 3, budget: float = 5.0) -> tuple[float, Any]:
    """The best wall time of `repeats` runs, and the last result. None starts after `budget` seconds."""
    best, spent, result = math.inf, 0.0, None
    for _ in range(repeats):
        result = None
        gc.collect()
        started = time.perf_counter()
        result = job()
        seconds = time.perf_counter() - started
        best, spent = min(best, seconds), spent + seconds
        if spent > budget:
            break
    return best, result


def geometric_mean(ratios: Iterable[float]) -> float:
    logs = [math.log(ratio) for ratio in ratios]
    return math.exp(sum(logs) / len(logs))


def print_row(*cells: Any) -> None:
    shown = (f"{c:.3g}" if isinstance(c, float) else f"{c:,}" if isinstance(c, int) else c for c in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def print_heading(headings: Sequence[str]) -> None:
    print()
    print_row(*headings)
    print_row(*["---"] * len(headings))
