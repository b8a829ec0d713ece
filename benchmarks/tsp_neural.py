"""The tours of `neural_dp` beside its paper's, Christofides' and the greedy one, as multiples of the optimum.

Run as `python benchmarks/tsp_neural.py [SEEDS]`. Each figure is the median over the seeds. The default is one
seed, to be quick.
"""

from __future__ import annotations

import statistics
import sys
import time

from harness import print_heading, print_row
from tsplib_data import model_of, optima

import lpdsl

#: Yang, Jin, Liu, Sun and Zhang (ACML 2018).
PAPER = {
    "gr17": 1,
    "bayg29": 1,
    "dantzig42": 1.0143,
    "hk48": 1.0068,
    "att48": 1.0226,
    "eil76": 1.0874,
    "rat99": 1.1635,
    "br17": 1,
    "ftv33": 1.0295,
    "ft53": 1.0634,
}
#: The defaults were chosen on the paper's instances, and not on these.
HELD_OUT = ["swiss42", "berlin52", "brazil58", "pr76", "kroA100", "ry48p"]
SETTINGS = {
    "default": "",
    "untrained": ", iterations = 0",
    "beam 1": ", beam = 1",
    "beam 1, untrained": ", beam = 1, iterations = 0",
}


def table(instances: dict[str, float | None], seeds: int) -> None:
    print_heading(["instance", "paper", *SETTINGS, "christofides", "greedy", "slowest default, CPU s"])
    rows = []
    for name, paper in instances.items():
        problem, optimum = lpdsl.compile(text=model_of(name)), optima()[name]
        row, slowest = [paper], 0.0
        for arguments in SETTINGS.values():
            lengths = []
            for seed in range(seeds):
                started = time.process_time()
                lengths.append(lpdsl.solve(problem, method=f"neural_dp(seed = {seed}{arguments})").objective)
                slowest = slowest if arguments else max(slowest, time.process_time() - started)
            row.append(statistics.median(lengths) / optimum)
        symmetric = problem.blocks[0].block.instance.symmetric
        row.append(lpdsl.solve(problem, method="christofides").objective / optimum if symmetric else None)
        row.append(lpdsl.solve(problem, method="greedy").objective / optimum)
        assert all(ratio is None or ratio >= 1 for ratio in row)
        print_row(name, *("" if ratio is None else f"{ratio:.4f}" for ratio in row), slowest)
        rows.append(row)
    columns = ([ratio for ratio in column if ratio is not None] for column in zip(*rows, strict=True))
    print_row("mean gap", *(f"{statistics.mean(column) - 1:.2%}" if column else "" for column in columns), "")
    if instances is PAPER:
        wins = sum(round(row[1], 4) <= row[0] for row in rows)
        print(f"\nThe default matches or beats the paper on {wins} of {len(rows)}.")


if __name__ == "__main__":
    for chosen in (PAPER, dict.fromkeys(HELD_OUT)):
        table(chosen, int(sys.argv[1]) if len(sys.argv) > 1 else 1)
