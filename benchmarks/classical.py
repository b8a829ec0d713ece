"""The classical methods beside the default one, and `subgradient` on a linear SVM beside scikit-learn.

Run as `python benchmarks/classical.py [NETLIB_FOLDER]`. Without the folder, the Netlib table is left out.
"""

from __future__ import annotations

import math
import runpy
import sys
from functools import partial
from pathlib import Path

import numpy as np
from harness import print_heading, print_row, timed

import lpdsl

SAMPLES = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "classical" / "samples.py"))
ROUTES = {
    "ellipsoid": "method",
    "constraint_generation": "method",
    "dual": "transform",
    "feasibility": "transform",
}


def netlib(folder: Path) -> None:
    print_heading(["Netlib", "Route", "Iterations", "Seconds", "Default method, s"])
    for name in ("afiro", "sc50a", "sc50b", "kb2"):
        problem = lpdsl.compile(folder / f"{name}.mps")
        usual, truth = timed(partial(lpdsl.solve, problem))
        for route, kind in ROUTES.items():
            seconds, result = timed(partial(lpdsl.solve, problem, **{kind: route}))
            assert result.status == "optimal" and math.isclose(
                result.objective, truth.objective, rel_tol=1e-6
            )
            print_row(name, route, result.iterations, seconds, usual)


def covering() -> None:
    print_heading(["Covering LP", "Steps", "Above the optimum, %", "subgradient, s", "Default method, s"])
    for height, width in ((200, 1000), (2000, 5000), (6000, 6000)):
        problem = SAMPLES["covering"](height, width, 15 / width, 0)
        usual, truth = timed(partial(lpdsl.solve, problem), budget=1)
        seconds, result = timed(partial(lpdsl.solve, problem, method="subgradient"), budget=1)
        excess = 100 * (result.objective / truth.objective - 1)
        assert result.status == "feasible" and excess < 1
        print_row(f"{height:,} × {width:,}", result.iterations, excess, seconds, usual)


def hinge() -> None:
    """Both sides go from arrays to a classifier, and their excess is over the exact optimum."""
    from sklearn.datasets import make_classification
    from sklearn.linear_model import SGDClassifier

    print_heading(["Linear SVM, 20 features", "Side", "Excess loss", "Seconds"])
    for count in (100_000, 1_000_000):
        points, labels = make_classification(count, 20, n_informative=10, flip_y=0.05, random_state=1)
        points, signs = (points - points.mean(axis=0)) / points.std(axis=0), 2 * labels - 1
        table = {f"f{number}": column for number, column in enumerate(points.T)} | {"label": signs}
        solve = partial(lpdsl.solve, text="table t\nuse m = svm(t)", data={"t": table})
        seconds, best = timed(solve, 2)
        assert best.status == "optimal"
        sides = [("the default method", best.objective, seconds)]
        for method in ("subgradient", "subgradient(tolerance = 0.01)"):
            seconds, result = timed(partial(solve, method=method), 2)
            sides.append((method, result.objective, seconds))
        # One pass of averaged steps is enough, given a length that was searched for beforehand.
        tuned = {"learning_rate": "constant", "eta0": 0.001, "average": True, "max_iter": 1, "tol": None}
        peer = SGDClassifier(alpha=1 / count, random_state=0, **tuned)
        seconds, peer = timed(partial(peer.fit, points, signs), 2)
        w, b = peer.coef_[0], peer.intercept_[0]
        loss = w @ w / 2 + np.maximum(1 - signs * (points @ w + b), 0).sum()
        for side, value, taken in (*sides, ("SGDClassifier, tuned", loss, seconds)):
            assert 1 - 1e-6 < value / best.objective < 1.01
            print_row(count, side, value / best.objective - 1, taken)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        netlib(Path(sys.argv[1]))
    covering()
    hinge()
