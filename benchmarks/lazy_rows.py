"""A Chebyshev fit with `lazy` rows, beside the same model given whole to HiGHS.

Run as `python benchmarks/lazy_rows.py [ROWS]`. Both sides start from the same compiled arrays. The lazy side
includes verifying its answer on every row; the whole side is bare highspy, by simplex and by interior point.
"""

from __future__ import annotations

import math
import sys
from functools import partial

import numpy as np
from harness import print_heading, print_row, timed

import lpdsl

# In the Chebyshev basis, cos(k · arccos x), which is far kinder to the whole LP than powers of x.
MODEL = """
table samples
param degree
var c[0..degree]
var error
minimize worst: error
subject to lazy above[i in samples]:
    sum(c[k] * cos(k * samples.angle[i]) for k in 0..degree) - samples.y[i] <= error
subject to lazy below[i in samples]:
    samples.y[i] - sum(c[k] * cos(k * samples.angle[i]) for k in 0..degree) <= error
"""
TIME_LIMIT = 40.0


def fits(points: int) -> dict[str, dict[str, object]]:
    random = np.random.default_rng(1)
    grid, scattered = np.linspace(-0.999, 1, points), random.uniform(-1, 1, points)
    noisy = np.sin(3 * scattered) + random.normal(0, 0.1, points)
    return {
        "smooth, on a grid, degree 5": {
            "samples": {"angle": np.arccos(grid), "y": np.exp(3 * grid)},
            "degree": 5,
        },
        "noisy, scattered, degree 8": {"samples": {"angle": np.arccos(scattered), "y": noisy}, "degree": 8},
    }


def whole(problem: lpdsl.Problem, solver: str, seconds: float) -> float | None:
    highs = problem.to_highs()
    for option, value in {"output_flag": False, "solver": solver, "time_limit": seconds}.items():
        highs.setOptionValue(option, value)
    highs.run()
    solved = highs.modelStatusToString(highs.getModelStatus()) == "Optimal"
    return highs.getObjectiveValue() if solved else None


def main(rows: int) -> None:
    print_heading(["Fit", "Rows", "Lazy (s)", "Whole, simplex (s)", "Whole, interior (s)", "Speed-up"])
    for name, data in fits(rows // 2).items():
        problem = lpdsl.compile_text(MODEL, data)
        lazy, result = timed(partial(lpdsl.solve, problem))
        assert result.status == "optimal"
        times, shown = [TIME_LIMIT], []  # Only the faster of the two counts, so the first limits the second.
        for solver in ("simplex", "ipm"):
            seconds, optimum = timed(partial(whole, problem, solver, min(times)), repeats=1)
            assert optimum is None or math.isclose(optimum, result.objective, rel_tol=1e-5, abs_tol=1e-7)
            times.append(seconds)
            shown.append(seconds if optimum is not None else f"unsolved after {seconds:.0f}")
        print_row(name, problem.row_count, lazy, *shown, min(times) / lazy)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
