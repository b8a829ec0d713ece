"""`LiveSolver`: an LP that stays in HiGHS while its data changes, so that each solve starts from the last."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from lpdsl.core.arrays import Floats, Ints, dot, padded
from lpdsl.core.oracles import Columns, Rows
from lpdsl.core.problem import Objective, Problem
from lpdsl.core.solution import Options, Solution, Status
from lpdsl.core.sparse import Matrix
from lpdsl.solving import scale
from lpdsl.solving.infeasibility import bounds_cross, combined, second_look
from lpdsl.solving.loaded import LoadedModel
from lpdsl.solving.runner import LIMITS, Ending, why_stopped
from lpdsl.solving.simplex import Basis, Setup, Simplex
from lpdsl.solving.tolerances import FEASIBILITY, allowed_gap, could_buy, dual_bound
from lpdsl.solving.verify import Grown, check_point

__all__ = ["Basis", "LiveSolver"]

_STATUSES: dict[Ending, Status] = {
    Ending.kOptimal: "optimal",
    Ending.kInfeasible: "infeasible",
    Ending.kObjectiveBound: "infeasible",
    Ending.kUnbounded: "unbounded",
}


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
        self._loaded()
        status = self._attempt(self._own_cutoff(cutoff if self._ordinary else None))
        # From an old basis HiGHS may give up at a feasible point, as on some unbounded LPs.
        gave_up = status == "feasible" and not self._limited
        if check or gave_up or not self._ordinary or status in ("unknown", "unbounded"):
            status = self._insist(status)
        if status == "infeasible" and self._ending != Ending.kObjectiveBound:
            status = self._reconsidered()
        self.status = status
        return status

    @property
    def reduced_costs(self) -> Floats:
        """Each cost less the duals' price of its column."""
        return self.cost - self.matrix.weighted(padded(self.duals, self.row_count))

    def solution(self) -> Solution:
        """The last solve's result. Refuses a model whose numbers are too far apart to be sure of it."""
        status = self.status
        notes: tuple[str, ...] = ()
        if status in ("feasible", "unknown"):
            reason = (
                why_stopped(self.options) if self._limited else "HiGHS could not reach the accuracy needed."
            )
            notes = (reason,)
        if status in ("optimal", "feasible"):
            result = self.answer(status, self.values, notes=notes)
            if status == "optimal":
                reduced = self.reduced_costs
                # A variable strictly between its bounds is basic, so anything but 0 is rounding.
                reduced[(self.values > self.lower) & (self.values < self.upper)] = 0
                result.bound, result.duals = self.objective, self.duals + 0.0
                result.reduced_costs = reduced + 0.0
            return result
        if not self._limited and not self._ordinary and self._simplex:
            problem = self._relaxation()
            if status == "unknown":
                scale.refuse_extreme(problem)
            scale.refuse_losses(problem, self._simplex.scaling)
        return self.answer(status, None, notes=notes)

    def answer(
        self, status: Status, values: Floats | None, bound: float | None = None, notes: tuple[str, ...] = ()
    ) -> Solution:
        """A solution that carries what the verifier needs to know of added rows and columns."""
        if values is not None:
            values = padded(values, self.column_count)
        priced = None if values is None else self.added_columns()
        return Grown(
            status,
            values,
            bound,
            iterations=self.iterations,
            notes=notes,
            priced=priced,
            row_count=self.row_count,
        )

    def probe(self, columns: Ints, iterations: int, cutoff: float | None = None) -> Floats:
        """Strong branching: for each column, estimates of the objective with it rounded down and rounded up.

        An infinite estimate is a proof that the side is infeasible or cannot beat `cutoff`.
        """
        simplex = self._loaded()
        basis = simplex.highs.getBasis()
        limit = self._own_cutoff(cutoff)
        estimates = np.full((len(columns), 2), self.objective)
        for place, column in enumerate(columns.tolist()):
            down, where = math.floor(self.values[column]), columns[place : place + 1]
            for side, bounds in enumerate(((self.lower[column], down), (down + 1, self.upper[column]))):
                before = simplex.iterations
                ending = simplex.probe(column, *bounds, iterations, limit)
                self.iterations += simplex.iterations - before
                if simplex.lost:
                    return estimates
                if (ending == Ending.kObjectiveBound and self._ordinary) or (
                    ending == Ending.kInfeasible and self._is_refuted((column, *bounds))
                ):
                    estimates[place, side] = self.sense * math.inf
                elif ending in (Ending.kOptimal, Ending.kIterationLimit):
                    estimates[place, side] = self.offset + self.sense * simplex.objective
                simplex.set_bounds(where, self.lower[where], self.upper[where])
                if basis.valid:
                    simplex.highs.setBasis(basis)
        return estimates

    def ray(self) -> Floats | None:
        """A direction in which the objective improves without end as far as the rows go, if there is one."""
        if self._is_trivial():
            return None
        simplex = self._loaded()
        columns, slots, units = (
            np.arange(self.column_count),
            np.arange(len(self.active)),
            simplex.scaling.columns,
        )
        row_lower, row_upper = self.row_lower[self.active], self.row_upper[self.active]
        simplex.set_bounds(columns, -units * np.isinf(self.lower), units * np.isinf(self.upper))
        simplex.set_limits(slots, *(np.where(np.isinf(side), side, 0) for side in (row_lower, row_upper)))
        found = self._run(math.inf) == Ending.kOptimal and simplex.objective * simplex.factor < -1e-9
        direction = simplex.read()[0] if found else None
        if not simplex.lost:
            simplex.set_bounds(columns, self.lower, self.upper)
            simplex.set_limits(slots, row_lower, row_upper)
        return direction

    def infeasibility_prices(self) -> Floats | None:
        """The duals of missing the rows by as little as possible. A column `a` helps if `prices @ a > 0`.

        They are all 0 where no column can help, and `None` if a limit was reached.
        """
        prices = np.zeros(self.row_count)
        problem = self._relaxation()
        if (problem.lower > problem.upper).any() or (problem.row_lower > problem.row_upper).any():
            return prices
        elastic = LiveSolver(problem.replace(objective=Objective(np.zeros(self.column_count))), self.options)
        for sign, limits in ((1.0, problem.row_lower), (-1.0, problem.row_upper)):
            rows = np.flatnonzero(np.isfinite(limits))
            ones = np.ones(len(rows))
            matrix = Matrix(np.arange(len(rows) + 1), rows, sign * ones, problem.row_count)
            elastic.add_columns(Columns(matrix, ones, 0 * ones, np.inf * ones))
        status = elastic.solve()
        self.iterations += elastic.iterations
        if status != "optimal":
            return None
        prices[self.active] = elastic.duals
        return prices

    @property
    def _limited(self) -> bool:
        return self._ending in LIMITS

    def _own_cutoff(self, cutoff: float | None) -> float:
        return math.inf if cutoff is None else self.sense * (cutoff - self.offset)

    def _decide(self) -> Status:
        self.values, self.duals, self.objective = np.zeros(0), np.zeros(self.row_count), self.offset
        feasible = not self.column_count and not check_point(self.snapshot(), self.values).fault
        self.status = "optimal" if feasible else "infeasible"
        return self.status

    def _run(self, cutoff: float) -> Ending:
        simplex = self._loaded()
        before = simplex.iterations
        self._ending = Ending.kInterrupt if self.options.should_stop() else simplex.run(cutoff)
        self.iterations += simplex.iterations - before
        return self._ending

    def _attempt(self, cutoff: float) -> Status:
        simplex = self._loaded()
        if self.options.should_stop():
            self._ending = Ending.kInterrupt
            return "unknown"
        ending = self._run(cutoff)
        status = _STATUSES.get(ending, "unknown")
        if ending == Ending.kUnboundedOrInfeasible:
            simplex.set_costs(np.zeros(self.column_count))
            ending = self._run(math.inf)
            if not simplex.lost:
                simplex.set_costs(self.sense * self.cost)
            return "unbounded" if ending == Ending.kOptimal else _STATUSES.get(ending, "unknown")
        if status == "unknown" and simplex.is_feasible:
            status = "feasible"
        if status in ("optimal", "feasible"):
            self.values, duals = simplex.read()
            self.duals = np.zeros(self.row_count)
            self.duals[self.active] = self.sense * duals
            self.objective = self.offset + dot(self.cost, self.values)
        return status

    def _insist(self, status: Status) -> Status:
        """Tries one setup after another until an answer can be believed."""
        if status == "infeasible" and self._ordinary:
            return status
        problem = self._relaxation()
        setups = self._setups(problem)
        verdicts: list[tuple[Status, Simplex]] = []
        fallback: Floats | None = None
        while True:
            simplex = self._simplex
            assert simplex is not None
            if status in ("optimal", "feasible"):
                point, violation, fault = check_point(problem, self.values)
                if not fault:
                    if self._is_proved(problem, point):
                        return self._settle("optimal", self._sharpened(problem, point, violation))
                    fallback = point
            elif self._is_credible(status, problem, simplex) and (status == "unbounded" or fallback is None):
                verdicts.append((status, simplex))
                # These verdicts carry no proof, so on unusual numbers two setups must agree.
                agreeing = [verdict for verdict in verdicts if verdict[0] == status]
                if self._ordinary or len(agreeing) > 1:
                    verdicts = agreeing
                    break
            if self._limited or (setup := next(setups, None)) is None:
                break
            status = self._afresh(
                problem, setup, warm=status == "optimal" and setup.style == simplex.setup.style
            )
        if verdicts and not self._limited and (fallback is None or verdicts[0][0] == "unbounded"):
            status, self._simplex = verdicts[0]
            return status
        return "unknown" if fallback is None else self._settle("feasible", fallback)

    def _afresh(self, problem: Problem, setup: Setup, warm: bool) -> Status:
        """Loads the LP in another way and solves it, from the present basis if `warm`."""
        basis = self.get_basis() if warm else None
        self._simplex = Simplex(problem, self.options, setup)
        if basis:
            self._simplex.set_basis(basis._replace(rows=basis.rows[self.active]))
        return self._attempt(math.inf)

    def _is_refuted(self, probed: tuple[int, float, float] | None = None) -> bool:
        """Whether HiGHS's ray proves the LP infeasible, with the bounds of a `probed` column changed."""
        if self._simplex is None or (ray := self._simplex.dual_ray()) is None:
            return False
        weights, lower, upper = np.zeros(self.row_count), self.lower, self.upper
        weights[self.active] = ray
        if probed:
            lower, upper = lower.copy(), upper.copy()
            column, lower[column], upper[column] = probed
        return combined(Rows(self.matrix, self.row_lower, self.row_upper), lower, upper, weights).sound

    def _reconsidered(self) -> Status:
        """Without a proof, "infeasible" must survive a run without presolve, and one with a little room."""
        if self._is_refuted() or bounds_cross(problem := self._relaxation()):
            return "infeasible"
        first, options = self._loaded(), self.options
        self.options, feasible = second_look(options), False
        try:
            for roomy in (False, True):
                status = self._afresh(problem, first.setup._replace(presolve=False, roomy=roomy), warm=False)
                if status in ("optimal", "feasible"):
                    feasible = not check_point(problem, self.values).fault
                else:
                    feasible = status == "unbounded" and self._ordinary
                if feasible or self._limited or self._is_refuted():
                    break
        finally:
            self.options = options
        if feasible:
            return self._insist(self._attempt(math.inf) if self._limited else status)
        self._simplex, self._ending = first, Ending.kInfeasible
        return "infeasible"

    def _is_proved(self, problem: Problem, point: Floats) -> bool:
        bound = dual_bound(problem, point, self.sense * self.duals[self.active])
        allowed = allowed_gap(problem.objective, point, min(self.options.gap, FEASIBILITY))
        return bound is not None and problem.objective.at(point) - bound <= allowed

    def _doubt(self, problem: Problem, point: Floats, violation: float) -> float:
        """What HiGHS's tolerances may have been worth: each side's worst miss, at the other side's prices."""
        prices = self.sense * self.duals[self.active]
        reduced = problem.objective.cost - problem.matrix.weighted(prices)
        wrong = max(
            reduced.max(initial=0, where=point > problem.lower),
            -reduced.min(initial=0, where=point < problem.upper),
            prices.max(initial=0, where=np.isinf(problem.row_lower)),
            -prices.min(initial=0, where=np.isinf(problem.row_upper)),
        )
        return float(violation * np.abs(prices).sum() + wrong * np.abs(point).sum())

    def _sharpened(self, problem: Problem, point: Floats, violation: float) -> Floats:
        """An optimum that owes nothing to tolerances. They matter where it is small beside the rows."""
        assert self._simplex is not None
        first, doubt = self._simplex.setup, self._doubt(problem, point, violation)
        setups = [first._replace(strict=True), first._replace(strict=False, sharp=True)]
        if violation and scale.has_ordinary_rows(problem):
            # Scaling may leave one limit so large that the others cannot be magnified.
            setups.append(Setup(strict=True, sharp=True))
        for setup in setups:
            if not could_buy(problem.objective, point, doubt, self.options.gap) or self.options.should_stop():
                break
            if setup == first:
                continue
            kept = self._simplex, self.duals
            if self._afresh(problem, setup, warm=True) == "optimal":
                sharper, violation, fault = check_point(problem, self.values)
                less = self._doubt(problem, sharper, violation)
                if not fault and less < doubt and self._is_proved(problem, sharper):
                    point, doubt = sharper, less
                    continue
            (self._simplex, self.duals), self._ending = kept, Ending.kOptimal
        return point

    def _is_credible(self, status: Status, problem: Problem, simplex: Simplex) -> bool:
        if status == "unbounded":
            return simplex.setup.far or not scale.has_far(problem)
        return status == "infeasible" and scale.lost_entry(problem, simplex.scaling) is None

    def _setups(self, problem: Problem) -> Iterator[Setup]:
        first = self._loaded().setup
        if not first.strict:
            yield first._replace(strict=True)
        if scale.has_far(problem):
            yield Setup(first.style, far=True)
        styles: tuple[scale.Style, ...] = ("balanced", "equilibrated", "none")
        for strict in (True, False):
            yield from (Setup(style, strict, presolve=False) for style in styles)
            if scale.has_far(problem):
                yield from (Setup(style, strict, far=True) for style in styles)
        yield from (Setup(style, interior=True) for style in styles)

    def _settle(self, status: Status, point: Floats) -> Status:
        self.values, self.objective = point, self.offset + dot(self.cost, point)
        return status
