"""The block that `tsp` builds."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from lpdsl import (
    Answer,
    Array,
    Block,
    Check,
    Drawing,
    Formulation,
    Index,
    InlinedBlock,
    Options,
    Problem,
    Solution,
    Stopped,
    Values,
    distinct,
    why_stopped,
)
from lpdsl_plugins.tsp.fragments import greedy_tour, strip_tour
from lpdsl_plugins.tsp.instance import Instance

#: Past this many cities, pricing every edge once takes longer than the whole local search.
_MAX_EXACT = 20_000


class Tour(Block):
    """A closed tour through every city of `instance`."""

    kind = "tsp"
    objective = "length"
    prefers_tree = True

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.pairs = instance.cities.named("from").cross(instance.cities.named("to"))
        self.sets = {"cities": instance.cities}
        self.variables = {"leg": self.pairs, "edge": self.pairs}
        self.expressions = {"length": Index.scalar()}

    @cached_property
    def greedy(self) -> Array:
        return greedy_tour(self.instance)

    @property
    def has_greedy(self) -> bool:
        return "greedy" in vars(self)

    def first_tour(self, options: Options) -> Array:
        """The greedy tour or, if a limit comes first, one that takes no time."""
        try:
            if not self.has_greedy:
                self.greedy = self.instance.in_time(partial(greedy_tour, self.instance), options)
        except Stopped:
            return strip_tour(self.instance)
        return self.greedy

    def formulate(self, mentioned: Mapping[str, Array], whole: bool) -> Problem | Formulation:
        from lpdsl_plugins.tsp import formulations

        instance = self.instance
        directed = not instance.symmetric or len(mentioned.get("leg", ())) > 0 or instance.size < 3
        if whole or instance.size < 3:
            return formulations.compact(instance, directed)
        return Formulation(*formulations.sparse(instance, directed, mentioned, self.greedy))

    def whole_size(self) -> float:
        return (2 if self.instance.symmetric else 3) * self.pairs.size

    def solve_alone(self, options: Options) -> Answer:
        instance = self.instance
        if instance.size < 4:
            from lpdsl_plugins.tsp.held_karp import shortest_tour

            return self.proved(shortest_tour(instance, Options()))
        if instance.size > _MAX_EXACT and instance.geometry is not None:
            from lpdsl_plugins.tsp.polish import polished, usual_kicks

            note = f"With over {_MAX_EXACT:,} cities no proof is tried. The tour is from local search."
            tour, bound = self.first_tour(options), None
            with suppress(Stopped):
                bound = instance.in_time(instance.simple_bound, options)
            answer = self.answer(polished(instance, tour, usual_kicks(instance), options))
            return answer._replace(
                bound=bound, notes=(why_stopped(options),) * options.should_stop() + (note,)
            )
        return self._branch_and_cut(options)

    def _branch_and_cut(self, options: Options) -> Answer:
        from lpdsl_plugins.tsp.exact import BranchAndCut
        from lpdsl_plugins.tsp.formulations import sparse

        instance = self.instance
        problem, graph = sparse(instance, not instance.symmetric, {}, self.greedy)
        problem = problem.replace(pricers=(graph.priced_columns,))
        numbers = np.arange(problem.column_count), np.arange(problem.row_count)
        found = BranchAndCut(problem, graph, *numbers, options).solve(self.greedy)
        status, bound, notes = found.status, found.bound, found.notes
        if status in ("feasible", "unknown"):
            bound = max(-np.inf if bound is None else bound, instance.simple_bound())
        variables = {}
        if found.values is not None:
            taken = graph.positions(graph.tails, graph.heads)[found.values > 0.5]
            variables[graph.name] = self._ones(graph.name, taken)
            if bound is not None and bound >= instance.between(*np.divmod(taken, instance.size)).sum():
                status, notes = "optimal", ()
        return Answer(variables, status, bound=bound, iterations=found.iterations, notes=notes)

    def solve_within(self, model: InlinedBlock, options: Options) -> Solution | None:
        from lpdsl_plugins.tsp.exact import BranchAndCut
        from lpdsl_plugins.tsp.relaxation import EdgeRelaxation

        problem, graph = model.problem, model.formulation.pricer
        if not isinstance(graph, EdgeRelaxation) or problem.later_objectives:
            return None
        if problem.objective.hessian is not None:
            from lpdsl_plugins.tsp.quadratic import solve_quadratic

            return solve_quadratic(model, graph, self.greedy, options)
        return BranchAndCut(problem, graph, model.columns, model.rows, options).solve(self.greedy)

    def answer(self, tour: Array) -> Answer:
        """A heuristic's tour, or no answer if it takes a forbidden leg or misses a fixed edge."""
        if not self.instance.allows(tour):
            note = "This method found no tour that avoids the forbidden legs. The default one finds any."
            return Answer({}, "unknown", notes=(note,))
        return Answer(self._variables(self._normal(tour, self.instance.symmetric)))

    def proved(self, tour: Array) -> Answer:
        """The answer for a tour that is known to be optimal."""
        if not self.instance.allows(tour):
            return Answer({}, "infeasible")
        return self.answer(tour)._replace(status="optimal", bound=self.instance.length(tour))

    @staticmethod
    def _normal(tour: Array, reversible: bool) -> Array:
        """The canonical order: from the first city and, if symmetric, towards its earlier neighbour."""
        tour = np.roll(tour, -int(tour.argmin()))
        return np.roll(tour[::-1], 1) if reversible and len(tour) > 2 and tour[1] > tour[-1] else tour

    def _ones(self, name: str, positions: Array) -> Values:
        positions = distinct(positions)
        return Values(name, self.pairs, np.ones(len(positions)), positions)

    def _variables(self, tour: Array) -> dict[str, Values]:
        size = len(tour)
        tails, heads = (tour, np.roll(tour, -1)) if size > 1 else (tour[:0], tour[:0])
        legs = tails * size + heads
        return {
            "leg": self._ones("leg", legs),
            "edge": self._ones("edge", np.append(legs, heads * size + tails)),
        }

    def order(self, variables: Mapping[str, Values]) -> Array | None:
        """The tour that the legs at 1 make or, with none of those, the edges. `None` if they make none."""
        size = self.instance.size
        legs, edges = (_taken(variables.get(name)) for name in ("leg", "edge"))
        if not len(legs) and self.instance.symmetric:
            tails, heads = np.divmod(edges, size)
            tails, heads = np.divmod(distinct(np.append(edges, heads * size + tails)), size)
        else:
            tails, heads = np.divmod(legs, size)
        if size == 1:
            return np.zeros(1, np.int64)
        ways = 1 if len(legs) or size == 2 else 2
        if not np.array_equal(tails, np.repeat(np.arange(size), ways)):
            return None
        first, last = heads[::ways].tolist(), heads[ways - 1 :: ways].tolist()
        tour = [0, first[0]]
        for _ in range(size - 1):
            tour.append(first[tour[-1]] if first[tour[-1]] != tour[-2] else last[tour[-1]])
        return np.array(tour[:-1]) if tour[-1] == 0 and len(set(tour)) == size else None

    def check(self, answer: Answer) -> Check:
        tour = self.order(answer.variables)
        if tour is None or not self.instance.allows(tour):
            broken = "the rule of one closed tour" if tour is None else "a fixed edge or forbidden leg"
            return Check(1.0, {"length": 0.0}, broken, self._variables(np.zeros(1, np.int64)))
        variables, violation = self._variables(tour), 0.0
        for name, right in variables.items():
            if (given := answer.variables.get(name)) is not None:
                positions, amounts = given.nonzero()
                violation = max(violation, np.abs(amounts - right.at(positions)).max(initial=0))
        return Check(
            violation, {"length": self.instance.length(tour)}, "the tour's `leg` or `edge`", variables
        )

    def outputs(self, answer: Answer) -> Mapping[str, Values]:
        if (tour := self.order(answer.variables)) is None:
            return {}
        (labels,) = self.instance.cities.labels(tour)
        outputs = {"tour": Values("tour", Index.range(1, len(tour), "position"), labels)}
        # `neural_dp` hands on its curve. The first row is from before training, and has no loss.
        if answer.extra is not None and len(curve := answer.extra[1:]):
            iterations = Index.of(curve[:, 0].astype(np.int64), ["iteration"])
            keys = iterations.cross(Index.of(["loss", "length", "best"], ["measure"]))
            outputs["learning_curve"] = Values("learning_curve", keys, curve[:, 1:].ravel())
        return outputs

    def algebra(self) -> str:
        from lpdsl_plugins.tsp.formulations import ALGEBRA

        return ALGEBRA

    def figure(self, answer: Answer) -> Drawing | None:
        from lpdsl_plugins.tsp.figures import draw

        tour = self.order(answer.variables)
        return None if tour is None else partial(draw, self.instance, tour, answer.extra)


def _taken(values: Values | None) -> Array:
    """The positions of the members that are nearer 1 than 0."""
    if values is None:
        return np.zeros(0, np.int64)
    positions, amounts = values.nonzero()
    return np.asarray(positions[amounts > 0.5], np.int64)
