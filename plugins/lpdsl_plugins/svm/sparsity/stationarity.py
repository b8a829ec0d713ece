"""W-stationarity: the KKT conditions of the problem in which the counted variables at zero are fixed there.

The constraints are linear, so those conditions hold exactly if no feasible step lowers the objective's
tangent. One LP finds the best such step, and its duals are the multipliers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import lpdsl
from lpdsl import Array, Floats, Index, Options, Problem, Values
from lpdsl_plugins.svm.sparsity.relaxation import Relaxation

TOLERANCE = 1e-6


class Stationarity(NamedTuple):
    stationary: bool
    #: What the best step of the point's own size gains on the tangent, relative to the objective's terms.
    residual: float
    #: For each counted relation, the change in the objective per unit that it is moved from zero.
    prices: Floats
    #: By name, the multipliers of the constraints and of the other bounds. Those at 0 are left out.
    constraints: dict[str, float]
    bounds: dict[str, float]


def relaxation_of(problem: Problem) -> Relaxation:
    """For a problem without blocks."""
    counts, rest = lpdsl.cardinalities(problem)
    if not counts:
        hint = "such as: subject to few: count(x[i] != 0 for i in S) <= 5"
        raise lpdsl.ModelError("the model has no cardinality constraint that limits anything", None, hint)
    return Relaxation(counts, rest)


def stationarity(problem: Problem, point: Mapping[str, Any] | lpdsl.Result) -> Stationarity:
    """Whether a point of a model with cardinality constraints is W-stationary.

    `point` is a result, or gives variables by name, such as "model.w", as arrays or `Values`. Any that it
    leaves out take their best values. A point that is not feasible is not stationary.
    """
    blocks, problem = problem.blocks, lpdsl.expand(problem, whole=True, logic=False).problem
    names = {variable.name for variable in problem.variables if not variable.hidden}
    if isinstance(point, Mapping) and (unknown := [name for name in point if name not in names]):
        raise lpdsl.ModelError(f"the model has no variable `{unknown[0]}`")
    values = np.full(problem.column_count, np.nan)
    for name in (name for name in names if name in point):
        (keys, columns), given = lpdsl.block_columns(problem, name), point[name]
        if not isinstance(given, Values):
            block, _, own = name.partition(".")
            order: Index = next(
                (p.block.variables[own] for p in blocks if p.name == block and own in p.block.variables), keys
            )
            if np.size(given) != order.size:
                raise lpdsl.ModelError(f"`{name}` has {order.size:,} members, not {np.size(given):,}")
            given = Values(name, order, np.ravel(given))
        values[columns] = given.at(given.index.locate(keys))
    return examine(relaxation_of(problem), values, Options())


def examine(relaxation: Relaxation, point: Floats, options: Options) -> Stationarity:
    """`point` has NaN where the best value is to be taken."""
    rest, failed = relaxation.rest, Stationarity(False, math.inf, np.zeros(len(relaxation.items)), {}, {})
    limits = (
        Options(0.3)
        if options.should_stop()
        else Options(options.remaining + 0.3, interrupted=options.interrupted)
    )
    known = np.where(relaxation.defined, np.nan, point)
    given = _completed(rest, known, limits) if np.isnan(point).any() else point
    checked = lpdsl.verify(rest, lpdsl.Solution("feasible", given), limits).values
    if checked is None or relaxation.excess(misses := relaxation.misses(checked)).any():
        return failed
    tightened = relaxation.tightened(misses == 0)
    whole = tightened.whole().replace(later_objectives=())
    known = np.append(
        np.where(relaxation.defined, np.nan, checked), np.full(whole.column_count - len(known), np.nan)
    )
    if (full := _completed(whole, known, limits)) is None:
        return failed

    objective, reach = whole.objective, float(np.abs(full).max()) or 1.0
    slope, terms = objective.denoised_gradient(full)
    room = np.where(whole.integer, 0, reach)
    tangent = whole.replace(
        objective=lpdsl.Objective(slope, 0.0, objective.maximize),
        lower=np.clip(full - room, whole.lower, whole.upper),
        upper=np.clip(full + room, whole.lower, whole.upper),
        integer=np.zeros(len(full), bool),
    )
    best = lpdsl.solve_problem(tangent, limits)
    if best.status != "optimal" or best.values is None:
        return failed
    gain = max(0.0, relaxation.sense * float(slope @ (full - best.values)))
    residual = gain / (float(terms @ np.abs(full)) + 1e-6 * reach * float(terms.max()) or 1)
    duals = np.zeros(whole.row_count) if best.duals is None else best.duals
    reduced = slope - whole.matrix.rmatvec(duals)
    return _explained(relaxation, residual, misses == 0, duals, reduced, checked, 1e-9 * float(terms.max()))


def _completed(problem: Problem, known: Floats, options: Options) -> Floats | None:
    """The best point that has the known values. Rows with only those are for the verifier to judge."""
    problem = problem.fixed(~np.isnan(known), known)
    if (problem.lower == problem.upper).all():
        return problem.lower
    settled = problem.matrix.only(problem.lower < problem.upper).counts == 0
    least, most = np.where(settled, -np.inf, problem.row_lower), np.where(settled, np.inf, problem.row_upper)
    return lpdsl.solve_problem(problem.replace(row_lower=least, row_upper=most), options).values


def _explained(
    relaxation: Relaxation,
    residual: float,
    zero: Array,
    duals: Floats,
    reduced: Floats,
    point: Floats,
    noise: float,
) -> Stationarity:
    rest, matrix, held = relaxation.rest, relaxation.relations.matrix, zero[relaxation.items]
    prices, reduced = np.zeros(len(held)), reduced[: rest.column_count].copy()
    rows, entries = held & ~relaxation.lone, matrix.indptr[:-1][held & relaxation.lone]
    prices[rows] = duals[rest.row_count :][: np.count_nonzero(rows)]
    prices[held & relaxation.lone] = reduced[matrix.columns[entries]] / matrix.values[entries]
    reduced[matrix.columns[entries]] = 0
    binding = np.flatnonzero(np.abs(duals[: rest.row_count]) > 1e-12 * np.abs(duals).max(initial=0)).tolist()
    limited = (np.abs(reduced) > noise) & (
        np.isclose(point, rest.lower) | np.isclose(point, rest.upper) | rest.integer
    )
    constraints = {
        rest.row_name(row): float(duals[row]) * (-1 if rest.constraint_at(row).flipped else 1)
        for row in binding
    }
    bounds = {
        rest.column_name(at): float(reduced[at])
        for at in np.flatnonzero(limited & ~relaxation.defined).tolist()
    }
    return Stationarity(residual <= TOLERANCE, residual, prices + 0.0, constraints, bounds)
