"""The whole process `lpdsl solve transport.lpm`, beside the smallest Pyomo script that calls HiGHS."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

from harness import print_heading, print_row

MODEL = Path(__file__).parent.parent / "models" / "transport.lpm"
RUNS = 15
OPTIMUM = "153675"
#: One variable, so that Pyomo spends nothing on the model.
PYOMO = f"""
import pyomo.environ as pyo
m = pyo.ConcreteModel()
m.x = pyo.Var(bounds=({OPTIMUM}, None))
m.cost = pyo.Objective(expr=m.x)
pyo.SolverFactory("highs").solve(m)
print(m.x.value)
"""
COMMANDS = {
    "lpdsl solve": [str(Path(sysconfig.get_path("scripts"), "lpdsl")), "solve", str(MODEL)],
    "Pyomo script": [sys.executable, "-c", PYOMO],
    "import numpy, highspy, lark, click": [
        sys.executable,
        "-c",
        f"import numpy, highspy, lark, click; print({OPTIMUM})",
    ],
}


def seconds(command: list[str]) -> float:
    # An installed package has its bytecode cached.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    started = time.perf_counter()
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    elapsed = time.perf_counter() - started
    assert OPTIMUM in finished.stdout
    return elapsed


def main() -> None:
    # Taking turns spreads any other load evenly. The first round fills the caches.
    rounds = [[seconds(command) for command in COMMANDS.values()] for _ in range(RUNS + 1)][1:]
    times = dict(zip(COMMANDS, zip(*rounds, strict=True), strict=True))
    peer = statistics.median(times["Pyomo script"])
    print_heading(["Process", "Best, s", "Median, s", "Share of Pyomo's median"])
    for name, samples in times.items():
        print_row(name, min(samples), statistics.median(samples), statistics.median(samples) / peer)


if __name__ == "__main__":
    main()
