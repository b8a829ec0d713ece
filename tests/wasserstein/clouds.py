"""Small inputs, and their optima from SciPy on a dense LP that shares no code with the plugin."""

from pathlib import Path

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import block_array, block_diag, eye_array, kron, vstack
from scipy.spatial.distance import cdist

import lpdsl

MODELS = Path(__file__).parents[2] / "models"
PAIR = "table a\ntable b\n"
COSTED = PAIR + "param c[a, b]\n"
FIXED = "table masses[k, point]\ntable support[point]\n"


def solve(text, data=None, **options):
    return lpdsl.solve(text=text, data=data, **options)


def table(points, weights=None):
    columns = {f"x{axis}": column for axis, column in enumerate(np.asarray(points, float).T)}
    return columns if weights is None else {**columns, "weight": np.asarray(weights, float)}


def shares(weights):
    return np.asarray(weights, float) / np.sum(weights)


def random_pair(seed, height, width, dimensions=2, p=2):
    """Data, the two distributions and the costs. Every third has ties, and every other has zeros."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(height, dimensions)), rng.normal(size=(width, dimensions)) + 0.5
    a, b = rng.random(height), rng.random(width)
    if seed % 3 == 0:
        x, y, a, b = x.round(), y.round(), np.ceil(3 * a), np.ceil(3 * b)
    if seed % 2:
        a[1::4], b[1::5] = 0, 0
    return {"a": table(x, a), "b": table(y, b)}, shares(a), shares(b), cdist(x, y) ** p


def sums(height, width):
    return kron(eye_array(height), np.ones((1, width))), kron(np.ones((1, height)), eye_array(width))


def _optimum(cost, **rows):
    allowed = np.isfinite(cost)
    bounds = np.column_stack([np.zeros(len(cost)), np.where(allowed, np.inf, 0)])
    return linprog(np.where(allowed, cost, 0), bounds=bounds, **rows).fun


def best_transport(a, b, cost, mass=1, side=(), limits=()):
    """`None` if there is no plan. Each of `side` times the plan is at most its limit."""
    rows = vstack([*sums(*cost.shape), *(np.reshape(row, (1, -1)) for row in side)])
    total = {"A_eq": np.ones((1, cost.size)), "b_eq": [mass]}
    return _optimum(cost.ravel(), A_ub=rows, b_ub=np.concatenate([a, b, limits]), **total)


def best_barycenter(distributions, weights, cost, cap=1):
    count, (height, width) = len(distributions), cost.shape
    by_row, by_column = sums(height, width)
    rows = block_array(
        [
            [block_diag([by_column] * count), None],
            [block_diag([by_row] * count), -vstack([eye_array(height)] * count)],
        ]
    )
    costs = [
        np.where(np.isinf(cost), np.inf, w * np.nan_to_num(cost, posinf=0)).ravel() for w in shares(weights)
    ]
    limits = np.concatenate([*map(shares, distributions), np.zeros(count * height)])
    capped = eye_array(height, rows.shape[1], k=rows.shape[1] - height)
    costs = np.concatenate([*costs, np.zeros(height)])
    return _optimum(costs, A_eq=rows, b_eq=limits, A_ub=capped, b_ub=np.full(height, cap))


def fixed_data(distributions, points):
    count, size = np.shape(distributions)
    keys = {"k": np.repeat(np.arange(count), size) + 1, "point": np.tile(np.arange(size), count) + 1}
    support = {"point": np.arange(size) + 1, **table(points)}
    return {"masses": {**keys, "weight": np.ravel(distributions)}, "support": support}


def free_data(clouds, weights=None):
    owners = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds]) + 1
    weights = None if weights is None else np.concatenate(weights)
    return {"masses": {"k": owners, "point": np.arange(len(owners)), **table(np.vstack(clouds), weights)}}


def grid(*sides):
    return np.indices(sides, float).reshape(len(sides), -1).T
