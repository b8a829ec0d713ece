"""Bounds on columns, and what they imply for linear expressions."""

from __future__ import annotations

import numpy as np

from lpdsl.core.arrays import Bools, Floats
from lpdsl.core.linear import Linear
from lpdsl.core.sparse import Matrix

#: Coefficients that are whole multiples of 1/2, 1/10, ... still make a sum of integers move in steps.
_DENOMINATORS = (1, 2, 4, 10, 12, 100, 1000, 10_000, 1_000_000)


def matrix_of(linear: Linear) -> Matrix:
    return linear.matrix(1 + max((int(part.columns.max()) for part in linear.terms), default=0))


def collected(linear: Linear) -> Linear:
    """With each column once in a row, so that `x - x` has no bounds to worry about."""
    return Linear.of_matrix(matrix_of(linear), linear.constant)


class Box:
    def __init__(self, lower: Floats, upper: Floats, integral: Bools) -> None:
        self.lower = lower
        self.upper = upper
        #: Which columns take whole values, whether or not the solver is told so.
        self.integral = integral

    def range(self, linear: Linear) -> tuple[Floats, Floats]:
        least, most = linear.constants.astype(np.float64), linear.constants.astype(np.float64)
        for part in linear.terms:
            weights, rows = part.all_coefficients(), part.all_rows()
            with np.errstate(invalid="ignore"):
                ends = np.where(
                    weights == 0, 0, weights * np.stack([self.lower[part.columns], self.upper[part.columns]])
                )
            least += np.bincount(rows, ends.min(axis=0), linear.size)
            most += np.bincount(rows, ends.max(axis=0), linear.size)
        return least, most

    def steps(self, linear: Linear) -> Floats:
        """For each expression, a number of which its terms always sum to a multiple; 0 if there is none."""
        steps = np.zeros(linear.size)
        for denominator in _DENOMINATORS:
            misfits = np.zeros(linear.size)
            for part in linear.terms:
                scaled = part.all_coefficients() * denominator
                whole = np.abs(scaled - np.rint(scaled)) <= 1e-12 * np.abs(scaled)
                misfits += np.bincount(part.all_rows(), ~(whole & self.integral[part.columns]), linear.size)
            steps[(steps == 0) & (misfits == 0)] = 1 / denominator
            if steps.all():
                break
        return steps

    def is_whole(self, linear: Linear) -> Bools:
        return np.asarray((self.steps(linear) == 1) & (linear.constants == np.rint(linear.constants)))
