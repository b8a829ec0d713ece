"""An LP as the ellipsoid sees it: half-spaces in the affine subspace of its equalities."""

from __future__ import annotations

import math

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.classical.programs import column_units, sizes_of, unit_rows

#: The work grows with the fourth power of the dimension, and the equalities are factored as a dense matrix.
MAX_DIMENSION = 300
MAX_VARIABLES = 2000
#: Each right-hand side is relaxed by this share of its size, so that a region with any point has a volume.
_GIVE = 1e-9
#: What is left of a unit vector that the equalities cancel.
_CANCELLED = 1e-12


class Region:
    """Minimise `cost @ z` with `normals @ z <= limits`, where x is `units * (origin + basis @ z)`.

    `known` is the plain problem of all rows so far, and grows with what the separators give.
    """

    def __init__(self, problem: lpdsl.Problem) -> None:
        width = problem.column_count
        _require_at_most(MAX_VARIABLES, width, "variables")
        self.known = problem.replace(separators=())
        self._separators = problem.separators
        self._units = column_units(problem.matrix)
        # Bounds are rows too. They come first, so that generated rows can follow the problem's own.
        identity = lpdsl.Matrix(np.arange(width + 1), np.arange(width), np.ones(width), width)
        rows, self._lengths = unit_rows(
            lpdsl.Rows(
                lpdsl.Matrix.stack([identity, problem.matrix], width),
                np.append(problem.lower, problem.row_lower),
                np.append(problem.upper, problem.row_upper),
            ),
            self._units,
        )
        self._sizes = sizes_of(rows.lower, rows.upper)
        #: The size of a typical right-hand side.
        self.typical = float(np.quantile(self._sizes, 0.5, method="lower"))
        self._equal = np.flatnonzero(rows.lower == rows.upper)
        equalities = rows.matrix.take(self._equal).to_dense()
        left, weights, right = np.linalg.svd(equalities, full_matrices=len(equalities) < width)
        rank = int((weights > _CANCELLED).sum())
        self.dimension = width - rank
        _require_at_most(MAX_DIMENSION, self.dimension, "variables beyond those that equalities determine")
        self._inverse = (right[:rank].T / weights[:rank]) @ left[:, :rank].T
        self._basis = right[rank:].T
        self._origin = self._inverse @ rows.lower[self._equal]
        self._origin += self._inverse @ (rows.lower[self._equal] - equalities @ self._origin)

        cost = problem.objective.sense * problem.objective.cost * self._units
        self.cost, length = self._in_flat(cost[None, :], float(np.linalg.norm(cost)))
        self.cost, self._cost_length = self.cost[0], float(length[0])
        self._cost_at_origin = float(cost @ self._origin) / self._cost_length

        self.normals: Floats = np.zeros((0, self.dimension))
        self.limits: Floats = np.zeros(0)
        #: For each half-space: how far it is relaxed, and how far it is to the row's other bound.
        self.give: Floats = np.zeros(0)
        self.spans: Floats = np.zeros(0)
        #: The bound or row behind each half-space, and the dual that a unit multiplier on it amounts to.
        self._owners = np.zeros(0, np.int64)
        self._to_dual: Floats = np.zeros(0)
        #: Whether some row fails everywhere in the subspace.
        self.contradictory = False
        self._add(rows, 0)

    @property
    def first_half_side(self) -> float:
        """Half the side of a cube that holds the optimum in most models, ignoring stray huge bounds."""
        return 100 * max(
            min(float(self._sizes.max()), 1e3 * self.typical), float(np.linalg.norm(self._origin))
        )

    def objective_size(self, point: Floats) -> float:
        """The magnitude of the objective, without its constant, in the units of `cost`."""
        return abs(self._cost_at_origin + float(self.cost @ point))

    def values(self, point: Floats) -> Floats:
        """The model's variables at a point. Those within rounding of a bound are put on it."""
        scaled = self._origin + self._basis @ point
        values, noise = self._units * scaled, 10 * noise_at(scaled) * self._units
        for limit in (np.zeros(len(values)), self.known.lower, self.known.upper):
            values = np.where(np.abs(values - limit) <= noise, limit, values)
        inside: Floats = np.clip(values, self.known.lower, self.known.upper)
        return inside

    def solution(self, point: Floats, multipliers: Floats) -> lpdsl.Solution:
        """The claim that a point is optimal, with the duals that the half-spaces' multipliers amount to."""
        known, width = self.known, self.known.column_count
        weights = self._cost_length * multipliers * self._to_dual
        prices = np.bincount(self._owners, weights, width + known.row_count).astype(np.float64)
        # The equalities make up the part of the cost that leads out of the subspace.
        rest = (
            known.objective.sense * known.objective.cost
            - prices[:width]
            - known.matrix.rmatvec(prices[width:])
        )
        scaled = (rest * self._units) @ self._inverse
        scaled[np.abs(scaled) <= 10 * noise_at(known.objective.cost * self._units)] = 0
        prices[self._equal] += scaled / self._lengths[self._equal]
        duals = known.objective.sense * prices[width:] + 0.0
        return lpdsl.Solution("optimal", self.values(point), None, duals)

    def separate(self, point: Floats, ray: bool = False) -> bool:
        """Adds the rows that the separators give. Says whether any cuts off the point or direction."""
        if not self._separators:
            return False
        first, width = len(self.limits), self.known.column_count
        values = self._units * (self._basis @ point) if ray else self.values(point)
        for separator in self._separators:
            known = self.known
            if (new := separator(lpdsl.Candidate(values, known.row_count, ray=ray))) is None:
                continue
            matrix = lpdsl.Matrix.of(new.matrix).widened(width)
            lower, upper = (np.broadcast_to(side, matrix.n_rows) for side in (new.lower, new.upper))
            self.known = lpdsl.with_rows(known, lpdsl.Rows(matrix, lower, upper))
            rows, lengths = unit_rows(lpdsl.Rows(matrix, lower, upper), self._units)
            self._lengths = np.append(self._lengths, lengths)
            self._add(rows, width + known.row_count)
        allowed = _CANCELLED if ray else self.limits[first:] + self.give[first:] + noise_at(point)
        return self.contradictory or bool((self.normals[first:] @ point > allowed).any())

    def _in_flat(self, vectors: Floats, size: float) -> tuple[Floats, Floats]:
        """Each vector's projection on the subspace as a unit vector or 0, and its length (1 for none)."""
        parts = vectors @ self._basis
        lengths = np.linalg.norm(parts, axis=1)
        cancelled = lengths <= _CANCELLED * size
        parts[cancelled], lengths[cancelled] = 0, 1
        return parts / lengths[:, None], lengths

    def _add(self, rows: lpdsl.Rows, first: int) -> None:
        dense = rows.matrix.to_dense()
        normals, lengths = self._in_flat(dense, 1.0)
        at_origin, varies = dense @ self._origin, normals.any(axis=1)
        for sign, side in ((1.0, rows.upper), (-1.0, rows.lower)):
            limits = sign * (side - at_origin) / lengths
            give = (_GIVE * (np.abs(side) + self.typical) + 100 * noise_at(self._origin)) / lengths
            finite = np.isfinite(side)
            self.contradictory |= bool((finite & ~varies & (limits < -give)).any())
            kept = np.flatnonzero(finite & varies)
            self.normals = np.concatenate([self.normals, sign * normals[kept]])
            self.limits = np.append(self.limits, limits[kept])
            self.give = np.append(self.give, give[kept])
            self.spans = np.append(self.spans, (rows.upper - rows.lower)[kept] / lengths[kept])
            self._owners = np.append(self._owners, first + kept)
            self._to_dual = np.append(self._to_dual, -sign / (lengths[kept] * self._lengths[first + kept]))


def noise_at(point: Floats) -> float:
    """The rounding error in a unit row's value at a point."""
    return 1e-14 * math.sqrt(point @ point)


def _require_at_most(most: int, count: int, what: str) -> None:
    if count > most:
        message = f"`ellipsoid` takes at most {most:,} {what}, and the model has {count:,}"
        raise lpdsl.ModelError(
            message, None, "`constraint_generation` also works from a separator, at any size"
        )
