import subprocess
import sys

import numpy as np
import pytest

import lpdsl
from lpdsl_plugins.classical.transforms import dual

MODEL = """
set goods = {"oak", "pine"}
param price[goods] = [3, 5]
var make[goods] >= 0
var extra >= -1, <= 2
maximize profit: sum(price[g] * make[g] for g in goods) + extra + 10
subject to stock[g in goods]: make[g] <= 4
subject to hours: 2 <= 3 * make["oak"] + 2 * make["pine"] + extra <= 18
"""


def test_the_dual_is_the_textbook_one():
    primal = lpdsl.Problem.from_arrays(
        [3, 5], [[1, 0], [0, 2], [3, 2]], -np.inf, [4, 12, 18], 0, maximize=True
    )
    made = dual(primal, lpdsl.Options()).problem
    assert made.matrix.to_dense().tolist() == [[1, 0, 3], [0, 2, 2]]
    assert (made.objective.cost.tolist(), made.objective.maximize) == ([4, 12, 18], False)
    assert (made.row_lower.tolist(), made.lower.tolist()) == ([3, 5], [0, 0, 0])
    assert np.isinf(made.row_upper).all() and np.isinf(made.upper).all()


def export(source, transform, target):
    command = [sys.executable, "-m", "lpdsl", "export", source, target, "--transform", transform]
    subprocess.run(command, check=True, capture_output=True)
    problem = lpdsl.compile(target)
    columns = {problem.column_name(column) for column in range(problem.column_count)}
    return problem, columns, {problem.row_name(row) for row in range(problem.row_count)}


def test_the_exported_dual_has_the_models_names_and_optimum(tmp_path):
    (model := tmp_path / "mill.lpm").write_text(MODEL)
    optimum = lpdsl.solve(model).objective
    problem, columns, rows = export(model, "dual", tmp_path / "dual.mps")
    assert columns >= {
        "stock(oak)",
        "stock(pine)",
        "hours.lower",
        "hours.upper",
        "extra.lower",
        "extra.upper",
    }
    assert rows == {"make(oak)", "make(pine)", "extra"}
    assert lpdsl.solve(problem).objective == pytest.approx(optimum)

    problem, columns, rows = export(tmp_path / "dual.mps", "dual", tmp_path / "again.lp")
    assert columns >= {"make(oak)", "make(pine)", "extra"}
    assert lpdsl.solve(problem).objective == pytest.approx(optimum)


def test_the_exported_system_holds_both_halves(tmp_path):
    (model := tmp_path / "mill.lpm").write_text(MODEL)
    problem, columns, rows = export(model, "feasibility", tmp_path / "system.mps")
    assert columns >= {"make(oak)", "dual.stock(oak)"}
    assert rows >= {"stock(oak)", "dual.make(oak)", "duality_gap"}
    assert float(lpdsl.solve(problem)["make(pine)"]) == pytest.approx(4)
