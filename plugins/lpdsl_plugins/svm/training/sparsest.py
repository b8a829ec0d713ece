"""Among the optimal duals, one with the fewest support vectors.

The hyperplane is the same for all of them. So α is C inside the margin and 0 outside it, and only the samples
on the margin may trade: in any way that keeps Σ α·sign·x and Σ α·sign as they are.
"""

from __future__ import annotations

import numpy as np

import lpdsl
from lpdsl import Floats
from lpdsl_plugins.svm.arrays import Points
from lpdsl_plugins.svm.kernels import Kernel
from lpdsl_plugins.svm.machines import Machines

_TEXT = """
set places
set moments
param share[moments, places]
param total[moments]
param most[places]
param sample[places]
param settled[places]

var alpha[p in places] >= 0, <= most[p]

subject to same[m in moments]: sum(share[m, p] * alpha[p] for p in places) == total[m]

minimize vectors: count(
    any(alpha[p] != 0 for p in places if sample[p] == i)
    for i in {sample[p] for p in places if settled[p] == 0}
)
"""


def fewest_vectors(
    kernel: Kernel,
    points: Points,
    machines: Machines,
    costs: Floats,
    alpha: Floats,
    margins: Floats,
    options: lpdsl.Options,
) -> tuple[Floats, int]:
    """The new α, and a proved least number of support vectors. The arrays hold the entries of `machines`."""
    loose = (np.abs(margins - 1) <= 1e-7) & (costs > 0)
    alpha = np.where((margins > 1) & (alpha < 1e-9 * alpha.max()), 0, alpha)
    equations = []
    for machine in np.unique(machines.owners[loose]).tolist():
        own = np.nonzero(loose & (machines.owners == machine))
        basis = _moments(kernel.factor(kernel.subset(points, own[1]), options)) * machines.signs[own]
        if len(basis) == len(own[1]):
            loose[own] = False
        else:
            equations.append((machine, basis))
    settled = np.asarray(((alpha > 0) & ~loose).any(axis=0))
    owners, rows = machines.owners[loose], np.nonzero(loose)[1]
    if settled[rows].all():
        return alpha, int(settled.sum())
    share = np.vstack([basis @ np.eye(len(rows))[owners == machine] for machine, basis in equations])
    unit = float(alpha[loose].max()) or 1.0
    data = {
        "places": range(len(rows)),
        "moments": range(len(share)),
        "share": np.where(np.abs(share) > 1e-13, share, 0),
        "total": share @ alpha[loose] / unit,
        # Each side's α adds up to half of all of it.
        "most": np.minimum(costs[loose], machines.totals(alpha)[owners] * 0.500001) / unit,
        "sample": rows,
        "settled": 1 * settled[rows],
    }
    problem = lpdsl.compile_text(_TEXT, data)
    found = lpdsl.solve_problem(problem, options)
    if found.values is not None:
        alpha = alpha.copy()
        traded = found.values[problem.variable("alpha").slice]
        alpha[loose] = np.where(traded > 1e-9, np.minimum(traded * unit, costs[loose]), 0)
    return alpha, int(settled.sum() + np.ceil((found.bound or 0) - 1e-6))


def _moments(points: Floats) -> Floats:
    """Orthonormal rows that span the coordinates and the constant."""
    columns = np.column_stack([points - points[0], np.ones(len(points))])
    columns /= np.maximum(np.abs(columns).max(axis=0), 1e-300)
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left[:, sizes > 1e-9 * sizes[0]].T)
