"""What the learners and the transform all need to know of an LP."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Hashable
from typing import Any

import numpy as np

import lpdsl
from lpdsl import Floats, Matrix, ModelError, Options, Problem, Solution

#: A sum this small beside its terms is rounding noise.
NOISE = 1e-9
#: No sound projection holds a larger number, and products of such numbers stay finite.
LARGEST = 1e100
#: Up to this many cells, a dense product is cheaper than importing SciPy.
_DENSE_CELLS = 1_000_000


def require_lp(problem: Problem) -> None:
    if problem.integer.any():
        variable = problem.variable_at(int(problem.integer.argmax()))
        cause = "its logic needs integers" if variable.hidden else f"{variable.name} is integer"
        raise ModelError(f"a projection needs an LP, but {cause}", variable.span)
    for objective in problem.objectives:
        if objective.hessian is not None:
            raise ModelError("a projection needs an LP, but the objective is quadratic", objective.span)
    limits = np.concatenate([problem.lower, problem.upper, problem.row_lower, problem.row_upper])
    if not (problem.matrix.is_finite and np.isfinite(problem.objective.cost).all()) or np.isnan(limits).any():
        problem.to_highs()  # It names the number, which the small LP might leave out.


def rest_of(problem: Problem) -> Floats:
    """Where a variable lies when it is not used: at 0, or at the bound nearest to 0."""
    rest: Floats = np.clip(0.0, problem.lower, problem.upper)
    rest[np.isinf(rest)] = 0
    return rest


def relative_gap(problem: Problem, value: float, best: float) -> float:
    """How far an objective is from the best, as a share of the larger. The constant is left out."""
    offset = problem.objective.offset
    size = max(abs(value - offset), abs(best - offset))
    miss = problem.objective.sense * (value - best)
    return min(1.0, miss / size) if miss > NOISE * size + 1e-14 * abs(offset) and size else 0.0


def fingerprint(problem: Problem) -> int:
    """Tells whether a scenario was among those learned from."""
    limits = (problem.row_lower, problem.row_upper, problem.lower, problem.upper)
    halves = [zlib.crc32(problem.objective.cost.tobytes()), 0]
    for array in (problem.matrix.columns, problem.matrix.values, *limits):
        halves[1] = zlib.crc32(array.tobytes(), halves[1])
    # It must survive a JSON tool that holds every number as a float.
    return halves[0] << 21 ^ halves[1]


def product(matrix: Matrix, dense: Floats) -> Floats:
    small = matrix.n_rows * matrix.n_cols <= _DENSE_CELLS
    return np.asarray((matrix.to_dense() if small else matrix.to_scipy()) @ dense)


def memory_of(options: Options | None, key: Hashable) -> dict[Any, Any]:
    """A dict that lasts as long as the sweep does; in a lone solve, a new one."""
    if options is None or options.memory is None:
        return {}
    memory: dict[Any, Any] = options.memory.setdefault(("projection", key), {})
    return memory


def solve_whole(problem: Problem, options: Options, note: str | None = None) -> Solution:
    """Solves without the projection, and leaves the small LP's basis to the next scenario."""
    solution = lpdsl.solve_problem(problem, dataclasses.replace(options, memory=memory_of(options, "whole")))
    return dataclasses.replace(solution, notes=(note, *solution.notes)) if note else solution
