"""Branch and cut, on lpdsl's live solver, loop and tree.

The root alternates cuts with pricing. A good tour then rules out nearly all absent edges by their reduced
costs, the rest join the LP, and the tree needs no pricing. Until there is such a tour, the tree prices too.
"""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from lpdsl import (
    Array,
    LiveSolver,
    Loop,
    Options,
    Prices,
    Problem,
    Progress,
    Solution,
    Tree,
)
from lpdsl_plugins.tsp.polish import compile_search, needs_compiling, polished
from lpdsl_plugins.tsp.primal_heuristic import PrimalHeuristic
from lpdsl_plugins.tsp.relaxation import EdgeRelaxation, PricingResult

#: Searches for domino-parity cuts: between two pricings at the root, and at each other node.
_ROOT_SEARCHES = 6
_NODE_SEARCHES = 3
#: Nodes get none where those at the root closed less than this share of the gap.
_WORTHWHILE = 0.25
#: The root ends once a pass of searches closes less than this share of the gap.
_TAILING = 0.05
#: Nodes between two tries at doing without the pricer.
_SLICE = 10
#: A tree of this many nodes is worth the wait for compiled local search.
_LONG_SEARCH = 200
#: Kicks that take less time in Python than one node does.
_FEW_KICKS = 30
#: With more cities than this, a time limit is likelier than a proof, so the first tour gets more work.
_MANY_CITIES = 1_500


