"""`LiveSolver`: an LP that stays in HiGHS while its data changes, so that each solve starts from the last."""

from __future__ import annotations

import math

import numpy as np

from lpdsl.core.arrays import Floats, Ints, dot, padded
from lpdsl.core.problem import Problem
from lpdsl.core.solution import Options, Solution, Status, why_stopped
from lpdsl.numerics import scaling as scale
from lpdsl.numerics.farkas import aggregate_rows, has_empty_range
from lpdsl.numerics.verify import GrownSolution, check_point
from lpdsl.solvers.highs.runner import LIMITS, Ending
from lpdsl.solvers.lp.certify import Certifier
from lpdsl.solvers.lp.loaded import LoadedModel


class LiveSolver(LoadedModel):
    """The LP relaxation of a problem. It ignores integrality, separators and pricers: see `Loop` for those.

    Rows and columns keep their numbers for good. All values are in the model's own units and sense.

    >>> live = LiveSolver(Problem.from_arrays([1, 2], [[1, 1]], row_lower=1, lower=0))
    >>> live.solve(), live.objective
    ('optimal', 1.0)
    >>> live.set_costs(3, columns=0)
    >>> live.solve(), live.objective
    ('optimal', 2.0)
    """

    def __init__(self, problem: Problem, options: Options | None = None) -> None:
        super().__init__(problem, options or Options())
        #: The last solve's results. They mean something only if it was "optimal" ("feasible": no duals).
        self.status: Status = "unknown"
        self.objective = math.nan
        self.values: Floats = np.zeros(0)
        self.duals: Floats = np.zeros(0)
        #: Over all solves.
        self.iterations = 0
        self._refined = False
        self._ending = Ending.kNotset

    def solve(self, *, cutoff: float | None = None, check: bool = True) -> Status:
        """Solves from the last basis, within the options' limits.

        With `check`, "optimal" has passed the verifier's tests; where HiGHS's answer fails them, other
        scalings and tolerances are tried. A search that checks its own answers can do without.
        With a `cutoff`, it may say "infeasible" on finding that the objective cannot beat that value.
        """
        self._ending = Ending.kNotset
        if self._is_trivial():
            return self._decide()
        lp = self._loaded()
        before = lp.iterations
        cutoff = None if cutoff is None or self.always_check else cutoff
        outcome = lp.solve(self.sense * self.cost, self._own_cutoff(cutoff))
        self.iterations += lp.iterations - before
        believed = outcome.status == "optimal" and not (check or self.always_check)
        if not (believed or outcome.ending == Ending.kObjectiveBound or self._refutes(outcome.ray)):
            certifier = Certifier(self._relaxation(), lp)
            outcome = certifier.certified(outcome)
            self._lp, self.iterations = certifier.lp, self.iterations + certifier.iterations
        self.status, self._ending, self._refined = outcome.status, outcome.ending, not believed
        if self.status in ("optimal", "feasible"):
            self.values, self.duals = outcome.values, np.zeros(self.row_count)
            self.duals[self.active] = self.sense * outcome.duals
            self.objective = self.offset + dot(self.cost, self.values)
        return self.status

    @property
    def reduced_costs(self) -> Floats:
        """Each cost less the duals' price of its column."""
        return self.cost - self.matrix.rmatvec(padded(self.duals, self.row_count))

    def solution(self) -> Solution:
        """The last solve's result. Refuses a model whose numbers are too far apart to be sure of it."""
        status = self.status
        notes: tuple[str, ...] = ()
        if status in ("feasible", "unknown"):
            inaccurate = "HiGHS could not reach the accuracy needed."
            notes = (why_stopped(self.options) if self._limited else inaccurate,)
        if status in ("optimal", "feasible"):
            result = self.answer(status, self.values, notes=notes)
            if status == "optimal":
                result.bound, result.duals, result.refined = self.objective, self.duals + 0.0, self._refined
                # A variable strictly between its bounds is basic, so anything but 0 is rounding.
                is_basic = (self.values > self.lower) & (self.values < self.upper)
                result.reduced_costs = np.where(is_basic, 0, self.reduced_costs) + 0.0
            return result
        if status == "unknown" and not self._limited:
            scale.refuse_extreme(self._relaxation())
        return self.answer(status, None, notes=notes)

    def answer(
        self, status: Status, values: Floats | None, bound: float | None = None, notes: tuple[str, ...] = ()
    ) -> Solution:
        """A solution that carries what the verifier needs to know of added rows and columns."""
        if values is not None:
            values = padded(values, self.column_count)
        solution = GrownSolution(status, values, bound, iterations=self.iterations, notes=notes)
        solution.priced, solution.row_count = None if values is None else self.added_columns(), self.row_count
        return solution

    def probe(self, columns: Ints, iterations: int, cutoff: float | None = None) -> Floats:
        """Strong branching: for each column, estimates of the objective with it rounded down and rounded up.

        An infinite estimate is a proof that the side is infeasible or cannot beat `cutoff`.
        """
        lp = self._loaded()
        basis = lp.highs.getBasis()
        limit = self._own_cutoff(cutoff)
        estimates = np.full((len(columns), 2), self.objective)
        for place, column in enumerate(columns.tolist()):
            down, where = math.floor(self.values[column]), columns[place : place + 1]
            for side, bounds in enumerate(((self.lower[column], down), (down + 1, self.upper[column]))):
                before = lp.iterations
                ending = lp.probe(column, *bounds, iterations, limit)
                self.iterations += lp.iterations - before
                if lp.abandoned:
                    return estimates
                ray = lp.dual_ray() if ending == Ending.kInfeasible else None
                is_cut_off = ending == Ending.kObjectiveBound and not self.always_check
                if is_cut_off or self._refutes(ray, (column, *bounds)):
                    estimates[place, side] = self.sense * math.inf
                elif ending in (Ending.kOptimal, Ending.kIterationLimit):
                    estimates[place, side] = self.offset + self.sense * lp.objective
                lp.set_bounds(where, self.lower[where], self.upper[where])
                if basis.valid:
                    lp.highs.setBasis(basis)
        return estimates

    def ray(self) -> Floats | None:
        """A direction in which the objective improves without end as far as the rows go, if there is one."""
        if self._is_trivial():
            return None
        rows = self.row_lower[self.active], self.row_upper[self.active]
        return self._loaded().primal_ray(self.lower, self.upper, *rows)

    def infeasibility_prices(self) -> Floats | None:
        """Phase-one duals, from minimising the rows' total violation. A column `a` helps if `prices @ a > 0`.

        They are all 0 where no column can help, and `None` if a limit was reached.
        """
        prices = np.zeros(self.row_count)
        problem = self._relaxation()
        if has_empty_range(problem):
            return prices
        from lpdsl.reformulate.elastic import elastic

        phase_one = LiveSolver(elastic(problem), self.options)
        status = phase_one.solve()
        self.iterations += phase_one.iterations
        if status != "optimal":
            return None
        prices[self.active] = phase_one.duals
        return prices

    @property
    def _limited(self) -> bool:
        return self._ending in LIMITS

    def _own_cutoff(self, cutoff: float | None) -> float:
        return math.inf if cutoff is None else self.sense * (cutoff - self.offset)

    def _decide(self) -> Status:
        """Solves an LP that has no columns, or has a bound that nothing meets."""
        self.values, self.duals, self.objective = np.zeros(0), np.zeros(self.row_count), self.offset
        feasible = not self.column_count and not check_point(self.snapshot(), self.values).violated
        self.status = "optimal" if feasible else "infeasible"
        return self.status

    def _refutes(self, ray: Floats | None, probed: tuple[int, float, float] | None = None) -> bool:
        """Whether HiGHS's ray proves the LP infeasible, with the bounds of a `probed` column changed."""
        if ray is None:
            return False
        weights, lower, upper = np.zeros(self.row_count), self.lower, self.upper
        weights[self.active] = ray
        if probed:
            lower, upper = lower.copy(), upper.copy()
            column, lower[column], upper[column] = probed
        return aggregate_rows(self.rows(), lower, upper, weights).is_valid
