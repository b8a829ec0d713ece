"""`held_karp` beside python-tsp, and the heuristics' gaps and times on large tours.

Run as `python benchmarks/tsp_heuristics.py`. lpdsl's times cover reading, solving and verifying.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from harness import print_heading, print_row, timed
from python_tsp.exact import solve_tsp_dynamic_programming
from tsplib_data import model_of, optima, path_of

import lpdsl
from lpdsl_plugins.tsp.tsplib import read_tsplib


def held_karp() -> None:
    print_heading(["instance", "held_karp, s", "python-tsp, s", "ratio"])
    for name in ("gr17", "br17"):
        ours, result = timed(partial(lpdsl.solve, text=model_of(name), method="held_karp"), 10)
        matrix = read_tsplib(path_of(name)).matrix
        theirs, (_, length) = timed(partial(solve_tsp_dynamic_programming, matrix), 2)
        assert result.objective == length == optima()[name]
        print_row(name, ours, theirs, theirs / ours)


def heuristics() -> None:
    methods = ("greedy", "christofides", "local_search")
    print_heading(["instance", *(f"{method}, {what}" for method in methods for what in ("gap", "s"))])
    lpdsl.solve(text=model_of("a280"), method="local_search")
    for name in ("dsj1000", "pr1002", "pr2392"):
        cells = []
        for method in methods:
            seconds, result = timed(partial(lpdsl.solve, text=model_of(name), method=method), 1)
            cells += [f"{result.objective / optima()[name] - 1:.2%}", seconds]
        print_row(name, *cells)


def growth() -> None:
    print_heading(["random cities", "local_search, s", "length / √cities"])
    for size in (1_000, 10_000, 100_000):
        x, y = np.random.default_rng(size).random((2, size))
        text, data = "table places use trip = tsp(places)", {"places": {"x": x, "y": y}}
        seconds, result = timed(partial(lpdsl.solve, text=text, data=data, method="local_search"), 1)
        print_row(size, seconds, f"{result.objective / size**0.5:.4f}")


if __name__ == "__main__":
    held_karp()
    heuristics()
    growth()