class BranchAndCut:
    """Solves a problem whose only separator and pricer are the graph's.

    `columns` and `rows` say where the formulation's are in the problem. Bounds are kept in the incumbent's
    terms: to be minimised, and without the objective's constant.
    """

    def __init__(
        self, problem: Problem, graph: EdgeRelaxation, columns: Array, rows: Array, options: Options
    ) -> None:
        self._graph, self._options = graph, options
        # Devex pricing: steepest-edge weights are worked out anew after every change, for a few steps' use.
        settings = {"simplex_dual_edge_weight_strategy": 1, **options.solver_options}
        self.live = LiveSolver(problem, dataclasses.replace(options, solver_options=settings))
        self._loop = Loop(self.live)
        self._loop.report = self._report
        (self._pricer,) = problem.pricers
        self._tree = Tree(self._loop, heuristic=self._at_node)
        self.best = self._tree.best
        self._heuristic = PrimalHeuristic(graph, self.live, columns, rows[: graph.nodes])
        self._bound = -math.inf
        #: The objective of the root's last LP, and the reduced costs of absent edges that go with it.
        self._root: tuple[float, PricingResult] | None = None
        #: The LP's objective with subtours alone cut off.
        self._first = -math.inf
        self._pending: list[Array] = []
        self._next_guess = 3

    def solve(self, tour: Array) -> Solution:
        """`tour` is one to start from. It need not meet the side constraints."""
        graph, loop, tree, best = self._graph, self._loop, self._tree, self.best
        graph.stop = self._options.should_stop
        self._start_from(tour)
        self._cut_root()
        # The tree takes a pricer's `None` as proof, so the pricer must now run to its end.
        graph.stop, graph.searches = lambda: False, self._searches()
        while not (best.meets(self._bound) or self._options.should_stop()):
            if loop.pricers and self.admit_below(best.value - 0.99 * best.step):
                loop.pricers = ()
            explored = tree.nodes
            solution = tree.run(_SLICE if loop.pricers else math.inf)
            if solution.status not in ("feasible", "unknown"):
                return solution
            while self._pending:
                self._offer(self._pending.pop())
            if solution.bound is not None:
                self._bound = max(self._bound, best.own(solution.bound))
            if tree.nodes == explored:
                break
        return best.solution(self._bound)

    def _start_from(self, tour: Array) -> None:
        """Gets a solution and a bound early, in case the time runs out."""
        instance, options, best = self._graph.instance, self._options, self.best
        large = needs_compiling(instance, 0)
        if best.point is None:
            self._offer(tour)
        if large and best.point is not None:
            compile_search(options)
            kicks = instance.size * (10 if instance.size > _MANY_CITIES else 1)
            self._offer(polished(instance, tour, kicks, options.within(options.remaining / 2)))
        elif not large and options.remaining < 5:
            self._offer(polished(instance, tour, 0, Options()))
        if (large or best.point is None) and self.live.solve() == "optimal":
            # The LP shows which edges the side constraints want.
            if self._heuristic.has_side_constraints or best.point is None:
                self._guess()
            self._price_root()

    def _cut_root(self) -> None:
        graph, best = self._graph, self.best
        if best.meets(self._bound) or (first := self._pass(0)) is None or self._root is None:
            return
        # Cuts would call for the nearly favoured edges one round after another.
        spare = slice(graph.instance.size // 2)
        self._admit(self._root[1].tails[spare], self._root[1].heads[spare])
        self._first, last, wait = first, first, 0
        while (value := self._pass(_ROOT_SEARCHES)) is not None:
            gain, last, wait = value - last, value, wait - 1
            # While the bound rises fast, the cuts may well end in a tour with no help.
            if gain > 0.3 * (value - first) and best.point is not None:
                continue
            if wait <= 0 or best.point is None:
                wait = 3
                self._guess()
            if best.meets(self._bound) or gain <= _TAILING * min(best.value - value, 0.01 * abs(value)):
                return

    def _pass(self, searches: int) -> float | None:
        """Separates, then prices until no edge improves. Gives the LP's value, or `None` to end the root."""
        graph, live, loop, best = self._graph, self.live, self._loop, self.best
        graph.searches = searches
        while True:
            loop.pricers = ()
            status = loop.run()
            loop.pricers, graph.searches = (self._pricer,), 0
            if status == "infeasible":
                status = loop.run()
            # A pricer that was cut short proves nothing.
            if status != "optimal" or self._options.should_stop():
                return None
            value, values, added = best.own(live.objective), live.values, self._price_root()
            if loop.is_integral(values):
                self._tree.offer(values)
            if graph.pricing is None or best.meets(self._bound):
                return None
            if not added:
                return value

    def _price_root(self) -> bool:
        """Prices at the LP's optimum, which proves a bound. Says whether edges were added."""
        value, added = self.best.own(self.live.objective), self._price()
        if (pricing := self._graph.pricing) is not None:
            self._root = value, pricing
            self._bound = max(self._bound, value + pricing.deficit)
        return added

    def _guess(self) -> None:
        self._offer(self._heuristic.tour_near(self.live.values, self._kicks()))

    def _searches(self) -> int:
        if self._root is None or math.isinf(self.best.value - self._first):
            return _NODE_SEARCHES
        gained, gap = self._root[0] - self._first, self.best.value - self._first
        return _NODE_SEARCHES if gained >= _WORTHWHILE * gap else 0

    def _kicks(self) -> int:
        instance = self._graph.instance
        if needs_compiling(instance, 0) or (self._tree.nodes > _LONG_SEARCH and instance.size > 60):
            return 2 * instance.size
        # Where cuts do not raise the bound, it is the tour that must come down.
        return 0 if self._searches() else _FEW_KICKS

    def _price(self) -> bool:
        live = self.live
        duals = np.pad(live.sense * live.duals, (0, live.row_count - len(live.duals)))
        if (columns := self._pricer(Prices(duals, live.sense, live.column_count))) is not None:
            live.add_columns(columns)
            self._loop.integral_costs = columns.integral_costs
        return columns is not None

    def _admit(self, tails: Array, heads: Array) -> None:
        absent = self._graph.find(tails, heads) < 0
        if absent.any():
            self._graph.wanted = tails[absent], heads[absent]
            self._price()

    def _offer(self, tour: Array) -> None:
        if self._graph.instance.allows(tour):
            self._admit(tour, np.roll(tour, -1))
            if (point := self._heuristic.point(tour)) is not None:
                self._tree.offer(point)

    def admit_below(self, cutoff: float) -> bool:
        """Adds every absent edge that could beat the cutoff, if the root's pricing listed them all."""
        if self._root is None:
            return False
        value, pricing = self._root
        room = cutoff - value - pricing.deficit + 1e-7 * abs(value)
        if pricing.rest < math.inf and not room < pricing.rest:
            return False
        self._admit(pricing.tails[pricing.costs <= room], pricing.heads[pricing.costs <= room])
        return True

    def _at_node(self, values: Array) -> Array | None:
        """The tree's heuristic: renews the budget of cut searches, and now and then suggests a tour."""
        self._graph.searches, nodes = self._searches(), self._tree.nodes
        if nodes < self._next_guess:
            return None
        self._next_guess = nodes + min(nodes, 50)
        tour = self._heuristic.tour_near(values, self._kicks())
        point = self._heuristic.point(tour)
        if point is None and self._loop.pricers:
            self._pending.append(tour)  # Columns cannot be added in the middle of a node.
        return point

    def _report(self) -> None:
        best, live = self.best, self.live
        note = f"{len(live.active):,} rows, {live.column_count:,} columns"
        self._options.report(Progress(best.shown(best.value), best.shown(self._bound), note))
