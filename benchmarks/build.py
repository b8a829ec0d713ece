"""From data in memory to a model loaded in HiGHS, beside linopy, PyOptInterface and Pyomo.

    python benchmarks/build.py [--shapes dense ...] [--sizes 1000 ...] [--libraries lpdsl ...]

Each run has a process of its own, which imports its library and builds a tiny model before the clock starts.
lpdsl's time includes parsing. linopy is run both with and without `sparse=True`, and the better one counts.
"""

from __future__ import annotations

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from harness import geometric_mean, print_heading, print_row
from shapes import SHAPES

SIZES = [1000, 250_000, 500_000, 2_500_000, 5_000_000]
LIBRARIES = ["lpdsl", "linopy", "linopy-sparse", "PyOptInterface", "Pyomo"]
#: Pyomo needs minutes past this size, and is never the fastest peer.
PYOMO_LIMIT = 250_000
#: PyOptInterface shows its matrix only through a file, so past this size only its counts are compared.
FILE_LIMIT = 250_000


def build_lpdsl(shape, data):
    import lpdsl

    # A text that differs from the warm-up's is parsed afresh.
    return lpdsl.compile(text=f"{shape[1]}\n# {time.time_ns()}", data=data).to_highs()


def build_linopy(shape, data, sparse=False):
    import linopy

    linopy.options["semantics"] = "v1" if sparse else "legacy"
    model = linopy.Model(sparse=sparse)
    shape[2](model, data)
    return model.to_highspy(set_names=False)


def build_poi(shape, data):
    import pyoptinterface as poi
    from pyoptinterface import highs

    model = highs.Model()
    model.set_model_attribute(poi.ModelAttribute.Silent, True)
    shape[3](model, poi, data)
    return model


def build_pyomo(shape, data):
    import pyomo.environ as pyo
    from pyomo.common.gc_manager import PauseGC
    from pyomo.contrib.solver.solvers.highs import Highs

    with PauseGC():
        model, solver = pyo.ConcreteModel(), Highs()
        shape[4](model, pyo, data)
        solver.set_instance(model)
    return solver._solver_model


BUILDERS = {
    "lpdsl": build_lpdsl,
    "linopy": build_linopy,
    "linopy-sparse": lambda shape, data: build_linopy(shape, data, sparse=True),
    "PyOptInterface": build_poi,
    "Pyomo": build_pyomo,
}


def fingerprint(highs):
    """Sums that do not depend on the order of rows and columns, but do on which entry joins which."""
    import highspy
    from scipy.sparse import csc_array

    if not isinstance(highs, highspy.Highs):
        from pyoptinterface import ConstraintType

        counts = [highs.number_of_variables(), highs.number_of_constraints(ConstraintType.Linear)]
        if counts[0] > 1.1 * FILE_LIMIT:
            return counts
        with tempfile.TemporaryDirectory() as folder:
            highs.write(path := str(Path(folder, "model.mps")))
            highs = highspy.Highs()
            highs.silent()
            highs.readModel(path)
    highs.ensureColwise()
    lp = highs.getLp()
    arrays = lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_
    matrix = csc_array(tuple(map(np.array, arrays)), shape=(lp.num_row_, lp.num_col_))
    columns = (
        np.array(lp.col_cost_) + np.clip(lp.col_lower_, -7, None) + np.sqrt(np.minimum(lp.col_upper_, 999))
    )
    rows = np.clip(lp.row_lower_, -7, None) + 2 * np.minimum(lp.row_upper_, 1e6)
    integers = sum(kind == highspy.HighsVarType.kInteger for kind in lp.integrality_)
    sums = [columns.sum(), rows.sum(), np.abs(rows @ matrix) @ columns, np.square(matrix @ columns).sum()]
    return [lp.num_col_, lp.num_row_, matrix.nnz, integers, *map(float, sums)]


def measure(name, size, library, compare):
    """Runs in the child process."""
    warnings.simplefilter("ignore")
    shape, build = SHAPES[name], BUILDERS[library]
    build(shape, shape[0](300, np.random.default_rng(0)))
    data = shape[0](size, np.random.default_rng(size))
    started = time.perf_counter()
    model = build(shape, data)
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "peak": peak, "model": fingerprint(model) if compare else None}


def run(name, size, library):
    """The best of up to four processes. None starts once the builds have taken three seconds."""
    runs = []
    while len(runs) < 4 and sum(result["seconds"] for result in runs) < 3:
        command = [sys.executable, __file__, "--child", name, str(size), library, "" if runs else "compare"]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        runs.append(json.loads(output.splitlines()[-1]))
    return runs[0] | {"seconds": min(result["seconds"] for result in runs)}


def takes_part(name, size, library):
    if library == "linopy" and name == "network":
        return size <= 25_000  # Padding every node to the largest degree would fill the memory.
    return library != "Pyomo" or size <= PYOMO_LIMIT


def main(options):
    print_heading(
        [
            "Shape",
            "Variables",
            "lpdsl s",
            "linopy s",
            "PyOptInterface s",
            "Pyomo s",
            "Ratio",
            "lpdsl MB",
            "linopy MB",
        ]
    )
    ratios, own = [], {}
    for name in options.shapes:
        for size in options.sizes:
            results = {lib: run(name, size, lib) for lib in options.libraries if takes_part(name, size, lib)}
            ours = results.pop("lpdsl")
            for library, result in results.items():
                theirs = result["model"]
                assert np.allclose(theirs, ours["model"][: len(theirs)], rtol=1e-9), (name, size, library)
            linopy = [result for library, result in results.items() if library.startswith("linopy")]
            times = [min((result["seconds"] for result in linopy), default=math.nan)]
            times += [results[lib]["seconds"] if lib in results else math.nan for lib in LIBRARIES[3:]]
            ratio = (
                min((result["seconds"] for result in results.values()), default=math.nan) / ours["seconds"]
            )
            peaks = [round(ours["peak"]), round(min((result["peak"] for result in linopy), default=0))]
            times = ["" if math.isnan(seconds) else seconds for seconds in times]
            print_row(name, ours["model"][0], ours["seconds"], *times, ratio, *peaks)
            own[name, size] = ours["seconds"]
            ratios += [ratio] * (size >= 250_000)
    if ratios:
        print(
            f"\nFrom 250,000 variables: geometric mean {geometric_mean(ratios):.2f}, least {min(ratios):.2f}"
        )
    for (name, size), seconds in own.items():
        if size >= 250_000 and (name, 10 * size) in own:
            print(f"{name}: growth from {size:,} to {10 * size:,}: {own[name, 10 * size] / seconds:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--libraries", nargs="+", default=LIBRARIES, choices=LIBRARIES)
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print("\n" + json.dumps(measure(options.child[0], int(options.child[1]), *options.child[2:])))
    else:
        main(options)
