"""The Gibbs kernel exp(-cost / ε), applied to logarithms at the speed of a matrix product."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein.costs import slices

#: Stands for the logarithm of 0. It is finite, so that differences are never NaN.
NOTHING = -1e100
#: A sum this large has lost no digit to terms that underflowed.
_SAFE = 1e-250
#: Entries in the kernels of one axis. Several such arrays are held at once.
MAX_KERNEL = 50_000_000
#: Entries between two looks at the clock.
LONG_PASS = 4_000_000


def log_of(masses: Floats) -> Floats:
    return np.log(masses, out=np.full(masses.shape, NOTHING), where=masses > 0)


def exp_of(logs: Floats) -> Floats:
    """Overwrites `logs`. Subnormal numbers would make every later product slow."""
    return np.exp(np.maximum(logs, -690.0, out=logs), out=logs)


def _bands(shape: tuple[int, ...], options: lpdsl.Options) -> Iterator[slice]:
    """Runs of a table's rows, with a look at the clock between them."""
    step = max(1, LONG_PASS * shape[-2] // math.prod(shape))
    for first in range(0, shape[-2], step):
        if first and options.overtime.should_stop():
            raise lpdsl.Stopped
        yield slice(first, first + step)


class _Axis:
    """log Σⱼ exp(g[line, j] - table[i, j] / ε), for each line and each i. A table may differ by line.

    While nothing underflows, all lines share one kernel. After that each line has its own, which has
    absorbed a recent `g` (Schmitzer, 2019) and is made again whenever `g` has moved too far. Where those
    would be too large, the sums that underflow are taken afresh each time.
    """

    def __init__(
        self, table: Floats, epsilon: float, options: lpdsl.Options, is_kernel: bool = False
    ) -> None:
        self.table, self.epsilon, self.options = table, epsilon, options
        self.absorbed: Floats | float = 0.0
        self.peaks: Floats | float = 0.0
        self.kernel = table if is_kernel else exp_of(table / -epsilon) if table.ndim == 2 else None

    def transposed(self) -> _Axis:
        """Call it before any sum. The two share their kernel until one of them needs another."""
        other = copy.copy(self)
        other.table = self.table.swapaxes(-1, -2)
        other.kernel = None if self.kernel is None else self.kernel.T
        return other

    def __call__(self, logs: Floats) -> Floats:
        if self.kernel is not None:
            moved = logs - self.absorbed
            top = moved.max(axis=1, keepdims=True)
            moved -= top
            moved = exp_of(moved)
            sums = (
                moved @ self.kernel.T if self.kernel.ndim == 2 else (self.kernel @ moved[..., None])[..., 0]
            )
            is_safe = sums.min() > _SAFE
            if is_safe or (self.table.ndim == 2 and len(logs) * self.table.size > MAX_KERNEL):
                lost = None if is_safe else np.nonzero(sums <= _SAFE)
                result: Floats = np.log(sums, out=sums)
                result += top + self.peaks
                if lost is not None:
                    result[lost] = self._afresh(logs, *lost)
                return result
        self.kernel = None
        kernel = np.empty((len(logs), *self.table.shape[-2:]))
        peaks = np.empty(kernel.shape[:2])
        for rows in _bands(kernel.shape, self.options):
            part = np.divide(self.table[..., rows, :], -self.epsilon, out=kernel[:, rows])
            part += logs[:, None, :]
            peaks[:, rows] = np.maximum(part.max(axis=2), 4 * NOTHING)
            part -= peaks[:, rows, None]
            exp_of(part)
        self.absorbed, self.peaks, self.kernel = logs.copy(), peaks, kernel
        return np.asarray(np.log(kernel.sum(axis=2)) + self.peaks)

    def _afresh(self, logs: Floats, lines: Ints, rows: Ints) -> Floats:
        result = np.empty(len(lines))
        for part in slices(len(lines), logs.shape[1]):
            terms = logs[lines[part]] - self.table[rows[part]] / self.epsilon
            peaks = terms.max(axis=1)
            result[part] = np.log(exp_of(terms - peaks[:, None]).sum(axis=1)) + peaks
        return result


class GibbsKernel:
    """For a cost that is a sum over axes, with a table of costs from 0 up for each.

    A grid has a small table for each of its axes. Any other cost is one table, or one for each distribution.
    """

    def __init__(
        self, tables: Sequence[Floats], epsilon: float, options: lpdsl.Options, is_kernel: bool = False
    ) -> None:
        """A large one raises `Stopped` if a sum goes on well past a limit.

        With `is_kernel`, the tables already hold exp(-cost / ε), and no entry is near underflow.
        """
        self.tables, self.epsilon, self.options = tables, epsilon, options
        self._forward = [_Axis(table, epsilon, options, is_kernel) for table in tables]
        self._backward = [axis.transposed() for axis in self._forward]

    def to_rows(self, g: Floats) -> Floats:
        """log Σⱼ exp(g[k, j] - cost[i, j] / ε)."""
        return _through(self._forward, g)

    def to_columns(self, f: Floats) -> Floats:
        return _through(self._backward, f)

    def into_plan(self, f: Floats, g: Floats) -> Floats:
        """For one table, the matrix exp(f[i] + g[j] - cost[i, j] / ε). It overwrites the kernel."""
        (axis,) = self._forward
        sums = np.exp(f + axis(g[None])[0])
        assert axis.kernel is not None
        plan, moved = axis.kernel.reshape(len(f), len(g)), (g - axis.absorbed).ravel()
        plan *= exp_of(moved - moved.max())
        plan *= (sums / (plan @ np.ones(len(g))))[:, None]
        return plan

    def costs(self, f: Floats, g: Floats) -> Floats:
        """For each k, the cost of the plan exp(f[k, i] + g[k, j] - cost[i, j] / ε)."""
        total = np.zeros(len(f))
        for number, table in enumerate(self.tables):
            if (most := table.max(initial=0, where=table < np.inf)) > 0:
                axes, weighed = list(self._forward), np.empty_like(table)
                for rows in _bands(table.shape, self.options):
                    part = table[..., rows, :]
                    weighed[..., rows, :] = part - self.epsilon * log_of(
                        np.where(part < np.inf, part / most, 1)
                    )
                axes[number] = _Axis(weighed, self.epsilon, self.options)
                total += most * np.exp(f + _through(axes, g)).sum(axis=1)
        return total


def _through(axes: Sequence[_Axis], logs: Floats) -> Floats:
    count = len(logs)
    for axis in reversed(axes):
        height, width = axis.table.shape[-2:]
        logs = axis(logs.reshape(-1, width)).reshape(count, -1, height).swapaxes(1, 2)
    return logs.reshape(count, -1)
