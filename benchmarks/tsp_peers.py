"""The peers of tsp_exact.py. Each gives the optimum and its seconds, or `None` if it ran out of time.

They run in processes of their own, because OR-Tools and highspy cannot be loaded together.
"""

from __future__ import annotations

import time

import numpy as np


def cp_sat(distances: np.ndarray, fixed: np.ndarray, cap: float) -> tuple[float, float] | None:
    """`AddCircuit` over every arc, with the full linear relaxation. On two cores, one worker beats two."""
    from ortools.sat.python import cp_model

    started, size = time.perf_counter(), len(distances)
    model = cp_model.CpModel()
    legs = {(i, j): model.new_bool_var("") for i in range(size) for j in range(size) if i != j}
    model.add_circuit([(i, j, leg) for (i, j), leg in legs.items()])
    for i, j in fixed.tolist():
        model.add(legs[i, j] == 1)
    costs = distances[~np.eye(size, dtype=bool)].astype(int).tolist()
    model.minimize(cp_model.LinearExpr.weighted_sum(list(legs.values()), costs))
    solver = cp_model.CpSolver()
    solver.parameters.linearization_level = 2
    solver.parameters.num_workers = 1
    solver.parameters.max_time_in_seconds = max(0.0, cap - (time.perf_counter() - started))
    if solver.solve(model) != cp_model.OPTIMAL:
        return None
    return solver.objective_value, time.perf_counter() - started


def highs_loop(distances: np.ndarray, fixed: np.ndarray, cap: float) -> tuple[float, float] | None:
    """Solves the MIP of the degree equations, forbids each subtour of its solution, and repeats."""
    import highspy
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    started, size = time.perf_counter(), len(distances)
    symmetric = bool((distances == distances.T).all())
    tails, heads = np.triu_indices(size, 1) if symmetric else np.nonzero(~np.eye(size, dtype=bool))
    count, rows = len(tails), size if symmetric else 2 * size
    lower = np.isin(tails * size + heads, fixed @ [size, 1]).astype(float)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 1e-6)
    degrees = np.full(rows, 2.0 if symmetric else 1.0)
    highs.addRows(rows, degrees, degrees, 0, [], [], [])
    ends = np.column_stack([tails, heads + rows - size]).ravel()
    starts, ones = np.arange(0, 2 * count, 2), np.ones(2 * count)
    highs.addCols(count, distances[tails, heads], lower, ones[:count], 2 * count, starts, ends, ones)
    highs.changeColsIntegrality(count, np.arange(count), np.ones(count, np.uint8))
    while (left := cap - (time.perf_counter() - started)) > 0:
        highs.setOptionValue("time_limit", left)
        highs.run()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            break
        used = np.array(highs.getSolution().col_value) > 0.5
        graph = coo_array((ones[: used.sum()], (tails[used], heads[used])), (size, size))
        parts, labels = connected_components(graph, directed=False)
        if parts == 1:
            return float(distances[tails[used], heads[used]].sum()), time.perf_counter() - started
        for part in range(parts):
            inside = (labels == part) ^ (2 * (labels == part).sum() > size)
            edges = np.flatnonzero(inside[tails] & inside[heads])
            highs.addRow(-np.inf, inside.sum() - 1, len(edges), edges, ones[: len(edges)])
    return None
