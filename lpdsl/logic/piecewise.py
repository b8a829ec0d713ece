"""A piecewise linear function, filled segment by segment:

    e = x[0] + Σ d[k],    t = y[0] + Σ slope[k]·d[k],    0 <= d[k] <= width[k].

Pressed down, a solver fills the segments in order of its own accord wherever the slope rises, so a convex
function stays an LP. At each other kink a binary z keeps the order: every segment of the run before it has
d >= width·z, and every segment of the run after it has d <= width·z.
"""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, runs
from lpdsl.core.errors import Span
from lpdsl.core.linear import Linear
from lpdsl.logic.box import Box
from lpdsl.logic.form import TOLERANCE, Form, Limited, Show
from lpdsl.logic.rewriting import Rewriting


def _segments(starts: Ints) -> tuple[Ints, Ints]:
    """For each segment, its function and its first breakpoint."""
    counts = np.diff(starts) - 1
    return np.repeat(np.arange(len(counts)), counts), runs(starts[:-1], counts)


def interpolated(at: Array, xs: Floats, ys: Floats, starts: Ints) -> Floats:
    """Function `k` at `at[k]`, or NaN outside its breakpoints, which lie from `starts[k]`."""
    owners, points = _segments(starts)
    passed = np.bincount(owners[at[owners] >= xs[points]], minlength=len(at))
    point = starts[:-1] + np.maximum(passed - 1, 0)
    first, last = xs[starts[:-1]], xs[starts[1:] - 1]
    inside = np.clip(at, first, last)
    values = ys[point] + (inside - xs[point]) * (ys[point + 1] - ys[point]) / (xs[point + 1] - xs[point])
    return np.where(np.abs(at - inside) <= TOLERANCE * (1 + np.abs(inside)), values, np.nan)


class Piecewise(Form):
    def __init__(
        self, columns: Ints, span: Span, argument: Linear, xs: Floats, ys: Floats, starts: Ints
    ) -> None:
        super().__init__(columns, span, [argument])
        self.xs, self.ys, self.starts = xs, ys, starts

    def evaluate(self, point: Floats) -> Floats:
        return interpolated(self.arguments[0].at(point), self.xs, self.ys, self.starts)

    def text(self, position: int, show: Show) -> str:
        own = slice(self.starts[position], self.starts[position + 1])
        xs, ys = (", ".join(f"{number:.12g}" for number in numbers[own]) for numbers in (self.xs, self.ys))
        return f"piecewise({show(self.arguments[0], position)}, [{xs}], [{ys}])"

    def bounds(self, box: Box) -> tuple[Floats, Floats, Bools]:
        firsts = self.starts[:-1]
        return (
            np.minimum.reduceat(self.ys, firsts),
            np.maximum.reduceat(self.ys, firsts),
            np.zeros(self.size, bool),
        )

    def implied(self, rewriting: Rewriting) -> list[Limited]:
        return [Limited(self.arguments[0], self.xs[self.starts[:-1]], self.xs[self.starts[1:] - 1])]

    def write(self, rewriting: Rewriting) -> None:
        argument, down, up = self.arguments[0], rewriting.down[self.columns], rewriting.up[self.columns]
        owners, points = _segments(self.starts)
        widths = self.xs[points + 1] - self.xs[points]
        slopes = (self.ys[points + 1] - self.ys[points]) / widths
        fills = Linear.of_columns(rewriting.new_columns(0, widths, len(widths)))
        first, last = self.xs[self.starts[:-1]], self.xs[self.starts[1:] - 1]
        rewriting.define_as(
            self.columns, fills.times(slopes).summed(owners, self.size).plus(self.ys[self.starts[:-1]])
        )

        # A monotone function presses its argument one way only, which keeps a convex form within it convex.
        rises, falls = (np.bincount(owners, sign * slopes > 0, self.size) > 0 for sign in (1, -1))
        least, most = rewriting.declared.range(argument)
        nested = rewriting.mentions_forms(argument)
        may_overfill = nested & (least >= first) & ~(up & rises | down & falls)
        may_underfill = nested & (most <= last) & ~(down & rises | up & falls)
        lower, upper = np.where(may_overfill, -np.inf, first), np.where(may_underfill, np.inf, first)
        rewriting.add_rows(argument - fills.summed(owners, self.size), lower, upper)

        bends = np.diff(slopes)
        bends[np.abs(bends) <= 1e-12 * np.abs(slopes[1:])] = 0
        kinks = (np.diff(owners) == 0) & (down[owners[1:]] & (bends < 0) | up[owners[1:]] & (bends > 0))
        switches = rewriting.binaries(int(kinks.sum()))
        kinks_before = np.append(0, np.cumsum(kinks))
        kink_owners = np.append(owners[1:][kinks], -1)
        for kink, limits in ((kinks_before, (0, np.inf)), (kinks_before - 1, (-np.inf, 0))):
            rows = np.flatnonzero(kink_owners[kink] == owners)
            rewriting.add_rows(fills.take(rows) - switches.take(kink[rows]).times(widths[rows]), *limits)
