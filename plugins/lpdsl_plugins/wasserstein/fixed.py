"""The block of `barycenter` on a fixed support.

    minimise    cost = Σₖ w[k]·cost_to[k],  where cost_to[k] = Σ c[i, j]·plan[k, i, j]
    subject to  Σⱼ plan[k, i, j] = mass[i],  Σᵢ plan[k, i, j] = masses[k, j],  plan ≥ 0

Sinkhorn's potentials at a small ε pick the first arcs. They usually hold the optimum, and pricing proves it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

import lpdsl
from lpdsl import Floats, Ints
from lpdsl_plugins.wasserstein import algebra, programs
from lpdsl_plugins.wasserstein.arcs import FEW_ARCS, ActiveArcs
from lpdsl_plugins.wasserstein.clouds import Cloud
from lpdsl_plugins.wasserstein.costs import Cost
from lpdsl_plugins.wasserstein.entropic import DenseSummary, EntropicBarycenter
from lpdsl_plugins.wasserstein.kernel import MAX_KERNEL
from lpdsl_plugins.wasserstein.mixture import Mixture
from lpdsl_plugins.wasserstein.plans import Plan, north_west_corner, totals
from lpdsl_plugins.wasserstein.scaling import SinkhornSettings
from lpdsl_plugins.wasserstein.steering import Steering, limits_on


class Barycenter(lpdsl.Block):
    kind = "barycenter"
    objective = "cost"

    def __init__(self, mixture: Mixture, weights: Floats, support: Cloud, cost: Cost) -> None:
        self.mixture, self.weights, self.support, self.cost = mixture, weights, support, cost
        self.sets = {"points": support.keys, "distributions": mixture.names}
        self.variables = {"mass": support.keys}
        self.expressions = {"cost": lpdsl.Index.scalar(), "cost_to": mixture.names}
        #: Every distribution's points in turn: which distribution, which column of the cost, what mass.
        self.owners = np.repeat(np.arange(len(weights)), list(map(len, mixture.members)))
        self.members, self.shares = np.concatenate(mixture.members), np.concatenate(mixture.shares)
        self.firsts = np.searchsorted(self.owners, np.arange(len(weights)))

    @property
    def sources(self) -> lpdsl.Index:
        """The keys of every distribution's points, one distribution after another."""
        keys = self.mixture.cloud.keys
        if self.mixture.cloud is not self.support:
            return keys.take(self.members)
        return self.mixture.names.cross(keys).take(self.owners * keys.size + self.members)

    def whole_size(self) -> float:
        return self.support.keys.size * (len(self.members) + 1)

    def _positions(self, k: int, rows: Ints, columns: Ints) -> Ints:
        """Where arcs of distribution `k` come in the private variable `plan[source, point]`."""
        sources = int(self.firsts[k]) + np.searchsorted(self.mixture.members[k], columns)
        return sources * self.support.keys.size + rows

    def columns(self, positions: Ints) -> tuple[lpdsl.Matrix, Ints, Floats]:
        """These arcs' coefficients in the rows, their distributions and their costs."""
        height, count = self.support.keys.size, len(self.members)
        sources, rows = np.divmod(positions, height)
        owners = self.owners[sources]
        matrix = programs.incidence(
            [sources, count + owners * height + rows], 1.0, count + len(self.weights) * height
        )
        return matrix, owners, self.cost.at(rows, self.members[sources])

    def formulate(
        self, mentioned: Mapping[str, Ints], whole: bool, options: lpdsl.Options | None = None
    ) -> lpdsl.Formulation:
        height, count, sources = self.support.keys.size, len(self.weights), self.sources
        networks = [ActiveArcs(self.cost, np.arange(height), own, options) for own in self.mixture.members]
        whole = whole or self.whole_size() <= FEW_ARCS
        first = (
            [arcs.all() for arcs in networks]
            if whole
            else self._first_arcs(networks, programs.seeding(options), options)
        )
        if options is not None and options.should_stop() and not whole:
            raise lpdsl.Stopped
        positions = self.joined(networks, [arcs.hold(own) for arcs, own in zip(networks, first, strict=True)])
        matrix, owners, costs = self.columns(positions)
        sums = programs.incidence(
            list(len(sources) + np.arange(count * height).reshape(count, -1)), -1.0, matrix.n_cols
        )
        limits, keys = np.append(self.shares, np.zeros(count * height)), sources.cross(self.support.keys)
        problem = lpdsl.Problem.from_arrays(
            np.append(self.weights[owners] * costs, np.zeros(height)),
            lpdsl.Matrix.stack([matrix, sums], matrix.n_cols).transposed(),
            limits,
            limits,
            0,
            variables={"plan": keys.take(positions), "mass": self.support.keys},
            constraints={"sent": sources, "received": self.mixture.names.cross(self.support.keys)},
            objective_name="cost",
        )
        problem = problem.replace(
            expressions=(programs.expression("cost_to", self.mixture.names, owners, costs),)
        )
        return lpdsl.Formulation(problem, None if whole else _Pricer(self, networks, keys))

    def joined(self, networks: list[ActiveArcs], chosen: list[Ints]) -> Ints:
        return np.concatenate([self._positions(k, *networks[k].ends(own)) for k, own in enumerate(chosen)])

    def _first_arcs(
        self,
        networks: list[ActiveArcs],
        seeding: lpdsl.Options,
        options: lpdsl.Options | None,
        limits: lpdsl.Rows | None = None,
    ) -> list[Ints]:
        """`seeding` limits the search for prices, and `options` the whole solve."""
        entropic, (height, width) = EntropicBarycenter(self.cost, self.mixture), self.cost.shape

        def unpriced() -> list[Ints]:
            return [arcs.near(np.zeros(height), np.zeros(width), 4, options=options) for arcs in networks]

        if entropic.pairs > MAX_KERNEL or not entropic.is_possible:
            return unpriced()
        # On a square grid, this ε is a sixteenth of the cost of one step.
        settings = SinkhornSettings(None, 1e-4, 3000, 1 / (30 * height))
        if limits is not None:
            settings = settings._replace(steer=Steering(limits, entropic.places))
        try:
            state = entropic.scaled(self.weights, settings, seeding)
        except lpdsl.Stopped:
            return unpriced()
        mass, first = entropic.on_support(entropic.mass(state)), []
        for k, arcs in enumerate(networks):
            close = arcs.near(*entropic.prices(state, k), 16, 12 * state.kernel.epsilon, options)
            # The north-west corner plan makes the first LP feasible.
            path = north_west_corner(mass, self.mixture.shares[k])
            first.append(np.append(close, path.rows * width + arcs.columns[path.columns]))
        return first

    def solve_within(self, model: lpdsl.InlinedBlock, options: lpdsl.Options) -> lpdsl.Solution:
        pricer = model.formulation.pricer
        limits = limits_on(model.problem, model.columns[-self.support.keys.size :])
        if isinstance(pricer, _Pricer) and limits is not None:
            pricer.waiting = self._first_arcs(pricer.networks, options, options, limits)
        solution = programs.solve_by_arcs(model.problem, options)
        solution.notes = (*self.mixture.cloud.notes, *solution.notes)
        return solution

    def answer(self, mass: Floats, plans: Sequence[Plan], smooth: DenseSummary | None = None) -> lpdsl.Answer:
        """The answer from each distribution's plan, indexed like the cost, plus any dense part."""
        positions = np.concatenate([self._positions(k, *plan[:2]) for k, plan in enumerate(plans)])
        amounts = np.concatenate([plan.amounts for plan in plans])
        variables = {
            "mass": lpdsl.Values("mass", self.support.keys, mass),
            "plan": programs.sparse("plan", self.sources.cross(self.support.keys), positions, amounts),
        }
        return lpdsl.Answer(variables, notes=self.mixture.cloud.notes, extra=smooth)

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check:
        plan, mass = answer.variables["plan"], answer.variables["mass"].to_numpy().ravel()
        keys = self.sources.cross(self.support.keys)
        positions, amounts = plan.nonzero()
        matrix, owners, costs = self.columns(keys.locate(plan.index.take(positions)))
        sent, received = np.split(matrix.rmatvec(amounts), [len(self.members)])
        forbidden = np.isinf(costs)
        cost_to = totals(owners, np.where(forbidden, 0, costs) * amounts, len(self.weights))
        if isinstance(smooth := answer.extra, DenseSummary):
            sent, received = sent + np.concatenate(smooth.columns), received + smooth.rows.ravel()
            cost_to += smooth.costs
        violation, worst = programs.worst_of(
            {
                "the mass sent by a point": (np.abs(sent - self.shares), None),
                "mass": (np.abs(received.reshape(-1, len(mass)) - mass).max(axis=0), self.support.keys),
                "plan >= 0": (-amounts, None),
                "a forbidden pair": (amounts[forbidden], None),
            }
        )
        each = lpdsl.Values("cost_to", self.mixture.names, cost_to)
        return lpdsl.Check(violation, {"cost": float(self.weights @ cost_to), "cost_to": each}, worst)

    def algebra(self) -> str:
        return algebra.FIXED_SUPPORT

    def figure(self, answer: lpdsl.Answer) -> lpdsl.Drawing:
        from lpdsl_plugins.wasserstein.figures import draw_barycenter

        centre = self.support._replace(weights=answer.variables["mass"].to_numpy().ravel())
        return partial(draw_barycenter, self.mixture, self.weights, centre)


