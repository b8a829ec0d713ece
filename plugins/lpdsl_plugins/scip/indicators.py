"""A MIP with indicator constraints, for logic on variables that have no bounds.

SCIP's point counts once its conditions are fixed and the plain problem that is left has been solved again.
SCIP may call an unbounded problem optimal, so where the relaxation is unbounded a ray is sought first.
A small tree checks `infeasible`, and decides where no claim holds up: each node fixes some conditions,
leaves out the other implications, and is a plain MIP with all of lpdsl's checks.
"""

from __future__ import annotations

import dataclasses
import time

import numpy as np

import lpdsl
from lpdsl import Floats, Lowered, Matrix, Options, Solution
from lpdsl_plugins.scip.search import scip_search


def solve_with_indicators(lowered: Lowered, options: Options) -> Solution:
    tree, started = _Tree(lowered, options), time.monotonic()
    if not tree.is_surely_bounded():
        return tree.run(np.inf)
    for strict in (False, True):
        claim = scip_search(lowered.problem, options, strict, lowered)
        if claim.values is not None:
            tree.offer(claim.values)
        if claim.notes or tree.is_unbounded:
            return tree.solution(claim.bound, claim.notes)
        if claim.status == "infeasible" and tree.best is None:
            found = tree.run(1 + time.monotonic() - started)
            if tree.best is None and not tree.is_unbounded:
                unconfirmed = "A second search found no solution either, but did not finish."
                return Solution("infeasible", notes=(unconfirmed,) * (found.status != "infeasible"))
        if claim.status != "optimal":
            break
        if (checked := tree.solution(claim.bound)).status == "optimal":
            return checked
    return tree.run(np.inf)


def _with_ray(lowered: Lowered) -> Lowered:
    """A point, beside a direction within ±1 in which it can move for ever. The objective is its slope."""
    problem, (columns, values, implied) = lowered.problem, lowered.implications
    count, cost = problem.column_count, problem.objective.cost * (-1 if problem.objective.maximize else 1)

    def twice(matrix: Matrix) -> Matrix:
        return Matrix.stack([matrix, matrix.renumbered(np.arange(count, 2 * count), 2 * count)], 2 * count)

    def with_cone(bounds: Floats, reach: float = np.inf) -> Floats:
        return np.append(bounds, np.where(np.isinf(bounds), np.clip(bounds, -reach, reach), 0))

    both = lpdsl.Problem.from_arrays(
        np.append(0 * cost, cost / np.abs(cost[cost != 0]).min(initial=np.inf)),
        twice(problem.matrix),
        *map(with_cone, (problem.row_lower, problem.row_upper)),
        *(with_cone(side, 1) for side in (problem.lower, problem.upper)),
        integer=np.append(problem.integer, np.zeros(count, bool)),
    )
    rows = lpdsl.Rows(twice(implied.matrix), with_cone(implied.lower), with_cone(implied.upper))
    implications = lowered.implications._replace(
        columns=np.tile(columns, 2), values=np.tile(values, 2), rows=rows
    )
    return lowered._replace(problem=both, implications=implications)


class _Tree:
    def __init__(self, lowered: Lowered, options: Options) -> None:
        self.lowered, self.options = lowered, options
        self.sense = -1.0 if lowered.problem.objective.maximize else 1.0
        #: The best point that meets every implication, and its objective as if minimising.
        self.best: Floats | None = None
        self.value = np.inf
        self.is_unbounded = False

    def is_surely_bounded(self) -> bool:
        problem, options = self.lowered.problem, self.options
        relaxation = problem.replace(integer=np.zeros(problem.column_count, bool), start=None)
        if self._solve(relaxation, options).status in ("optimal", "infeasible"):
            return True
        both = _with_ray(self.lowered)
        quiet = Options(options.remaining, 0.5, options.threads, interrupted=options.interrupted)
        claim = scip_search(both.problem, quiet, True, both)
        if claim.values is None or both.problem.objective.at(claim.values) > -1e-9:
            return not claim.notes and claim.status in ("optimal", "infeasible")
        decided = self.lowered.decided_at(claim.values[: problem.column_count])
        self.is_unbounded = self._solve(decided, options).status == "unbounded"
        return False

    def offer(self, point: Floats) -> None:
        """Keeps the best point that has the same integers."""
        rest = self.lowered.lp_at(point)
        found = self._solve(rest, self.options.overtime)
        self.is_unbounded |= found.status == "unbounded"
        if found.values is not None and (value := self.sense * rest.objective.at(found.values)) < self.value:
            self.best, self.value = found.values, value

    def run(self, seconds: float) -> Solution:
        """Depth first. A node is a point with NaN for each condition that is still open."""
        (columns, values, rows), options = self.lowered.implications, self.options.within(seconds)
        nodes, bound = [np.full(self.lowered.problem.column_count, np.nan)], np.inf
        while nodes and not self.is_unbounded:
            if options.should_stop():
                return self.solution(None, (lpdsl.why_stopped(options),))
            node = nodes.pop()
            found, is_open = self._solve(self.lowered.decided_at(node), options), np.isnan(node[columns])
            if found.status == "infeasible":
                continue
            least = -np.inf if found.bound is None else self.sense * found.bound
            misses = is_open * 1.0
            if found.values is not None:
                misses *= (found.values[columns] == values) * (rows.matrix @ found.values - rows.upper)
                if misses.max() <= 0:
                    self.offer(found.values)
            if least >= self.value or misses.max() <= 0:
                self.is_unbounded |= found.status == "unbounded"
                bound = min(bound, least)
                continue
            for value in (0, 1):
                nodes.append(node.copy())
                nodes[-1][columns[misses.argmax()]] = value
        if bound == np.inf and self.best is None and not self.is_unbounded:
            return Solution("infeasible")
        return self.solution(self.sense * min(bound, self.value) if bound > -np.inf else None)

    def solution(self, bound: float | None, notes: tuple[str, ...] = ()) -> Solution:
        if self.is_unbounded:
            return Solution("unbounded")
        if self.best is None:
            return Solution("unknown", bound=bound, notes=notes)
        claim = Solution("feasible" if notes else "optimal", self.best, bound, notes=notes, refined=True)
        return lpdsl.verify(self.lowered.problem, claim, self.options)

    def _solve(self, problem: lpdsl.Problem, options: Options) -> Solution:
        """A plain part of the problem, whose bounds and points say nothing of the whole."""
        quiet = Options()
        own = dataclasses.replace(
            options, gap=options.gap / 2, solver_options={}, report=quiet.report, found=quiet.found, log=None
        )
        solve = lpdsl.solve_mip if problem.integer.any() else lpdsl.separate_and_price
        return lpdsl.verify(problem, solve(problem, own), own)
