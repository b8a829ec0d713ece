"""The classical methods beside the default one, and `subgradient` on a hinge loss beside scikit-learn.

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
    for height, width in ((200, 1000), (2000, 5000), (8000, 8000)):
        problem = SAMPLES["covering"](height, width, 15 / width, 0)
        usual, truth = timed(partial(lpdsl.solve, problem))
        seconds, result = timed(partial(lpdsl.solve, problem, method="subgradient"))
        excess = 100 * (result.objective / truth.objective - 1)
        assert result.status == "feasible" and excess < 1
        print_row(f"{height:,} × {width:,}", result.iterations, excess, seconds, usual)


def hinge() -> None:
    from sklearn.linear_model import SGDClassifier

    print_heading(["Hinge loss, 20 features", "Side", "Above a lower bound, %", "Seconds"])
    for count in (100_000, 1_000_000):
        block = SAMPLES["Hinge"](count, 20)
        least, labels = block.lower_bound(), block.signed[:, -1]
        seconds, result = timed(block.solve)
        assert result.objective < 1.01 * least
        print_row(count, "subgradient", 100 * (result.objective / least - 1), seconds)
        # Averaged steps of constant length need only one pass.
        peer = SGDClassifier(
            alpha=1 / count, learning_rate="constant", eta0=0.01, average=True, max_iter=1, tol=None
        )
        seconds, peer = timed(partial(peer.fit, block.signed[:, :-1] * labels[:, None], labels))
        loss = block.evaluate(np.append(peer.coef_, peer.intercept_))[0]
        assert loss < 1.01 * least
        print_row(count, "SGDClassifier, tuned", 100 * (loss / least - 1), seconds)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        netlib(Path(sys.argv[1]))
    covering()
    hinge()
