"""Minimum-cost flow by the primal network simplex method, on arcs that may change between solves."""

from __future__ import annotations

import math
from typing import Any, Literal, TypeAlias

import numpy as np

from lpdsl.core.arrays import Array, Bools, Floats, Ints, every, greatest, largest, scattered
from lpdsl.core.solution import Options, Progress, Ticker
from lpdsl.numerics.tolerances import NOISE
from lpdsl.solvers.network import pivots
from lpdsl.solvers.network.machine_code import MachineCode
from lpdsl.solvers.network.pivots import AT_ZERO, SATURATED, UNLIMITED

FlowStatus: TypeAlias = Literal["optimal", "infeasible", "unbounded"]

#: Up to this many nodes and arcs together, Python can do the pivots: always, or until there is machine code.
_SMALL, _MODERATE = 10_000, 100_000
#: The most arcs and nodes to visit between two looks at the clock, which is some hundredths of a second.
_WORK = 10_000_000
#: Potentials this many times the largest cost in use leave too few digits for it.
_DROWNING = 1e3
_NO_ARCS = np.zeros(0, np.int64)
_run = MachineCode(pivots.run)


def new_tree(size: int, flow_type: Any) -> pivots.Tree:
    tree = pivots.Tree(*(np.zeros(size, kind) for kind in [np.int32] * 6 + [flow_type] * 2 + [float]))
    tree.arc[:] = -1
    return tree


def new_arcs(count: int, flow_type: Any) -> pivots.Arcs:
    return pivots.Arcs(*(np.zeros(count, kind) for kind in (np.int32, np.int32, float, flow_type, np.int8)))


