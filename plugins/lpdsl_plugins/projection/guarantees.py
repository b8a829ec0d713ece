"""What the scenarios at hand say about future ones from the same distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence

CONFIDENCE = 0.95


def generalisation_gap(rows: int, columns: int, k: int, scenarios: int) -> float:
    """√(n·k²·ln(mk) / N): how far the mean ratio in training may exceed the future one, up to a constant.

    It follows from the pseudo-dimension Õ(nk²) of projected LPs. From 1 on, it says nothing.
    """
    return math.sqrt(columns * k**2 * math.log(max(rows * k, 2)) / max(scenarios, 1))


def confidence_bound(ratios: Sequence[float]) -> float | None:
    """A lower limit on the expected ratio, from independent held-out ratios between 0 and 1.

    It is Hoeffding's bound in its relative-entropy form, which is far tighter near 1 than the usual one.
    """
    if not ratios:
        return None
    mean, allowed = sum(ratios) / len(ratios), -math.log(1 - CONFIDENCE) / len(ratios)
    low, high = 0.0, mean
    while high - low > 1e-9:
        middle = (low + high) / 2
        pairs = (mean, middle), (1 - mean, 1 - middle)
        entropy = sum(seen * math.log(seen / true) for seen, true in pairs if seen > 0)
        low, high = (middle, high) if entropy > allowed else (low, middle)
    return low
