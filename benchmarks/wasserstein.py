"""Transport and barycenters beside POT, in one process and from the same points.

Run as `python benchmarks/wasserstein.py [PART...]`, with the parts named at the end of this file.
Our times run from model text and arrays to a verified result, certificate included. POT's include the cost
matrix where it needs one. Both sides get one thread.
"""

from __future__ import annotations

import math
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import ot
from harness import print_heading, print_row, timed

import lpdsl

PAIR = "table a\ntable b\nparam p\nuse move = wasserstein(a, b, p)\n"
FIXED = "table masses[k, point]\ntable support[point]\nuse centre = barycenter(masses, support)"
FREE = "table masses[k, point]\nuse centre = barycenter(masses)"
ROOT = Path(__file__).parents[1]


def table(points: Any, **others: Any) -> dict[str, Any]:
    return {f"x{axis}": column for axis, column in enumerate(points.T)} | others


def pairs(count: int) -> Iterator[tuple[str, Any, Any, Any, Any, int]]:
    random, even = np.random.default_rng(count), np.full(count, 1 / count)
    uneven = random.dirichlet(np.ones(count), 3)
    normal = random.normal(size=(6, count, 30))
    clusters = 4 * random.normal(size=(2, 6, 3))[:, random.integers(6, size=count)] + normal[:2, :, :3]
    yield "two Gaussians", normal[0, :, :2], normal[1, :, :2] * [2, 0.5] + 1, even, even, 2
    yield "a square, uneven weights", *random.random((2, count, 2)), *uneven[:2], 2
    yield "shifted, p = 1", normal[2, :, :2], normal[3, :, :2] + 1, even, even, 1
    yield "clusters in 3-D", *clusters, uneven[2], even, 2
    yield "30 dimensions", normal[4], normal[5] + 0.2, even, even, 2


def our_distance(x: Any, y: Any, a: Any, b: Any, p: int) -> float:
    result = lpdsl.solve(text=PAIR, data={"a": table(x, weight=a), "b": table(y, weight=b), "p": p})
    assert result.status == "optimal"
    return result.objective


def their_distance(x: Any, y: Any, a: Any, b: Any, p: int) -> float:
    return ot.emd2(a, b, ot.dist(x, y, "sqeuclidean" if p == 2 else "euclidean"), numItermax=10**9)


def extra_megabytes(job: Any) -> float:
    """How far the job raises the resident memory of a forked process. It needs Linux."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        Path("/proc/self/clear_refs").write_text("5")
        before = status_of("VmRSS")
        job()
        os.write(writer, str(status_of("VmHWM") - before).encode())
        os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with os.fdopen(reader) as answer:
        return int(answer.read()) / 1024


def status_of(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0])


def distance() -> None:
    print_heading(["Exact distance", "Points", "lpdsl (s)", "ot.emd2 (s)", "Speed-up"])
    for count in (1000, 5000):
        for name, *given in pairs(count):
            ours, value = timed(partial(our_distance, *given), budget=1)
            theirs, expected = timed(partial(their_distance, *given), budget=1)
            assert math.isclose(value, expected, rel_tol=1e-8)
            print_row(name, count, ours, theirs, theirs / ours)


def memory() -> None:
    """This comes first, since a process can reuse unseen what it has freed."""
    if sys.platform == "linux":
        _, *given = next(pairs(5000))
        print_heading(["Extra memory, 5,000 points", "lpdsl (MB)", "ot.emd2 (MB)"])
        print_row(
            "peak", *(round(extra_megabytes(partial(job, *given))) for job in (our_distance, their_distance))
        )


def pictures(side: int) -> Iterator[tuple[str, Any, dict[str, Any], Any]]:
    """Five images on the unit square, as arrays and as a model's data, and the pixels' places."""
    random, size = np.random.default_rng(side), side * side
    points = np.indices((side, side)).reshape(2, -1).T / (side - 1)
    reach = np.linalg.norm(points - random.uniform(0.3, 0.7, (5, 1, 2)), axis=2)
    spots = np.linalg.norm(points - random.uniform(0.15, 0.85, (5, 3, 1, 2)), axis=3)
    kinds = {
        "discs and rings": 1.0 * ((reach < 0.3) & (reach > 0.05 * np.arange(5)[:, None])),
        "smooth blobs": np.exp(-(spots**2) / 0.02).sum(axis=1),
        "noise": random.random((5, size)),
    }
    for name, images in kinds.items():
        images = images / images.sum(axis=1, keepdims=True)
        masses = {
            "k": np.repeat(np.arange(5), size),
            "point": np.tile(np.arange(size), 5),
            "weight": images.ravel(),
        }
        yield name, images, {"masses": masses, "support": table(points, point=np.arange(size))}, points


def exact() -> None:
    print_heading(["Exact barycenter, five 20 × 20", "lpdsl (s)", "ot.lp.barycenter (s)", "Speed-up", "Cost"])
    for name, images, data, points in pictures(20):
        ours, result = timed(partial(lpdsl.solve, text=FIXED, data=data), budget=1)
        theirs, (_, log) = timed(lambda: ot.lp.barycenter(images.T, ot.dist(points), log=True), 1)  # noqa: B023
        # POT's LP is loose by HiGHS's default tolerance where the masses are faint.
        assert result.status == "optimal" and math.isclose(result.objective, log.fun, rel_tol=1e-4)
        print_row(name, ours, theirs, theirs / ours, result.objective)


def sinkhorn() -> None:
    """POT's default `stabThr` spoils its answer here, so it is lowered. Errors are from a converged run."""
    headings = ["lpdsl (s)", "POT (s)", "Speed-up", "True cost", "Our error", "POT's error"]
    print_heading(["Sinkhorn barycenter, five 64 × 64", "ε", *headings])
    for name, images, data, _ in pictures(64):
        for epsilon in (0.004, 0.002):
            solve = partial(lpdsl.solve, text=FIXED, data=data)
            ours, result = timed(partial(solve, method=f"sinkhorn({epsilon})"))
            convolve = partial(
                ot.bregman.convolutional_barycenter2d, images.reshape(5, 64, 64), epsilon, stabThr=1e-300
            )
            theirs, found = timed(convolve, budget=1)
            converged = solve(method=f"sinkhorn({epsilon}, tolerance = 1e-9)")["centre.mass"].to_numpy()
            errors = [
                np.abs(mass.ravel() - converged).sum() for mass in (result["centre.mass"].to_numpy(), found)
            ]
            assert max(errors) < 1e-2
            print_row(name, epsilon, ours, theirs, theirs / ours, result.objective, *errors)


