"""Each feature from files to its answer, small, at a usual size and at ten times that.

    python benchmarks/features.py [WORD ...]

The command is timed as a whole process, with its peak memory. Python is timed in a process that has already
done the same job on the small input. Each time is the better of two runs, unless the first takes over 5 s.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import print_heading, print_row, timed

SOLVE = 'lpdsl.solve("m.lpm"{})'
ROUTES = ("routes", 100, 100_000)
#: For each feature: its input, the input's unit with a small and a usual size, the command, and the Python.
FEATURES = {
    "compile": ("deliveries", ROUTES, "check m.lpm", 'lpdsl.compile("m.lpm")'),
    "show": ("deliveries", ROUTES, "show m.lpm", None),
    "solve an LP": ("deliveries", ROUTES, "solve m.lpm", SOLVE.format("")),
    "solve an MPS file": ("exported_deliveries", ROUTES, "solve given.mps", 'lpdsl.solve("given.mps")'),
    **{
        f"solve, to {name}": (
            "deliveries",
            ROUTES,
            f"solve m.lpm -o {path}",
            SOLVE.format(f", output={path!r}"),
        )
        for name, path in {"JSON": "r.json", "CSV": "r", "xlsx": "r.xlsx", "HTML": "r.html"}.items()
    },
    "export": ("deliveries", ROUTES, "export m.lpm r.lp", None),
    "load in Pyomo": ("deliveries", ROUTES, None, 'lpdsl.load("m.lpm")'),
    "sensitivity": ("deliveries", ROUTES, "solve m.lpm --sensitivity", SOLVE.format(", sensitivity=True")),
    "explain a conflict": ("short_deliveries", ROUTES, "solve m.lpm", SOLVE.format("") + ".explain()"),
    "abs": ("balanced_deliveries", ROUTES, "solve m.lpm", SOLVE.format("")),
    "quadratic": ("congested_deliveries", ("routes", 100, 20_000), "solve m.lpm", SOLVE.format("")),
    "or, as a MIP": ("orders", ("parts", 20, 200), "solve m.lpm", SOLVE.format("")),
    "lazy rows": ("readings", ("readings", 100, 100_000), "solve m.lpm", SOLVE.format("")),
    "sweep": (
        "scenarios",
        ("scenarios", 10, 1000),
        "sweep m.lpm scenarios.csv",
        'lpdsl.sweep("m.lpm", "scenarios.csv")',
    ),
    "mdp": ("process", ("states", 30, 50_000), "solve m.lpm", SOLVE.format("")),
    "wasserstein": ("clouds", ("points", 30, 2000), "solve m.lpm", SOLVE.format("")),
    "svm": ("samples", ("samples", 100, 50_000), "solve m.lpm", SOLVE.format("")),
    "tsp, proved": ("towns", ("towns", 10, 30), "solve m.lpm", SOLVE.format("")),
    "tsp, local search": (
        "towns",
        ("towns", 30, 2000),
        "solve m.lpm --method local_search",
        SOLVE.format(', method="local_search"'),
    ),
}
IN_PYTHON = """
import os, sys, lpdsl
from harness import timed
job = lambda: eval(sys.argv[1])
os.chdir(sys.argv[2]); job()
os.chdir(sys.argv[3]); print(timed(job, 2)[0])
"""
#: Optimal or feasible, and infeasible.
ANSWERS = (0, 3)


def by_command(command, folder):
    """Seconds and peak MB."""

    def job():
        arguments = [sys.executable, "-m", "lpdsl", *command.split()]
        process = subprocess.Popen(
            arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode in ANSWERS, (command, process.returncode)
        return usage.ru_maxrss // 1024

    return timed(job, 2)


def by_python(code, small, folder):
    arguments = [sys.executable, "-c", IN_PYTHON, code, small, folder]
    return float(
        subprocess.run(arguments, cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True).stdout
    )


def make_in_child(make, folder, size):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    folder.mkdir()
    code = f"""
import feature_inputs, numpy, pathlib
feature_inputs.{make}(pathlib.Path({str(folder)!r}), {size}, numpy.random.default_rng({size}))"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)


def shown(figures):
    return ", ".join(f"{figure:,}" if isinstance(figure, int) else f"{figure:.2g}" for figure in figures)


def main(words):
    print_heading(["Feature", "Small, usual and large", "Command, s", "Its peak, MB", "Python, s"])
    with tempfile.TemporaryDirectory() as scratch:
        for name, (make, (unit, small, usual), command, code) in FEATURES.items():
            if not any(word in name for word in words):
                continue
            sizes = small, usual, 10 * usual
            folders = [Path(scratch, f"{make}-{size}") for size in sizes]
            for folder, size in zip(folders, sizes, strict=True):
                if not folder.exists():
                    make_in_child(make, folder, size)
            runs = [by_command(command, folder) for folder in folders] if command else []
            calls = [by_python(code, folders[0], folder) for folder in folders] if code else []
            seconds, peaks = [run[0] for run in runs], [run[1] for run in runs]
            print_row(name, f"{shown(sizes)} {unit}", shown(seconds), shown(peaks), shown(calls))


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
