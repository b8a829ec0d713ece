"""The block: a criterion's LP in either form, under the user's names and in the user's sense."""

from __future__ import annotations

import dataclasses
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.mdp import policies
from lpdsl_plugins.mdp.arrays import dot
from lpdsl_plugins.mdp.criterion import BasicSolution, Criterion

#: Bounds that the rows imply are loosened by this share, so that they never bind.
_ROOM = 1e-3
#: With fewer, the outputs take too little time to hold up a stop.
_MANY_CHOICES = 5_000
#: The share of the time limit after which a policy is kept in case no later one is ready in time.
_FIRST_SHARE = 0.6
#: With more choices, a bound would hold up a solve that was told to stop.
_MOST_CERTIFIED = 2_000_000
_STOPPED = ("The search for a better policy was stopped.",)


class EvaluatedPolicy(NamedTuple):
    """A policy with its values. Those are rewards, even in a model of costs, and omit terminal states."""

    shares: Floats
    #: `None` where a limit left no time to compute them.
    values: Floats | None
    bias: Floats | None = None


class SolvedAlone(NamedTuple):
    """What `solve_alone` hands on. The outputs are computed there, where the limits are known."""

    basic: BasicSolution
    evaluated: EvaluatedPolicy


class Decisions(lpdsl.Block):
    """The base of the two forms: the LP over visits, and its dual over values."""

    kind = "mdp"
    objective: str
    #: The formulation's variables, the private ones too, in order.
    _columns: dict[str, lpdsl.Index]

    def __init__(self, criterion: Criterion) -> None:
        self.criterion, self.process = criterion, criterion.process
        states, places = self.process.states, self.process.places
        #: Where each state that has choices comes among all the states, in the user's order.
        self._places = np.arange(self.process.size) if places is None else places[: self.process.size]
        states = states if places is None else states.take(np.argsort(places))
        self.sets = {"states": states, "choices": self.process.choices}
        if criterion.horizon:
            self.sets["steps"] = lpdsl.Index.range(1, criterion.horizon, "step")
        self.states, self.choices = self._by_step(states), self._by_step(self.process.choices)
        self.objective = self.process.noun
        self.expressions = {self.objective: lpdsl.Index.scalar()}
        #: The average has a second layer of private columns and of rows.
        self.is_average = criterion.layers > criterion.steps
        self._best: BasicSolution | None = None
        #: The latest visits that met side constraints, and what they mean.
        self._constrained: tuple[Floats, EvaluatedPolicy] | None = None

    def _by_step(self, index: lpdsl.Index) -> lpdsl.Index:
        return self.sets["steps"].using(index.words).cross(index) if self.criterion.horizon else index

    def whole_size(self) -> float:
        return self.criterion.layers * self.process.choices.size

    def best(self, options: lpdsl.Options | None = None) -> BasicSolution:
        """The optimum without side constraints."""
        try:
            self._best = self._best or self.criterion.best_for(self.criterion.reward, options)
            return self._best
        except np.linalg.LinAlgError:
            message = "the best policy takes so long to end that its visits cannot be computed"
            raise lpdsl.ModelError(
                message, None, "give a discount below 1, or a cost for each step"
            ) from None

    def shown(self, values: Floats) -> Floats:
        """Values in the user's sense and order, with 0 for each terminal state."""
        layers = np.zeros((len(values) // self.process.size, self.process.states.size))
        layers[:, self._places] = self.process.sense * values.reshape(-1, self.process.size) + 0.0
        return layers.ravel()

    @abstractmethod
    def variables_of(self, basic: BasicSolution) -> dict[str, lpdsl.Values]: ...

    @abstractmethod
    def shares_of(self, point: Floats) -> Floats: ...

    def solve_alone(self, options: lpdsl.Options) -> lpdsl.Answer | None:
        criterion = self.criterion
        try:
            basic, is_stopped = self._search(options)
        except np.linalg.LinAlgError:
            return None
        shares = criterion.shares_of(basic.policy)
        if is_stopped and "visits" not in self.variables:
            # Values that have not converged break the Bellman rows.
            return lpdsl.Answer({}, "unknown", notes=_STOPPED)
        exact = not (is_stopped or self.is_average)
        evaluated = EvaluatedPolicy(shares, basic.values) if exact else self._followed(shares, options)
        solved = SolvedAlone(basic._replace(linear_solver=None), evaluated)
        answer = lpdsl.Answer(self.variables_of(basic), "optimal", iterations=basic.iterations, extra=solved)
        if is_stopped:
            lacking = ("There was no time left to compute `value`.",) * (evaluated.values is None)
            return answer._replace(status="feasible", notes=_STOPPED + lacking)
        earned, priced = dot(criterion.finite_reward, basic.point), dot(criterion.rhs, basic.prices)
        # A chain so slow that rounding spoils its values is left to the LP.
        agree = abs(earned - priced) <= 1e-6 * dot(criterion.rhs, np.abs(basic.prices)) + 1e-12
        return answer if agree else None

    def _search(self, options: lpdsl.Options) -> tuple[BasicSolution, bool]:
        """The best policy within the limits, and whether they stopped the search."""
        criterion, kept = self.criterion, None
        # A large policy's visits take long to compute, so those of one policy are computed in good time.
        if self.choices.size >= _MANY_CHOICES and "visits" in self.variables and not criterion.horizon:
            early = dataclasses.replace(options, time_limit=_FIRST_SHARE * options.time_limit)
            early.overtime = options.overtime
            kept = criterion.optimise(criterion.reward, early)
            if not early.should_stop() or options.should_stop():
                return kept, early.should_stop()
        try:
            return criterion.optimise(criterion.reward, options, kept), options.should_stop()
        except lpdsl.Stopped:
            if kept is None:
                raise
            return kept, True

    def _followed(self, shares: Floats, options: lpdsl.Options) -> EvaluatedPolicy:
        if self.choices.size >= _MANY_CHOICES and options.overtime.should_stop():
            return EvaluatedPolicy(shares, None)
        try:
            evaluation = self.criterion.follow(shares, options.overtime)
        except lpdsl.Stopped:
            return EvaluatedPolicy(shares, None)
        return EvaluatedPolicy(shares, evaluation.values, evaluation.bias)

    def evaluated(self, answer: lpdsl.Answer) -> EvaluatedPolicy:
        if isinstance(answer.extra, SolvedAlone):
            return answer.extra.evaluated
        criterion, constrained = self.criterion, "visits" in self.variables and not answer.alone
        visits = answer.variables["visits"].to_numpy().ravel() if constrained else np.zeros(0)
        if constrained and self._constrained and _agree(self._constrained[0], visits):
            return self._constrained[1]
        point = self._joined(answer)
        assert point is not None
        shares = self.shares_of(point)
        if answer.alone and answer.status == "optimal":
            shares = policies.made_optimal(criterion, shares, self.best())
        evaluation = criterion.follow(shares, lpdsl.Options())
        if criterion.has_unreachable_flow and constrained and answer.status != "approximate":
            from lpdsl_plugins.mdp.unreachable_flow import refuse_unreachable

            refuse_unreachable(criterion, visits, evaluation)
        return EvaluatedPolicy(shares, evaluation.values, evaluation.bias)

    def outputs(self, answer: lpdsl.Answer) -> Mapping[str, lpdsl.Values]:
        shares, values, bias = self.evaluated(answer)
        found = {"value": values, "policy": shares, "bias": bias}
        return {
            name: lpdsl.Values(name, self.choices, array)
            if name == "policy"
            else lpdsl.Values(name, self.states, self.shown(array))
            for name, array in found.items()
            if array is not None
        }

    def algebra(self) -> str:
        from lpdsl_plugins.mdp.algebra import algebra

        return algebra(self.criterion, "visits" in self.variables, self.is_average)

    def figure(self, answer: lpdsl.Answer) -> lpdsl.Drawing:
        from lpdsl_plugins.mdp.figure import draw

        shares, values, bias = self.evaluated(answer)
        if values is None:
            values, _, bias = self.criterion.follow(shares, lpdsl.Options())
        process, steps = self.process, self.criterion.steps
        title = f"Value ({process.noun})"
        if bias is not None and np.allclose(values, values[0]):
            title = f"Bias (every state has the {process.noun} {process.sense * values[0] + 0.0:.6g} a step)"
            values = bias
        shown = self.shown(values).reshape(steps, -1)
        shown = shown if process.places is None else shown[:, process.places]
        return partial(draw, process, title, shown, shares.reshape(steps, -1))

    def _joined(self, answer: lpdsl.Answer) -> Floats | None:
        """The answer as a point of the formulation, unless it lacks a private variable."""
        if not all(name in answer.variables for name in self._columns):
            return None
        parts = [answer.variables[name].to_numpy().ravel() for name in self._columns]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _named(self, point: Floats) -> dict[str, lpdsl.Values]:
        parts = zip(self._columns.items(), np.split(point, len(self._columns)), strict=True)
        return {name: lpdsl.Values(name, index, part) for (name, index), part in parts}


class VisitsForm(Decisions):
    """max Σ r·x, where the visits x to a state equal its start plus the discounted visits that lead to it."""

    def __init__(self, criterion: Criterion) -> None:
        super().__init__(criterion)
        self.variables = {"visits": self.choices}
        self.maximize = self.process.sense > 0
        self._columns = self.variables | ({"passing": self.choices} if self.is_average else {})

    def formulate(
        self, mentioned: Mapping[str, Ints], whole: bool, options: lpdsl.Options | None = None
    ) -> lpdsl.Problem:
        criterion = self.criterion
        criterion.check_finite(options or lpdsl.Options())
        acting = self._by_step(self.process.states.take(np.arange(self.process.size)))
        return lpdsl.Problem.from_arrays(
            self.process.sense * criterion.finite_reward + 0.0,
            criterion.matrix(),
            criterion.rhs,
            criterion.rhs,
            0.0,
            np.where(criterion.usable(), np.inf, 0.0),
            maximize=self.maximize,
            variables=self._columns,
            constraints={"balance": acting} | ({"arrival": acting} if self.is_average else {}),
            objective_name=self.objective,
        )

    def narrow(self, model: lpdsl.Problem, columns: Ints, options: lpdsl.Options) -> lpdsl.Problem | None:
        """Bounds each visit by the total of all visits, which bound propagation cannot find."""
        most = (1 + _ROOM) * self.criterion.visits_limit(options)
        return model.tightened(columns[: self.choices.size], upper=most)

    def variables_of(self, basic: BasicSolution) -> dict[str, lpdsl.Values]:
        return self._named(basic.point)

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check | None:
        criterion, point = self.criterion, self._joined(answer)
        if point is None:
            return None
        misses = np.abs(criterion.flow(point) - criterion.rhs)
        outside = max(-point.min(), point.max(initial=0, where=~criterion.allowed))
        worst = f"the balance of {self.process.state_name(int(misses.argmax()) % self.process.size)}"
        total = self.process.sense * dot(criterion.finite_reward, point) + 0.0
        return lpdsl.Check(
            max(misses.max(), outside),
            {self.objective: total},
            worst if misses.max() >= outside else "a bound on `visits`",
        )

    def certify(self, answer: lpdsl.Answer) -> float | None:
        criterion = self.criterion
        if not isinstance(answer.extra, SolvedAlone) or (
            criterion.has_unreachable_flow and answer.status != "optimal"
        ):
            return None
        if answer.status != "optimal" and self.choices.size > _MOST_CERTIFIED:
            return None
        enough = 1e-7 * abs(float(answer.expressions[self.objective]))
        return self.process.sense * criterion.bound(answer.extra.basic, enough)

    def solve_within(self, model: lpdsl.InlinedBlock, options: lpdsl.Options) -> lpdsl.Solution | None:
        from lpdsl_plugins.mdp.constrained import solve_by_policies

        criterion, solution = self.criterion, solve_by_policies(self.criterion, model, options)
        if criterion.has_unreachable_flow:
            from lpdsl_plugins.mdp.unreachable_flow import made_reachable

            solution = solution or lpdsl.solve_problem(model.problem, options)
            solution = made_reachable(criterion, model, solution, options, partial(self.best, options))
        if solution is not None and solution.values is not None and self.choices.size >= _MANY_CHOICES:
            self._compute_outputs(solution.values[model.columns], options)
        return solution

    def _compute_outputs(self, point: Floats, options: lpdsl.Options) -> None:
        """Evaluates the policy now, because `outputs` is called later without the time limit."""
        criterion, visits = self.criterion, point[: self.choices.size]

        def best() -> BasicSolution:
            try:
                return self.best(options)
            except lpdsl.Stopped:
                # Where the policy never goes, any choice will do.
                first = np.tile(self.process.greedy(self.process.reward), criterion.steps)
                return BasicSolution(first, point, point, point, 0)

        shares = policies.from_visits(criterion, point, best)
        if criterion.has_unreachable_flow:
            from lpdsl_plugins.mdp.unreachable_flow import surplus_of

            evaluation = criterion.follow(shares, options.overtime)
            # Whether to refuse them is decided once the answer has been checked.
            if not surplus_of(criterion, visits, evaluation).any():
                self._constrained = visits, EvaluatedPolicy(shares, evaluation.values, evaluation.bias)
        else:
            self._constrained = visits, self._followed(shares, options)

    def shares_of(self, point: Floats) -> Floats:
        return policies.from_visits(self.criterion, point, self.best)


class ValuesForm(Decisions):
    """min Σ start·V, where V of a state is at least what each of its choices is worth."""

    def __init__(self, criterion: Criterion) -> None:
        super().__init__(criterion)
        self.variables = {"value": self.states}
        self.maximize = self.process.sense < 0
        self._columns = ({"potential": self.states} if self.is_average else {}) | self.variables
        layers = np.arange(criterion.layers)[:, None] * self.process.states.size
        #: The column of each of the criterion's prices. The others are terminal states.
        self._priced = (layers + self._places).ravel()

    def formulate(
        self, mentioned: Mapping[str, Ints], whole: bool, options: lpdsl.Options | None = None
    ) -> lpdsl.Problem:
        criterion, sense = self.criterion, self.process.sense
        criterion.check_finite(options or lpdsl.Options())
        width, kept = criterion.layers * self.process.states.size, np.flatnonzero(criterion.allowed)
        matrix = criterion.matrix().transposed().take(kept).renumbered(self._priced, width)
        cost, reach = np.zeros((2, width))
        cost[self._priced], reach[self._priced] = criterion.rhs, np.inf
        choices = self.choices.take(kept[kept < self.choices.size])
        rhs = sense * criterion.reward[kept] + 0.0
        return lpdsl.Problem.from_arrays(
            cost,
            matrix,
            rhs if sense > 0 else -np.inf,
            np.inf if sense > 0 else rhs,
            0.0 - reach,
            reach,
            maximize=self.maximize,
            variables=self._columns,
            constraints={"bellman": choices} | ({"gain": choices} if self.is_average else {}),
            objective_name=self.objective,
        )

    def narrow(self, model: lpdsl.Problem, columns: Ints, options: lpdsl.Options) -> lpdsl.Problem | None:
        """Bounds each value on one side by the optimal value, as the Bellman rows imply."""
        best, values = self.best(options).values, columns[-self.states.size :]
        bounds = self.shown(best - _ROOM * np.abs(best).max())
        if self.process.sense > 0:
            return model.tightened(values, lower=bounds)
        return model.tightened(values, upper=bounds)

    def variables_of(self, basic: BasicSolution) -> dict[str, lpdsl.Values]:
        return self._named(self.shown(basic.prices))

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check | None:
        criterion, sense, point = self.criterion, self.process.sense, self._joined(answer)
        if point is None:
            return None
        prices = sense * point[self._priced]
        misses = criterion.reward - criterion.charges(prices)
        outside = np.abs(np.delete(point, self._priced)).max(initial=0)
        worst = f"the value of {self.process.choice_name(int(misses.argmax()) % self.process.choices.size)}"
        # The LP leaves the values of states that the start never reaches too high.
        loose = answer.alone and answer.status == "optimal" and answer.extra is None
        return lpdsl.Check(
            max(misses.max(), outside),
            {self.objective: sense * dot(criterion.rhs, prices) + 0.0},
            worst if misses.max() >= outside else "the value 0 of a terminal state",
            self.variables_of(self.best()) if loose else {},
        )

    def certify(self, answer: lpdsl.Answer) -> float | None:
        """Weak duality: what any policy earns is a bound on the objective of feasible values."""
        if not isinstance(answer.extra, SolvedAlone):
            return None
        criterion, basic = self.criterion, answer.extra.basic
        residual_error = dot(np.abs(criterion.flow(basic.point) - criterion.rhs), np.abs(basic.prices))
        return self.process.sense * (dot(criterion.finite_reward, basic.point) - residual_error)

    def shares_of(self, point: Floats) -> Floats:
        return policies.from_values(self.criterion, self.process.sense * point[self._priced])


def _agree(visits: Floats, verified: Floats) -> bool:
    """The verifier may move a value by its rounding error."""
    return bool(np.abs(visits - verified).max() <= 1e-12 * visits.max())
