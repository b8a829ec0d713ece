"""The block of `wasserstein`.

    minimise    cost = Σ c[i, j]·plan[i, j]
    subject to  Σⱼ plan[i, j] = a[i],  Σᵢ plan[i, j] = b[j],  plan ≥ 0

In partial transport the sums are at most a and b, and the whole plan adds up to `mass`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein import algebra, programs
from lpdsl_plugins.wasserstein.arcs import FEW_ARCS, ActiveArcs
from lpdsl_plugins.wasserstein.clouds import MAX_PAIRS, Cloud
from lpdsl_plugins.wasserstein.constrained import ArcPricer, solve_by_plans
from lpdsl_plugins.wasserstein.costs import Cost, PointCost, with_dummy
from lpdsl_plugins.wasserstein.exact import is_on_a_line, proved, transport
from lpdsl_plugins.wasserstein.planned import Misses, Planned


class _Proof(NamedTuple):
    bound: float | None


class Wasserstein(Planned):
    objective = "cost"

    def __init__(self, a: Cloud, b: Cloud, cost: Cost, totals: tuple[float, float], mass: float) -> None:
        """`totals` are those of the weights of `a` and `b`, and `mass` is how much is to move."""
        super().__init__(a, b, cost)
        self.mass, self.is_partial = mass, mass < max(totals)
        self.expressions = {"cost": lpdsl.Index.scalar(), "cost_from": a.keys, "cost_to": b.keys}
        self.constraints = {"supply": a.keys, "demand": b.keys}
        if self.is_partial:
            self.expressions |= {"sent": a.keys, "received": b.keys}
            self.constraints["moved"] = lpdsl.Index.scalar()
        #: The same problem as a full transport of mass 1, and what its plan must be multiplied by.
        self.full = with_dummy(cost, a.weights, b.weights, (totals[0] - mass, totals[1] - mass))
        self.scale = sum(totals) - mass

    def solve_alone(self, options: lpdsl.Options) -> lpdsl.Answer:
        solved = transport(*self.full, options)
        if solved.finished and solved.plan is not None and self.pairs.size > MAX_PAIRS:
            # The proof is a long pass, so it is made here, where the limits are known.
            bound = self.bound(answer := self.answer(solved), options.overtime)
            if not options.overtime.should_stop():
                return answer._replace(extra=_Proof(bound))
            solved = solved._replace(finished=False)
        return self.answer(solved, () if solved.finished else ("It was stopped before the optimum.",))

    def duals(self, u: Floats, v: Floats) -> dict[str, lpdsl.Values]:
        if not self.is_partial:
            return super().duals(u, v)
        moved = lpdsl.Values("moved", lpdsl.Index.scalar(), -u[-1:] - v[-1:])
        return super().duals(np.minimum(u[:-1] + v[-1], 0), np.minimum(v[:-1] + u[-1], 0)) | {"moved": moved}

    def bound(self, answer: lpdsl.Answer, options: lpdsl.Options | None = None) -> float | None:
        if isinstance(answer.extra, _Proof):
            return answer.extra.bound
        cost, a, b = self.full
        if is_on_a_line(cost):  # Sorting proves the optimum, without a pass over the pairs.
            sorted_plan = transport(cost, a, b, lpdsl.Options()).plan
            return None if sorted_plan is None else self.scale * cost.of(sorted_plan)
        v = answer.duals["demand"].to_numpy().ravel()
        if self.is_partial:
            v = np.append(v + float(answer.duals["moved"]), 0)
        return self.scale * proved(cost, a, b, v, options)

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check:
        values, misses = self.measured(answer)
        excess = np.positive if self.is_partial else np.abs
        marginals: Misses = {
            "supply": (excess(values["sent"] - self.a.weights), self.a.keys),
            "demand": (excess(values["received"] - self.b.weights), self.b.keys),
            "the mass moved": (np.abs(values["sent"].sum(keepdims=True) - self.mass), None),
        }
        return self.checked(values, marginals | misses)

    def _terms(self, rows: Ints, columns: Ints, costs: Floats) -> dict[str, tuple[Ints, Floats]]:
        """For each expression, the member that each arc counts in, and by how much."""
        terms = {"cost": (0 * rows, costs), "cost_from": (rows, costs), "cost_to": (columns, costs)}
        if self.is_partial:
            terms |= {"sent": (rows, np.ones(len(rows))), "received": (columns, np.ones(len(rows)))}
        return terms

    def _incidence(self, rows: Ints, columns: Ints) -> lpdsl.Matrix:
        height, width = self.cost.shape
        places = [rows, height + columns] + [np.full(len(rows), height + width)] * self.is_partial
        return programs.incidence(places, 1.0, height + width + self.is_partial)

    def formulate(
        self, mentioned: Mapping[str, Ints], whole: bool, options: lpdsl.Options | None = None
    ) -> lpdsl.Formulation:
        a, b = self.a.weights, self.b.weights
        arcs = ActiveArcs(self.cost, np.flatnonzero(a), np.flatnonzero(b), options)
        named = mentioned.get("plan", np.zeros(0, np.int64))
        whole = whole or self.pairs.size <= max(FEW_ARCS, len(named))
        if whole:
            positions: Ints = np.arange(self.pairs.size)
            keys = self.pairs
        else:
            first = transport(*self.full, programs.seeding(options))
            arcs.hold(np.append(named, arcs.near(first.u[: len(a)], first.v[: len(b)], 4, options=options)))
            if first.plan is not None:
                arcs.hold(self.moves(first.plan)[0])
            positions = lpdsl.distinct(np.append(named, arcs.held))
            keys = self.pairs.take(positions)
        rows, columns = arcs.ends(positions)
        costs = self.cost.at(rows, columns)
        upper = np.where(np.isinf(costs), 0, np.inf)
        costs[upper == 0] = 0
        limits = lower = np.append(a, b)
        if self.is_partial:
            limits, lower = np.append(limits, self.mass), np.append(np.full(len(limits), -np.inf), self.mass)
        problem = lpdsl.Problem.from_arrays(
            costs,
            self._incidence(rows, columns).transposed(),
            lower,
            limits,
            0,
            upper,
            variables={"plan": keys},
            constraints=self.constraints,
            objective_name="cost",
        )
        terms = self._terms(rows, columns, costs)
        others = (
            programs.expression(name, self.expressions[name], *terms[name])
            for name in terms
            if name != "cost"
        )
        pricer = None if whole else ArcPricer(self, arcs, positions, named, first)
        return lpdsl.Formulation(problem.replace(expressions=tuple(others)), pricer)

    def priced(self, positions: Ints) -> lpdsl.Priced | None:
        if not len(positions):
            return None
        rows, columns = np.divmod(positions, self.cost.shape[1])
        counted = {
            name: programs.incidence([members], each, self.expressions[name].size)
            for name, (members, each) in self._terms(rows, columns, self.cost.at(rows, columns)).items()
        }
        return lpdsl.Priced("plan", self.pairs.take(positions), self._incidence(rows, columns), counted)

    def solve_within(self, model: lpdsl.InlinedBlock, options: lpdsl.Options) -> lpdsl.Solution | None:
        solution = solve_by_plans(model, options) or programs.solve_by_arcs(model.problem, options)
        solution.notes = (*self.notes, *solution.notes)
        return solution

    def outputs(self, answer: lpdsl.Answer) -> dict[str, lpdsl.Values | float]:
        cost = float(answer.expressions["cost"])
        distance = max(cost, 0) ** (1 / self.cost.p) if isinstance(self.cost, PointCost) else cost
        return {"distance": distance, **super().outputs(answer)}

    def algebra(self) -> str:
        return algebra.transport(self.mass if self.is_partial else None)
