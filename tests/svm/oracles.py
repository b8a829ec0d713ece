"""Ways to call the builder, and answers from Clarabel."""

import numpy as np
import pytest
from scipy import sparse

import lpdsl


def model(points, labels, arguments="", more="", **columns):
    table = {f"f{j}": points[:, j] for j in range(points.shape[1])} | {"label": labels} | columns
    text = f"table t\nuse m = svm(t{', ' * bool(arguments)}{arguments})\n{more}"
    return lpdsl.compile(text=text, data={"t": table})


def solve(points, labels, arguments="", more="", **how):
    return lpdsl.solve(model(points, labels, arguments, more), **how)


def blobs(count, width, seed=0, noise=0.7):
    random = np.random.default_rng(seed)
    points = random.normal(size=(count, width)) + 0.5 * random.normal(size=(count, 1))
    scores = points @ random.normal(size=width) + noise * random.normal(size=count)
    return points, np.where(scores > np.median(scores), 1, -1)


def bundled(name, standardised=True):
    points, labels = getattr(pytest.importorskip("sklearn.datasets"), f"load_{name}")(return_X_y=True)
    spread = np.where(points.std(axis=0) > 0, points.std(axis=0), 1)
    return ((points - points.mean(axis=0)) / spread if standardised else points), labels


def _minimum(hessian, cost, matrix, limits, equations=0):
    """With `matrix @ x <= limits`, of which the first are equations; infinity if infeasible."""
    clarabel = pytest.importorskip("clarabel")
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = (
        False,
        1e-10,
        1e-10,
        1e-10,
    )
    cones = [clarabel.ZeroConeT(equations), clarabel.NonnegativeConeT(len(limits) - equations)]
    upper = sparse.csc_matrix(sparse.triu(hessian))
    found = clarabel.DefaultSolver(upper, cost, sparse.csc_matrix(matrix), limits, cones, settings).solve()
    assert "Solved" in str(found.status) or "PrimalInfeasible" in str(found.status)
    return found.obj_val if "Solved" in str(found.status) else np.inf


def primal(points, signs, costs=1.0, power=2, least=None):
    """Over w, b, the sizes of w, and the slacks. `least` gives lower limits on w."""
    (count, width), hard = points.shape, np.isinf(costs).any()
    eye, slack = sparse.eye(width), sparse.eye(count)
    least = np.full(width, -np.inf) if least is None else least
    rows = [
        [-points * signs[:, None], -signs[:, None], None, slack * (hard - 1.0)],
        [None, None, None, -slack],
        [eye, None, -eye, None],
        [-eye, None, -eye, None],
        [-np.eye(width)[least > -np.inf], None, None, None],
    ]
    matrix = sparse.bmat(
        [[part if part is None else sparse.coo_matrix(part) for part in row] for row in rows]
    ).tocsc()
    limits = np.concatenate([-np.ones(count), np.zeros(count + 2 * width), -least[least > -np.inf]])
    cost = np.concatenate(
        [np.zeros(width + 1), np.full(width, 2.0 - power), np.ones(count) * (1 if hard else costs)]
    )
    return _minimum(sparse.diags((power - 1.0) * (np.arange(len(cost)) < width)), cost, matrix, limits)


def dual(kernel, signs, cost=1.0):
    count = len(signs)
    matrix = np.vstack([signs, -np.eye(count), np.eye(count)])[: None if cost < np.inf else count + 1]
    limits = np.append(np.zeros(count + 1), np.full(count, cost))[: len(matrix)]
    return -_minimum(kernel * np.outer(signs, signs), -np.ones(count), matrix, limits, 1)


def rbf(points, gamma):
    return np.exp(-gamma * np.square(points[:, None] - points).sum(axis=2))
