"""The block of `wasserstein` with `unbalanced`, in which a point may move more or less than its weight.

minimise    total = Σ c[i, j]·plan[i, j] + Σ penalty(sent[i], a[i]) + Σ penalty(received[j], b[j])
subject to  sent[i] = Σⱼ plan[i, j],  received[j] = Σᵢ plan[i, j],  plan ≥ 0
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

import lpdsl
from lpdsl import Ints
from lpdsl_plugins.wasserstein.clouds import Cloud
from lpdsl_plugins.wasserstein.convex_flow import lower_bound, unbalanced_transport
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.penalties import Penalty
from lpdsl_plugins.wasserstein.planned import Planned

_MOST_WRITTEN = 1_000_000
_MODEL = """
set sources
set targets
param a[sources]
param b[targets]
param c[sources, targets]
param most[sources, targets]  # 0 for a pair that cannot be used, and otherwise infinite
param strength
var plan[i in sources, j in targets] >= 0, <= most[i, j]
var out[sources] >= 0
var into[targets] >= 0
subject to supply[i in sources]: sum(plan[i, j] for j in targets) - out[i] == 0
subject to demand[j in targets]: sum(plan[i, j] for i in sources) - into[j] == 0
let sent[i in sources] = out[i]
let received[j in targets] = into[j]
let cost_from[i in sources] = sum(c[i, j] * plan[i, j] for j in targets)
let cost_to[j in targets] = sum(c[i, j] * plan[i, j] for i in sources)
let cost = sum(cost_from[i] for i in sources)
minimize total: cost + strength * (
    sum({sending} for i in sources if a[i] {least}) + sum({receiving} for j in targets if b[j] {least})
)
"""


class Unbalanced(Planned):
    objective = "total"

    def __init__(self, a: Cloud, b: Cloud, cost: Cost, penalty: Penalty) -> None:
        super().__init__(a, b, cost)
        self.penalty = penalty
        scalars = dict.fromkeys(("total", "cost"), lpdsl.Index.scalar())
        self.expressions = scalars | {
            "cost_from": a.keys,
            "cost_to": b.keys,
            "sent": a.keys,
            "received": b.keys,
        }

    def solve_alone(self, options: lpdsl.Options) -> lpdsl.Answer:
        solved = unbalanced_transport(self.cost, self.a.weights, self.b.weights, self.penalty, options)
        return self.answer(solved, () if solved.finished else (lpdsl.why_stopped(options),))

    def bound(self, answer: lpdsl.Answer) -> float:
        v = answer.duals["demand"].to_numpy().ravel()
        return lower_bound(self.cost, self.a.weights, self.b.weights, self.penalty, v)[0]

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check:
        values, misses = self.measured(answer)
        moved = np.append(values["sent"], values["received"])
        weights = np.append(self.a.weights, self.b.weights)
        values["total"] = values["cost"] + self.penalty.of(moved, weights)
        misses["a point without mass"] = np.delete(moved, self.penalty.active(weights)), None
        return self.checked(values, misses)

    def algebra(self) -> str:
        return _MODEL.format(
            sending=self.penalty.formula.format(s="out[i]", a="a[i]"),
            receiving=self.penalty.formula.format(s="into[j]", a="b[j]"),
            least=">= 0" if self.penalty.creates_mass else "> 0",
        )

    def formulate(self, mentioned: Mapping[str, Ints], whole: bool) -> lpdsl.Problem:
        if self.pairs.size > _MOST_WRITTEN:
            message = f"this unbalanced transport would be written out with {self.pairs.size:,} pairs"
            hint = "without side constraints, `sinkhorn` and the default method take far more"
            raise lpdsl.ModelError(f"{message}, more than the limit of {_MOST_WRITTEN:,}", None, hint)
        (height, width), a, b, penalty = self.cost.shape, self.a.weights, self.b.weights, self.penalty
        costs, most = self.cost.dense(np.arange(height), np.arange(width)), np.zeros((height, width))
        most[np.ix_(penalty.active(a), penalty.active(b))] = np.inf
        most[np.isinf(costs)] = 0
        data = {"a": a, "b": b, "c": np.where(most > 0, costs, 0), "most": most, "strength": penalty.strength}
        return lpdsl.compile_text(self.algebra(), {**self.sets, **data}, name="wasserstein")