class NetworkSimplex:
    """The cheapest flows, each from 0 to its arc's capacity, with outflow - inflow = supply at each node.

        simplex = NetworkSimplex(supply=[2, 0, -2])
        simplex.add_arcs(tails=[0, 1, 0], heads=[1, 2, 2], costs=[1, 1, 5], capacities=[1, 1, 9])
        simplex.solve(), simplex.flows  # "optimal", [1, 1, 1]

    With supplies of an integer type, flows are exact integers, which may add up to 2⁶⁰. After a change to the
    arcs or their costs, `solve` goes on from the last basis. At a limit, `fill` and `solve` raise `Stopped`.
    """

    def __init__(self, supply: Any, options: Options | None = None) -> None:
        self._type = np.int64 if np.asarray(supply).dtype.kind in "iu" else np.float64
        self._options, self._root = options or Options(), len(supply)
        self._supply = np.append(np.asarray(supply, self._type), 0)
        self._tree, self._arcs = new_tree(self._root + 1, self._type), new_arcs(0, self._type)
        #: The caller's number for each arc. They are stored mixed, so that a block is a fair sample.
        self._numbers: Ints = _NO_ARCS
        self._counters = np.zeros(2, np.int64)
        self._has_tree = False
        self._ticker = Ticker()

    @property
    def pivots(self) -> int:
        return int(self._counters[pivots.PIVOTS])

    @property
    def potentials(self) -> Floats:
        """The duals. An arc's reduced cost is `cost - potentials[tail] + potentials[head]`."""
        return np.array(self._tree.potential[:-1])

    @property
    def flows(self) -> Array:
        flows = np.zeros(len(self._numbers), self._type)
        places, amounts = self._in_use()
        flows[self._numbers[places]] = amounts
        return flows

    @property
    def unmet(self) -> Array:
        """What the flows leave of each node's supply. They are feasible once this is 0."""
        if not self._has_tree:
            return self._supply[:-1].copy()
        up, down = self._tree.room_up[:-1], self._tree.room_down[:-1]
        return np.where(self._tree.arc[:-1] >= 0, 0, np.where(up < down, -up, down))

    def add_arcs(self, tails: Any, heads: Any, costs: Any, capacities: Any = math.inf) -> None:
        """They are numbered after the others, and start without flow."""
        count, costs = len(self._numbers), np.asarray(costs, np.float64)
        if not len(tails) == len(heads) == len(costs):
            raise ValueError("each arc needs a tail, a head and a cost")
        order = scattered(len(costs))
        tails, heads = (np.take(ends, order).astype(np.int32, copy=False) for ends in (tails, heads))
        # The loops do not check their indices. A negative number is a huge one once it is unsigned.
        if max(greatest(ends.view(np.uint32), -1) for ends in (tails, heads)) >= self._root:
            raise ValueError(f"nodes are numbered from 0 to {self._root - 1}")
        capacities = np.minimum(capacities, 2 * UNLIMITED).astype(self._type, copy=False)
        if not (every(np.isfinite(costs)) and np.all(capacities > 0)):
            raise ValueError("each arc needs a finite cost and a positive capacity")
        capacities = capacities.take(order) if capacities.ndim else np.full(len(costs), capacities)
        new = pivots.Arcs(tails, heads, costs.take(order), capacities, np.full(len(costs), AT_ZERO, np.int8))
        self._arcs = pivots.Arcs(*map(np.concatenate, zip(self._arcs, new, strict=True))) if count else new
        self._numbers = np.concatenate([self._numbers, count + order]) if count else order
        self._counters[pivots.NEXT_ARC] = count

    def keep_arcs(self, wanted: Bools) -> Bools:
        """Drops the others, unless the basis needs them. Returns which are kept; they are numbered afresh."""
        kept = np.array(wanted)
        kept[self._numbers[self._arcs.state != AT_ZERO]] = True
        places = np.flatnonzero(kept[self._numbers])
        self._arcs = pivots.Arcs(*(part.take(places) for part in self._arcs))
        self._numbers = (np.cumsum(kept) - 1)[self._numbers[places]]
        nodes = np.flatnonzero(self._tree.arc >= 0)
        self._tree.arc[nodes] = np.searchsorted(places, self._tree.arc[nodes])
        return kept

    def set_costs(self, costs: Floats) -> None:
        self._arcs = self._arcs._replace(cost=np.asarray(costs, np.float64)[self._numbers])

    def would_enter(self, tails: Ints, heads: Ints, costs: Floats) -> Bools:
        """Which of these arcs `solve` would surely pivot on, if they were added."""
        potential = self._tree.potential
        at_tail, at_head = potential[tails], potential[heads]
        noise = pivots.NEAR_NOISE * (np.abs(at_tail) + np.abs(at_head)) + pivots.FAR_NOISE * largest(
            potential
        )
        return np.asarray(costs - at_tail + at_head < -2 * noise)

    def fill(self, arcs: Ints, potentials: Floats | None = None) -> None:
        """A greedy start: each of these arcs in turn takes what it can from unmet supply to unmet demand.

        `potentials` is a guess at the duals. Call it before the first `solve`, as often as you like.
        """
        places = np.empty_like(self._numbers)
        places[self._numbers] = np.arange(len(places))
        if potentials is not None:
            self._tree.potential[:-1] = potentials
        self._build(places[arcs])

    def solve(self, tolerance: float | None = None) -> FlowStatus:
        """A node may be left with `tolerance` of its supply unmet. By default that is only rounding."""
        is_exact = self._type is np.int64
        rounding = NOISE * np.abs(self._supply).sum(dtype=np.float64)
        if tolerance is None:
            tolerance = 0 if is_exact else rounding
        if not self._has_tree:
            self._build()
        if self.unmet.any() and not self._become_feasible(tolerance):
            return "infeasible"
        if not self._optimise():
            return "unbounded"
        # Building the tree again rids the flows of the errors that pivots have added up.
        if self._drop_drowning_arcs(min(tolerance, rounding)) or not is_exact:
            self._build()
            self._forgive()
            return "optimal" if self._optimise() else "unbounded"
        return "optimal"

    @property
    def stranded(self) -> Bools:
        """After "infeasible", the nodes that no further supply can reach. Their potentials hold the big M."""
        potentials = self.potentials
        return potentials < float(potentials.min() + potentials.max()) / 2

    def _become_feasible(self, tolerance: float) -> bool:
        """The big-M method: an artificial arc that meets a demand costs more than any path."""
        arcs, potential, unmet = self._arcs, self._tree.potential[:-1], self.unmet
        guesses = potential[(self._tree.arc[:-1] < 0) & (unmet >= 0)]
        potential[unmet < 0] = -4 * (self._root * largest(arcs.cost) + largest(guesses)) or -1.0
        if not self._optimise():
            # A cycle of negative cost says nothing about feasibility, so that is settled without costs.
            self._arcs = arcs._replace(cost=np.zeros_like(arcs.cost))
            try:
                self._optimise()
            finally:
                self._arcs = arcs
        if largest(unmet := self.unmet) > tolerance:
            return False
        potential[unmet < 0] = 0
        self._forgive()
        return True

    def _forgive(self) -> None:
        """Takes all flow off the artificial arcs."""
        is_artificial = self._tree.arc < 0
        self._tree.room_up[is_artificial], self._tree.room_down[is_artificial] = 2 * UNLIMITED, 0

    def _drop_drowning_arcs(self, dust: float) -> bool:
        """A huge cost on a basic arc without flow is still in the potentials, and drowns smaller costs."""
        places, amounts = self._in_use()
        costs = np.abs(self._arcs.cost[places])
        dearest = largest(costs[amounts > dust])
        if largest(self._tree.potential) <= _DROWNING * dearest:
            return False
        self._arcs.state[places[costs > dearest]] = AT_ZERO
        self._tree.potential[:] = 0
        return True

    def _in_use(self) -> tuple[Ints, Array]:
        """The places of the saturated and the basic arcs, and their flows."""
        arcs, tree = self._arcs, self._tree
        full, nodes = (
            np.flatnonzero(arcs.state == SATURATED),
            np.flatnonzero(tree.arc >= 0),
        )
        basic = tree.arc[nodes]
        flows = np.where(arcs.tail[basic] == nodes, tree.room_down[nodes], tree.room_up[nodes])
        return np.append(full, basic), np.append(arcs.capacity[full], flows)

    def _build(self, greedy: Ints = _NO_ARCS) -> None:
        excess = np.append(self.unmet, 0)
        if not (len(greedy) or excess.any()):
            # The last node is the one to take what rounding leaves over.
            excess[self._root - 1] = 1
        self._call(pivots.BUILD, greedy, excess)
        self._has_tree = True

    def _optimise(self) -> bool:
        """Returns false if a cycle of negative cost has no limit."""
        while (outcome := self._call(pivots.PIVOT, _NO_ARCS, self._supply)) == pivots.UNFINISHED:
            if self._ticker.due():
                self._options.report(Progress(note=f"{self.pivots:,} pivots, at {self._root:,} nodes"))
        return outcome == pivots.OPTIMAL

    def _call(self, task: int, greedy: Ints, excess: Array) -> int:
        self._options.raise_if_stopped()
        nodes, arcs = self._root, len(self._numbers)
        call = pivots.Call(
            *(task, nodes, self._tree, self._arcs, arcs),
            *(greedy, len(greedy), self._supply, excess, np.empty(nodes + 1, np.int32)),
            block=max(16, math.isqrt(arcs) // 3),
            work=min(50 * (nodes + arcs), 50 * nodes + _WORK) + 1,
            counters=self._counters,
        )
        return _run(call, self._options, nodes + arcs <= _SMALL, nodes + arcs <= _MODERATE)
