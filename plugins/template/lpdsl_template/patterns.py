"""The ways to cut a roll. A pattern says how many pieces of each width it gives."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Pattern = tuple[int, ...]


def count_patterns(widths: Ints, roll_width: int) -> float:
    ways = np.ones(roll_width + 1)
    for width in widths:
        for room in range(width, roll_width + 1, width):
            stretch = ways[room : room + width]
            stretch += ways[room - width : room][: len(stretch)]
    return float(ways[-1])


def all_patterns(widths: Ints, roll_width: int) -> Ints:
    patterns = np.zeros((1, 0), np.int64)
    for done, width in enumerate(widths):
        choices = (roll_width - patterns @ widths[:done]) // width + 1
        counts = np.arange(choices.sum()) - np.repeat(choices.cumsum() - choices, choices)
        patterns = np.column_stack([np.repeat(patterns, choices, axis=0), counts])
    return patterns


def patterns_worth(more_than: float, worth: Floats, widths: Ints, roll_width: int) -> Iterator[Pattern]:
    """Every pattern whose pieces are worth more than a sum, the best one first."""
    # A knapsack by dynamic programming: best[i, room] is the most that the first i widths earn in that room.
    best = np.zeros((len(widths) + 1, roll_width + 1))
    for piece, width in enumerate(widths):
        row = best[piece + 1]
        row[:] = best[piece]
        count = 1
        while (room := count * width) <= roll_width:
            row[room:] = np.maximum(row[room:], row[:-room] + count * worth[piece])
            count *= 2
    waiting: list[tuple[Pattern, int, float]] = [((), roll_width, 0.0)]
    while waiting:
        chosen, room, earned = waiting.pop()
        piece = len(widths) - len(chosen) - 1
        if piece < 0:
            yield chosen
            continue
        counts = np.arange(room // widths[piece] + 1)
        left, gained = room - counts * widths[piece], earned + counts * worth[piece]
        reach = gained + best[piece, left]
        promising = counts[reach > more_than]
        waiting += [((int(n), *chosen), left[n], gained[n]) for n in promising[reach[promising].argsort()]]
