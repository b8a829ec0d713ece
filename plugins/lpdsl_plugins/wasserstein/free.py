"""The block of `barycenter` on a free support, whose points are unknown too."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein import algebra
from lpdsl_plugins.wasserstein.clouds import Cloud
from lpdsl_plugins.wasserstein.mixture import Mixture
from lpdsl_plugins.wasserstein.plans import totals
from lpdsl_plugins.wasserstein.swaps import Coupling, Swapped, costs_to, swap

SWEEPS = 100


def swapped(
    mixture: Mixture, points: Floats, weights: Floats, p: float, sweeps: int, options: lpdsl.Options
) -> Swapped:
    """Swaps from the heaviest distribution down. The tuples count within each one's members."""
    order = np.argsort(-weights, kind="stable")
    clouds, shares = [points[mixture.members[k]] for k in order], [mixture.shares[k] for k in order]
    found = swap(clouds, shares, weights[order], p, sweeps, options)
    return found._replace(
        coupling=found.coupling._replace(tuples=found.coupling.tuples[:, np.argsort(order)])
    )


class FreeBarycenter(lpdsl.Block):
    kind = "barycenter"
    objective = "cost"

    def __init__(self, mixture: Mixture, weights: Floats, p: float) -> None:
        self.mixture, self.weights, self.p = mixture, weights, p
        self.points = mixture.cloud.points
        self.sets = {"distributions": mixture.names}
        self.expressions = {"cost": lpdsl.Index.scalar(), "cost_to": mixture.names}

    def formulate(self, mentioned: Mapping[str, Ints], whole: bool) -> lpdsl.Formulation:
        raise lpdsl.ModelError(
            "a barycenter on a free support is not a linear program",
            None,
            "give `support` to add constraints, to use another method or solver, or to export it",
        )

    def solve_alone(self, options: lpdsl.Options, sweeps: int = SWEEPS) -> lpdsl.Answer:
        coupling, done, bound = swapped(self.mixture, self.points, self.weights, self.p, sweeps, options)
        keys = lpdsl.Index.range(1, len(coupling.masses), "point")
        variables = {"mass": lpdsl.Values("mass", keys, coupling.masses)}
        if bound is None or options.should_stop():
            notes = (lpdsl.why_stopped(options),) * options.should_stop()
            notes += ("Swapping is a local search: a barycenter of lower cost may exist.",)
            return lpdsl.Answer(
                variables, "feasible", bound=bound, iterations=done, notes=notes, extra=coupling
            )
        return lpdsl.Answer(variables, "optimal", bound=bound, iterations=done, extra=coupling)

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check:
        coupling: Coupling = answer.extra._replace(masses=answer.variables["mass"].array)
        misses = [
            np.abs(totals(own, coupling.masses, len(shares)) - shares).max()
            for own, shares in zip(coupling.tuples.T, self.mixture.shares, strict=True)
        ]
        costs = costs_to([self.points[own] for own in self.mixture.members], coupling, self.p)
        each = lpdsl.Values("cost_to", self.mixture.names, costs)
        violation = float(max(*misses, -coupling.masses.min()))
        return lpdsl.Check(
            violation, {"cost": float(self.weights @ costs), "cost_to": each}, "a point's mass"
        )

    def outputs(self, answer: lpdsl.Answer) -> dict[str, lpdsl.Values]:
        mass = answer.variables["mass"]
        keys = mass.index.cross(lpdsl.Index.of(self.mixture.cloud.axes, ["axis"]))
        return {"mass": mass, "position": lpdsl.Values("position", keys, answer.extra.positions.ravel())}

    def algebra(self) -> str:
        return algebra.free_support(self.p)

    def figure(self, answer: lpdsl.Answer) -> lpdsl.Drawing:
        from lpdsl_plugins.wasserstein.figures import draw_barycenter

        mass = answer.variables["mass"]
        axes = dict(zip(self.mixture.cloud.axes, answer.extra.positions.T, strict=True))
        return partial(draw_barycenter, self.mixture, self.weights, Cloud(mass.index, mass.array, axes))
