"""What the blocks of balanced and unbalanced transport share: a plan, and what follows from it."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein import programs
from lpdsl_plugins.wasserstein.clouds import FORBIDDEN, MAX_PAIRS, Cloud
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.exact import Transport
from lpdsl_plugins.wasserstein.plans import Plan, totals

NO_PLAN = f"No plan avoids the forbidden pairs, which are those that cost {FORBIDDEN:g} or more."
Misses: TypeAlias = dict[str, tuple[Floats, lpdsl.Index | None]]


class Regularized(NamedTuple):
    """What `sinkhorn` hands on: its own objective, which includes the entropy."""

    cost: float


class Planned(lpdsl.Block):
    kind = "wasserstein"
    #: What a solver's plan must be multiplied by.
    scale = 1.0
    is_partial = False

    def __init__(self, a: Cloud, b: Cloud, cost: Cost) -> None:
        self.a, self.b, self.cost = a, b, cost
        self.notes = (*a.notes, *b.notes)
        self.pairs = a.keys.cross(b.keys)
        self.sets = {"sources": a.keys, "targets": b.keys}
        self.variables = {"plan": self.pairs}

    def moves(self, plan: Plan) -> tuple[Ints, Floats]:
        """The pairs and amounts that a solver's plan really moves. It may have dummy points."""
        height, width = self.cost.shape
        plan = plan.only((plan.rows < height) & (plan.columns < width))
        return plan.rows * width + plan.columns, plan.amounts * self.scale

    def duals(self, u: Floats, v: Floats) -> dict[str, lpdsl.Values]:
        """The duals of each of the block's constraints, from a solver's prices."""
        return {
            "supply": lpdsl.Values("supply", self.a.keys, u),
            "demand": lpdsl.Values("demand", self.b.keys, v),
        }

    def answer(self, solved: Transport, notes: tuple[str, ...] = ()) -> lpdsl.Answer:
        notes = (*self.notes, *notes)
        if solved.plan is None:
            if solved.finished:
                return lpdsl.Answer({}, "infeasible", notes=(*notes, NO_PLAN))
            return lpdsl.Answer({}, "unknown", notes=(*notes, "It stopped before it had found a plan."))
        plan = programs.sparse("plan", self.pairs, *self.moves(solved.plan))
        if solved.dense is not None:
            dense = solved.dense[: self.cost.shape[0], : self.cost.shape[1]]
            plan = lpdsl.Values(
                "plan", self.pairs, (dense if self.scale == 1 else self.scale * dense).ravel()
            )
        extra = (
            None
            if solved.regularized is None or self.is_partial
            else Regularized(self.scale * solved.regularized)
        )
        status: Literal["optimal", "feasible"] = "optimal" if solved.finished else "feasible"
        duals = self.duals(solved.u, solved.v)
        return lpdsl.Answer({"plan": plan}, status, duals, iterations=solved.pivots, notes=notes, extra=extra)

    def plan_of(self, answer: lpdsl.Answer) -> Plan:
        positions, amounts = answer.variables["plan"].nonzero()
        return Plan(*np.divmod(positions, self.cost.shape[1]), amounts)

    def measured(self, answer: lpdsl.Answer) -> tuple[dict[str, Floats], Misses]:
        """The value of each linear expression, and by how much the plan breaks its own bounds."""
        stored, (height, width) = answer.variables["plan"], self.cost.shape
        if stored.positions is None:
            return self._measured_dense(stored.to_numpy().reshape(height, width))
        plan = self.plan_of(answer)
        costs = self.cost.at(plan.rows, plan.columns)
        forbidden = np.isinf(costs)
        paid = np.where(forbidden, 0, costs) * plan.amounts
        paying = totals(plan.rows, paid, height), totals(plan.columns, paid, width)
        return _named(*paying, *plan.marginals((height, width)), -plan.amounts, plan.amounts[forbidden])

    def _measured_dense(self, plan: Floats) -> tuple[dict[str, Floats], Misses]:
        (height, width), forbidden = plan.shape, [0.0]
        cost_from, cost_to, across = np.empty(height), np.zeros(width), np.ones(width)
        for part, strip in self.cost.views(np.arange(height), np.arange(width)):
            if not self.cost.is_finite and strip.max() == np.inf:
                forbidden.append(plan[part][np.isinf(strip)].max())
                strip = np.where(np.isinf(strip), 0, strip)
            paid = strip * plan[part]
            cost_from[part] = paid @ across
            cost_to += np.ones(len(paid)) @ paid
        marginals = plan @ across, np.ones(height) @ plan
        return _named(cost_from, cost_to, *marginals, np.array([-plan.min()]), np.array(forbidden))

    def certify(self, answer: lpdsl.Answer) -> float | None:
        # A pass over very many pairs would hold up a solve that was told to stop.
        if "demand" not in answer.duals or (answer.status != "optimal" and self.pairs.size > MAX_PAIRS):
            return None
        return self.bound(answer)

    @abstractmethod
    def bound(self, answer: lpdsl.Answer) -> float | None:
        """The lower bound that the answer's duals prove."""

    def checked(self, values: dict[str, Floats], misses: Misses) -> lpdsl.Check:
        violation, worst = programs.worst_of(misses)
        expressions = {
            name: lpdsl.Values(name, keys, values[name]) for name, keys in self.expressions.items()
        }
        return lpdsl.Check(violation, expressions, worst)

    def outputs(self, answer: lpdsl.Answer) -> dict[str, lpdsl.Values | float]:
        outputs: dict[str, lpdsl.Values | float] = {}
        if isinstance(answer.extra, Regularized):
            outputs["regularized_cost"] = answer.extra.cost
        for name, constraint in (("potential_a", "supply"), ("potential_b", "demand")):
            if constraint in answer.duals:
                outputs[name] = answer.duals[constraint]
        return outputs

    def figure(self, answer: lpdsl.Answer) -> lpdsl.Drawing:
        from lpdsl_plugins.wasserstein.figures import draw_plan

        return partial(draw_plan, self.a, self.b, self.cost, self.plan_of(answer))


def _named(
    cost_from: Floats, cost_to: Floats, sent: Floats, received: Floats, negative: Floats, forbidden: Floats
) -> tuple[dict[str, Floats], Misses]:
    values = {"cost": cost_from.sum(keepdims=True), "cost_from": cost_from, "cost_to": cost_to}
    misses: Misses = {"plan >= 0": (negative, None), "a forbidden pair": (forbidden, None)}
    return values | {"sent": sent, "received": received}, misses