class _Pricer:
    """The pricer of one formulation."""

    def __init__(self, block: Barycenter, networks: list[ActiveArcs], keys: lpdsl.Index) -> None:
        self.block, self.networks, self.keys = block, networks, keys
        #: Arcs that suit the model's side constraints, to go in with the first that are priced.
        self.waiting: list[Ints] = []

    def __call__(self, duals: Floats, weights: Mapping[str, Floats]) -> lpdsl.Priced | None:
        block, networks = self.block, self.networks
        (height, width), count, new = block.cost.shape, len(block.members), []
        scales = weights["cost"] * block.weights + weights["cost_to"]
        for k, arcs in enumerate(networks):
            u, v = duals[count + k * height :][:height], np.zeros(width)
            v[arcs.columns] = duals[block.firsts[k] :][: len(arcs.columns)]
            new.append(arcs.improving(u, v, np.full(height, scales[k]), np.zeros(width)))
        if not any(map(len, new)):
            return None
        for k, own in enumerate(self.waiting):
            new[k], self.waiting = np.append(new[k], networks[k].hold(own)), []
        matrix, owners, costs = block.columns(positions := block.joined(networks, new))
        cost_to = programs.incidence([owners], costs, len(networks))
        counted = {"cost": block.weights[owners] * costs, "cost_to": cost_to}
        return lpdsl.Priced("plan", self.keys.take(positions), matrix, counted)
