"""Many small transports under one cost matrix, without a return to Python for each."""

from __future__ import annotations

import math

import numpy as np

from lpdsl.core.arrays import Floats, Ints, every, scattered
from lpdsl.core.solution import Options
from lpdsl.solvers.network import batch_pivots, pivots
from lpdsl.solvers.network.machine_code import MachineCode
from lpdsl.solvers.network.simplex import new_arcs, new_tree

#: Arcs in all the transports between two looks at the clock.
_ARCS_AT_ONCE = 100_000
#: The arcs for each node that are priced first.
_SHORTLIST = 4
_run = MachineCode(batch_pivots.run)


class TransportBatch:
    """The least cost of moving one supply onto each of many demands, by the network simplex method.

        TransportBatch([[0, 1], [1, 0]]).optima(supply=[3, 1], demands=[[3, 1], [0, 4]])  # [0, 3]

    The costs are finite. Masses are integers, whose totals are equal and at most 2⁶⁰.
    """

    def __init__(self, costs: Floats, options: Options | None = None) -> None:
        costs = np.asarray(costs, np.float64)
        if costs.ndim != 2 or not every(np.isfinite(costs).ravel()):
            raise ValueError("the costs must be a matrix of finite numbers")
        self._shape, self._options = costs.shape, options or Options()
        # Equal costs are mixed, so that a block of arcs is a fair sample of them.
        mixed = scattered(costs.size)
        order = mixed[np.argsort(costs.ravel()[mixed], kind="stable")]
        self._rows, self._columns = np.divmod(order.astype(np.int32), np.int32(costs.shape[1]))
        self._costs = costs.ravel()[order]

    def optima(self, supply: Ints, demands: Ints) -> Floats:
        """One optimum for each row of `demands`. At a limit it raises `Stopped`."""
        supply, demands = np.array(supply, np.int64), np.array(demands, np.int64, order="C")
        if (*supply.shape, *demands.shape[1:]) != self._shape:
            raise ValueError(
                "the supply needs a mass for each row of the costs, and a demand for each column"
            )
        if min(supply.min(), demands.min(initial=0)) < 0 or (demands.sum(axis=1) != supply.sum()).any():
            raise ValueError("masses must not be negative, and must have equal totals")
        has_mass, optima = supply > 0, np.zeros(len(demands))
        kept, sources = np.flatnonzero(has_mass[self._rows]), int(np.count_nonzero(has_mass))
        count, root = len(kept), sources + self._shape[1]
        tails = (np.cumsum(has_mass, dtype=np.int32) - 1)[self._rows[kept]]
        arcs = new_arcs(count + 1, np.int64)
        arcs.capacity[:] = 2 * pivots.UNLIMITED
        batch = batch_pivots.Batch(
            *(sources, root, tails, self._columns[kept] + np.int32(sources), self._costs[kept], count),
            *(demands, 0, optima, new_tree(root + 1, np.int64), arcs, np.arange(count)),
            supply=np.append(supply[has_mass], np.zeros(self._shape[1] + 1, np.int64)),
            excess=np.zeros(root + 1, np.int64),
            degree=np.zeros(root + 1, np.int32),
            counters=np.zeros(2, np.int64),
            block=max(16, math.isqrt(count) // 3),
            shortlist=_SHORTLIST * root,
        )
        step = max(1, _ARCS_AT_ONCE // max(count, 1))
        for first in range(0, len(demands), step):
            self._options.raise_if_stopped()
            part = demands[first : first + step]
            batch = batch._replace(demands=part.ravel(), demand_count=len(part), optima=optima[first:])
            if _run(
                batch, self._options, is_small=count * len(part) <= 10_000, is_moderate=count <= _ARCS_AT_ONCE
            ):
                raise ArithmeticError("a transport with finite costs cannot be unbounded")
        return optima