def triples() -> Iterator[tuple[str, list[Any]]]:
    random = np.random.default_rng(3)
    angles, noise = random.uniform(0, 2 * math.pi, 500), random.normal(size=(5, 500, 10))
    ring = np.column_stack([np.cos(angles), np.sin(angles)]) + 0.05 * noise[3, :, :2]
    corners = 2 * random.integers(2, size=(500, 2)) + 0.2 * noise[4, :, :2]
    yield "Gaussians", [noise[k, :, :2] @ random.normal(size=(2, 2)) + k for k in range(3)]
    yield "ring, square, clusters", [ring, 2 * random.random((500, 2)), corners]
    yield "uniform", list(random.random((3, 500, 2)))
    yield "10 dimensions", [noise[k] * (1 + k / 2) for k in range(3)]


def free() -> None:
    """By default, and with the fewest sweeps that do no worse than POT."""
    headings = ["Sweeps", "lpdsl (s)", "POT (s)", "Speed-up", "Cost / POT's"]
    print_heading(["Free-support barycenter, 3 × 500", *headings])
    for name, clouds in triples():
        data = {"masses": table(np.vstack(clouds), k=np.repeat(np.arange(3), 500), point=np.arange(1500))}
        theirs, found = timed(partial(ot.lp.free_support_barycenter, clouds, [ot.unif(500)] * 3, clouds[0]))
        cost = np.mean([ot.emd2([], [], ot.dist(found, cloud)) for cloud in clouds])
        solve = partial(lpdsl.solve, text=FREE, data=data)
        fewest = next(count for count in range(100) if solve(method=f"swapping({count})").objective <= cost)
        for label, method in (("default", None), (str(fewest), f"swapping({fewest})")):
            ours, result = timed(partial(solve, method=method))
            assert result.objective <= cost
            print_row(name, label, ours, theirs, theirs / ours, f"{result.objective / cost:.5f}")


def constrained() -> None:
    """POT cannot take the constraints: a third of the points, in groups, must each pay a fifth less."""
    print_heading(["With fairness constraints", "Points", "Rows", "Without (s)", "With (s)", "Cost rises by"])
    for count, rows in ((1000, 1), (1000, 30), (5000, 1), (5000, 30), (5000, 100)):
        name, x, y, _, _, p = next(pairs(count))
        data = {"a": table(x), "b": table(y), "p": p}
        alone, free = timed(partial(lpdsl.solve, text=PAIR, data=data), 1)
        paid, period = free["move.cost_from"].to_numpy(), 3 * rows
        data["limit"] = np.array([0.8 * paid[group::period].sum() for group in range(rows)])
        fair = f"""param limit[1..{rows}]
        subject to fair[g in 1..{rows}]: sum(move.cost_from[i] for i in a if i % {period} == g) <= limit[g]"""
        seconds, result = timed(partial(lpdsl.solve, text=PAIR + fair, data=data), 2, budget=2)
        assert result.status == "optimal"
        print_row(name, count, rows, alone, seconds, f"{result.objective / free.objective - 1:.2%}")


def command() -> None:
    print_heading(["Whole command", "Seconds"])
    models = [ROOT / "models" / f"{name}.lpm" for name in ("distance", "fair_transport", "shapes")]
    for model in (ROOT / "tests" / "examples" / "capped_transport.lpm", *models):
        run = partial(
            subprocess.run, [sys.executable, "-m", "lpdsl", "solve", model], capture_output=True, check=True
        )
        print_row(model.name, timed(run)[0])


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (memory, distance, exact, sinkhorn, free, constrained, command)}
    our_distance(*next(pairs(400))[1:])  # Loads the compiled loops, as importing POT loaded its own.
    for chosen in sys.argv[1:] or jobs:
        jobs[chosen]()
