"""Objectives that miss convexity only by the rounding of their coefficients.

Adding `(x - p) @ S @ (x - p) / 2`, for a small diagonal `S`, makes such an objective convex and changes
nothing at `p`. So `p` is moved to each solution until it stays there. That is a local optimum. It is called
optimal only if what `S` adds, anywhere within the bounds, is less than the gap or the reduced costs take.
"""

from __future__ import annotations

import dataclasses

import numpy as np
from scipy import sparse

from lpdsl.core.arrays import Floats
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution, Solve, Stopped, why_stopped
from lpdsl.core.sparse import Matrix
from lpdsl.numerics.convexity import Nonconvexity, diagonal_of, is_convex, nonconvexity, refuse
from lpdsl.numerics.finite import check_numbers
from lpdsl.numerics.gap import allowed_gap
from lpdsl.numerics.propagation import implied_bounds
from lpdsl.numerics.tolerances import DISTANT, SHARP
from lpdsl.numerics.verify import verify
from lpdsl.pipeline.generated import Generated
from lpdsl.solvers.qp.brief import stoppable_if_large

_MOST_STEPS = 60
_NOTE = "The objective misses convexity by the rounding of its coefficients"


def solve_nearly_convex(problem: Problem, solve: Solve, options: Options) -> Solution:
    """A convex problem goes straight to `solve`, and one that is far from convex is refused."""
    check_numbers(problem)
    # The test factorises the Hessian alone, so the rows do not make it long.
    rowless = problem.replace(matrix=Matrix.empty(0, problem.column_count))
    try:
        defect = stoppable_if_large(rowless, lambda _: nonconvexity(problem, problem.objective), options)
    except Stopped:
        return Solution("unknown", notes=(why_stopped(options),))
    return solve(problem, options) if defect is None else _Proximal(problem, defect, solve, options).run()


class _Proximal:
    def __init__(self, problem: Problem, defect: Nonconvexity, solve: Solve, options: Options) -> None:
        self.problem, self.defect, self.solve, self.options = problem, defect, solve, options
        self.sense = problem.objective.sense
        self.generated = Generated(problem.replace(pricers=()))

    def run(self) -> Solution:
        problem, defect = self.problem, self.defect
        best = self._settled(np.zeros(problem.column_count))
        if best.status == "optimal" and (centre := best.values) is not None:
            # Something better may lie at either end of the direction that curves the wrong way.
            reach = DISTANT * max(1.0, np.abs(centre).max())
            for side in (1, -1):
                found = self._step(centre + side * reach * defect.direction / np.abs(defect.direction).max())
                if found.values is not None and self._gain(best, found) > 0:
                    best = self._settled(found.values)
                    if best.values is None or np.abs(best.values).max() > reach / 10:
                        refuse(problem, problem.objective, defect.direction)
        return self._judged(best)

    def _judged(self, best: Solution) -> Solution:
        problem, point = self.problem, best.values
        if point is None:
            return dataclasses.replace(best, status="unknown", bound=None) if problem.pricers else best
        lower, upper = implied_bounds(problem)
        reach = np.maximum(upper - point, point - lower)
        # With columns yet to be priced, nothing is proved.
        bound = None if problem.pricers or best.status != "optimal" else best.bound
        if bound is not None and not self._is_global(best, reach):
            shift = self.defect.shift
            bound -= self.sense * float(shift[shift > 0] @ reach[shift > 0] ** 2) / 2
        allowed = allowed_gap(problem.objective, point, self.options.gap)
        if bound is not None and abs(problem.objective.at(point) - bound) <= allowed:
            return dataclasses.replace(best, bound=bound, notes=(*best.notes, f"{_NOTE}, to no effect here."))
        notes = (*best.notes, f"{_NOTE}, so this may be only a local optimum.")
        return dataclasses.replace(
            best, status="feasible", bound=bound, duals=None, reduced_costs=None, notes=notes
        )

    def _is_global(self, best: Solution, reach: Floats) -> bool:
        """Whether the objective is convex once it is charged for leaving the bounds and equations that hold.

        A reduced cost `r` charges `r * d` for a step `d` off its bound, which is at least `r * d² / reach`.
        """
        problem, objective = self.problem, self.problem.objective
        if best.duals is None or best.values is None or objective.hessian is None or problem.integer.any():
            return False
        known = self.generated.problem
        duals = np.pad(best.duals, (0, max(0, known.row_count - len(best.duals))))[: known.row_count]
        reduced = objective.gradient(best.values) - known.matrix.rmatvec(duals)
        at_bound = (best.values == problem.lower) | (best.values == problem.upper)
        charges = 2 * np.abs(reduced) / np.where(at_bound & (reach > 0), reach, np.inf)
        hessian = self.sense * objective.hessian.to_scipy() + sparse.diags_array(charges)
        equations = problem.matrix.take(np.flatnonzero(problem.row_lower == problem.row_upper))
        if equations.nnz and np.square(equations.counts, dtype=float).sum() <= 10 * hessian.nnz:
            rows = equations.to_scipy() / np.abs(equations.values).max()
            hessian = hessian + np.abs(diagonal_of(objective.hessian)).max() * (rows.T @ rows)
        charged = Objective(objective.cost, hessian=Matrix.of(hessian))
        return is_convex(problem.replace(objective=charged), exactly=True)

    def _step(self, centre: Floats, start: Floats | None = None) -> Solution:
        objective, shift = self.problem.objective, self.sense * self.defect.shift
        assert objective.hessian is not None
        convex = objective._replace(
            cost=objective.cost - shift * centre,
            offset=objective.offset + float(shift @ centre**2) / 2,
            hessian=Matrix.of(objective.hessian.to_scipy() + sparse.diags_array(shift)),
        )
        start = self.problem.start if start is None else start
        problem = self.generated.problem.replace(objective=convex, start=start)
        found = self.generated.solved(lambda stage: self.solve(stage, self.options), problem)
        found = verify(problem, found, self.options)
        if found.values is not None and found.bound is not None:
            found.bound += objective.at(found.values) - convex.at(found.values)
        return found

    def _gain(self, old: Solution, new: Solution) -> float:
        """By how much more than noise the new solution is better."""
        assert old.values is not None and new.values is not None
        objective = self.problem.objective
        gain = self.sense * (objective.at(old.values) - objective.at(new.values))
        return gain - allowed_gap(objective, old.values, 100 * SHARP)

    def _settled(self, centre: Floats) -> Solution:
        best = self._step(centre)
        for _ in range(_MOST_STEPS):
            if best.status != "optimal" or best.values is None:
                return best
            if (found := self._step(best.values, best.values)).values is None:
                break
            if self._gain(best, found) <= 0 and found.status == "optimal":
                return found
            best = found
        return best if best.values is None else dataclasses.replace(best, status="feasible", bound=None)
