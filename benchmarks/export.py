"""Writing MPS and LP files beside Pyomo's writers, and reading them beside HiGHS's readers.

    python benchmarks/export.py [VARIABLES]

Each writer starts from its own finished model. Pyomo writes short numbered names, its fastest setting.
Both readers get both writers' files, since short names favour HiGHS.
"""

from __future__ import annotations

import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import highspy
import numpy as np
from harness import print_heading, print_row, timed
from pyomo_bridge import fingerprint, production

import lpdsl
from lpdsl.files import read_problem, write_problem


def read_by_highs(path: Path) -> Any:
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    return highs


def main(variables: int, folder: Path) -> None:
    case = production(variables)
    problem, model = lpdsl.compile(text=case.text, data=case.data), case.by_hand()
    expected, endings = fingerprint(problem.to_highs()), ("lp", "mps")
    print_heading(["Writing", "Variables", "lpdsl s", "Pyomo s", "Ratio"])
    for ending in endings:
        ours = timed(partial(write_problem, problem, folder / f"ours.{ending}"))[0]
        theirs = timed(partial(model.write, str(folder / f"theirs.{ending}")))[0]
        model.solutions.clear()
        print_row(ending, problem.column_count, ours, theirs, theirs / ours)
    del model

    print_heading(["Reading", "Variables", "lpdsl s", "HiGHS s", "Ratio"])
    for ending, (stem, writer) in product(endings, {"ours": "lpdsl", "theirs": "Pyomo"}.items()):
        ours, back = timed(partial(read_problem, folder / f"{stem}.{ending}"), budget=2)
        theirs, highs = timed(partial(read_by_highs, folder / f"{stem}.{ending}"), budget=2)
        for loaded in (back.to_highs(), highs):
            assert np.allclose(fingerprint(loaded), expected)
        print_row(f"{ending} from {writer}", back.column_count, ours, theirs, theirs / ours)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, Path(scratch))
