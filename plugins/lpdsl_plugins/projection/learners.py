"""The learners `pca`, `random` and `gaussian`. Their rows follow the numbering of the training's catalog."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints, Matrix, Objective, Options, Problem, Solution
from lpdsl_plugins.projection.problems import rest_of
from lpdsl_plugins.projection.training import Training

#: Optima that vary less than this along a direction, beside their size, do not vary along it.
_FLAT = 1e-7


class AffineSpan(NamedTuple):
    """`origin` and `directions` have a row for each of the members `numbers`; all others rest."""

    numbers: Ints
    origin: Floats
    directions: Floats
    nonnegative: bool = False

    def rows_for(self, numbers: Ints, size: int) -> tuple[Floats, Floats]:
        """The origin and the directions, with a row for each of these members instead."""
        slots = np.full(size, -1)
        slots[self.numbers] = np.arange(len(self.numbers))
        rows = slots[numbers]
        return np.pad(self.origin, (0, 1))[rows], np.pad(self.directions, ((0, 1), (0, 0)))[rows]


def pca(training: Training, k: int) -> AffineSpan:
    """The mean optimum and the top k − 1 principal directions, each one standard deviation long.

    Differences of optima lie in the null space of the equalities, so these directions do too, and the
    equalities hold the weight of the mean at 1.
    """
    used = np.flatnonzero(training.uses)
    optima, mean = training.optima.take_columns(used).to_dense(), training.mean[used]
    centred = optima - mean
    weights, spreads, _ = np.linalg.svd(centred, full_matrices=False)
    count = min(k - 1, np.count_nonzero(spreads > _FLAT * np.linalg.norm(optima)))
    # As sums of optima, the directions are accurate in every variable, however small its values.
    directions = np.column_stack([mean, centred.T @ weights[:, :count] / np.sqrt(len(optima))])
    directions[np.abs(directions) <= 1e-12 * np.abs(optima).max(axis=0, initial=0)[:, None]] = 0
    return AffineSpan(used, 0 * mean, _independent(directions))


def _independent(directions: Floats) -> Floats:
    """Without a direction that earlier ones span, along which y would be free to no effect."""
    directions = directions[:, directions.any(axis=0)][:, : len(directions)]
    heights = np.abs(np.diag(np.linalg.qr(directions, "r"))) if directions.size else np.zeros(0)
    spanned = np.flatnonzero(heights <= _FLAT * np.linalg.norm(directions, axis=0))
    return np.delete(directions, spanned[:1], axis=1)


def random(training: Training, k: int, seed: int, options: Options) -> AffineSpan:
    """k random columns of the identity, moved into the null space of the equalities."""
    problem = training.examples[0].problem
    movable = np.flatnonzero(problem.lower < problem.upper)
    chosen = np.random.default_rng(seed).permutation(movable)[:k]
    equalities = np.flatnonzero(problem.row_lower == problem.row_upper)
    rest = rest_of(problem)
    origin = 0 * rest
    if len(equalities) or not is_feasible(problem, rest):
        origin = _inside(problem, options) - rest
    kept = movable if len(equalities) else lpdsl.distinct(np.append(chosen, np.flatnonzero(origin)))
    return _keeping_equalities(training, kept, origin, (kept[:, None] == chosen).astype(np.float64))


def gaussian(training: Training, k: int, seed: int, options: Options) -> AffineSpan:
    """k directions with independent normal entries, moved into the null space of the equalities.

    They start from an interior point. At a vertex such as 0, nearly every such direction breaks a bound.
    """
    problem = training.examples[0].problem
    movable = np.flatnonzero(problem.lower < problem.upper)
    # Drawn by direction, so that a smaller k gives the first directions of a larger one.
    directions = np.random.default_rng(seed).standard_normal((min(k, len(movable)), len(movable))).T
    origin = _inside(problem, options) - rest_of(problem)
    return _keeping_equalities(training, movable, origin, directions / np.sqrt(max(len(movable), 1)))


def _keeping_equalities(training: Training, kept: Ints, origin: Floats, directions: Floats) -> AffineSpan:
    """`origin` has a row for each of the first problem's columns, and `directions` for those `kept`."""
    problem, numbers, _ = training.examples[0]
    equalities, rest = np.flatnonzero(problem.row_lower == problem.row_upper), rest_of(problem)
    if len(equalities):
        matrix = problem.matrix.take(equalities)
        # An interior point meets the equalities less exactly than the projected LP will ask.
        missing = problem.row_lower[equalities] - matrix @ (rest + origin)
        targets = np.column_stack([missing, np.zeros((len(equalities), directions.shape[1]))])
        met = _meeting(matrix.take_columns(kept), targets, np.pad(directions, ((0, 0), (1, 0))))
        origin[kept] += met[:, 0]
        directions = np.where(np.abs(met[:, 1:]) > 1e-14, met[:, 1:], 0)
        directions = directions[:, np.abs(directions).max(axis=0, initial=0) > _FLAT]
    length = float(np.abs(np.concatenate([origin, training.mean])).max(initial=0)) or 1.0
    return AffineSpan(numbers[kept], origin[kept], length * directions)


def is_feasible(problem: Problem, point: Floats) -> bool:
    return lpdsl.verify(problem, Solution("feasible", point), Options()).values is not None


def _inside(problem: Problem, options: Options) -> Floats:
    """A feasible point away from the bounds, so that most directions are open from it."""
    rest = rest_of(problem)
    aimless = problem.replace(objective=Objective(0 * rest), later_objectives=())
    # With no objective, HiGHS's other interior point solver can call a feasible LP infeasible.
    for settings in ({"solver": "ipx", "run_crossover": "off", "presolve": "off"}, {}):
        limits = Options(options.remaining, solver_options=settings, interrupted=options.interrupted)
        if (point := lpdsl.solve_problem(aimless, limits).values) is not None:
            return point
    return rest


def _meeting(matrix: Matrix, targets: Floats, points: Floats) -> Floats:
    """The nearest points, column by column, for which `matrix @ points == targets`."""
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    lengths = np.sqrt(matrix.row_sums(matrix.values**2))
    lengths[lengths == 0] = 1
    rows = matrix.with_values(matrix.values / lengths[matrix.rows]).to_scipy()
    targets = targets / lengths[:, None]
    # The shift allows for redundant equalities, and repeating the step takes its error out again.
    factors = splu((rows @ rows.T + 1e-12 * eye_array(matrix.n_rows)).tocsc())
    for _ in range(4):
        points = points + rows.T @ factors.solve(targets - rows @ points)
    return points
