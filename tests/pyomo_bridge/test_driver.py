"""Which interface a solver's name leads to, what it is refused, and how it is stopped."""

import importlib.util
import os
import sys
import threading
import time

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.common.collections import Bunch

import lpdsl
from lpdsl import ModelError, Options, Problem
from lpdsl.core.jobs import can_fork
from lpdsl.solvers.outside import driver, stopping

KNAPSACK = Problem.from_arrays([5, 4, 3], [[2, 3, 1]], -np.inf, 4, 0, 1, integer=True, maximize=True)


@pytest.fixture
def installed(monkeypatch):
    """Pretends that only this interface is installed, with HiGHS behind it."""
    factory = pyo.SolverFactory

    def install(interface):
        class Factory:
            def __call__(self, name):
                return factory("highs" if name == interface else "baron")

            def __iter__(self):
                return iter(factory)

        monkeypatch.setattr(pyo, "SolverFactory", Factory())
        monkeypatch.setattr(driver, "_DIALECTS", {})

    return install


@pytest.mark.parametrize(
    "interface",
    ["cplex", "cplex_direct", "gurobi", "gurobi_direct", "scip_direct", "xpress_direct_v2", "mosek_direct"],
)
def test_any_interface_of_a_solver_will_do(installed, interface):
    installed(interface)
    assert lpdsl.solve(KNAPSACK, solver=interface.split("_")[0]).objective == 8


def test_a_solver_with_no_interface_is_not_installed(installed):
    installed("gurobi")
    with pytest.raises(ModelError, match="`cplex` is not installed"):
        lpdsl.solve(KNAPSACK, solver="cplex")


@pytest.mark.parametrize(
    ("name", "package"),
    [("cplex", "cplex"), ("gurobi", "gurobipy"), ("scip", "pyscipopt"), ("xpress", "xpress")],
)
def test_a_solver_that_is_only_a_python_package(name, package):
    if not importlib.util.find_spec(package):
        pytest.skip(f"{package} is not installed")
    for problem, optimum in ((KNAPSACK, 8), (KNAPSACK.replace(integer=np.zeros(3, bool)), 28 / 3)):
        result = lpdsl.solve(problem, solver=name)
        assert (result.status, result.objective) == ("optimal", pytest.approx(optimum))


@pytest.mark.parametrize("name", ["ipopt", "appsi_ipopt", "conopt"])
def test_a_continuous_solver_is_refused_an_integer_model(installed, name):
    installed(name)
    with pytest.raises(ModelError, match=f"`{name}` cannot solve a model with integer variables"):
        lpdsl.solve(KNAPSACK, solver=name)
    relaxed = KNAPSACK.replace(integer=np.zeros(3, bool))
    assert lpdsl.solve(relaxed, solver=name).objective == pytest.approx(28 / 3)


@pytest.mark.parametrize("heeds", [True, False])
def test_highs_keeps_its_solution_at_ctrl_c(monkeypatch, tmp_path, heeds):
    if not (heeds or can_fork()):
        pytest.skip("jobs are threads here")
    weights = np.random.default_rng(0).integers(0, 100, (6, 50))
    halves, whole = weights.sum(axis=1) // 2, np.arange(56) < 50
    upper = np.where(whole, 1, np.inf)
    problem = Problem.from_arrays(
        ~whole, np.hstack([weights, np.eye(6)]), halves, halves, 0, upper, integer=whole
    )
    options, prepare, threads = Options(), stopping._HALTS["highs"], threading.active_count()

    def marking(solver, *others):
        halt = prepare(solver, *others)
        solver._solver_model.cbMipImprovingSolution.subscribe(lambda event: (tmp_path / "found").touch())
        return halt if heeds else lambda: None

    monkeypatch.setitem(stopping._HALTS, "highs", marking)
    options.interrupted.is_set = (tmp_path / "found").exists
    claim = driver.Driver("highs", options).run(problem, 0.0, False)
    assert claim.ending == "stopped"
    assert problem.matrix @ claim.values == pytest.approx(halves)
    assert threading.active_count() == threads


@pytest.mark.skipif(not can_fork(), reason="jobs are threads here")
def test_a_limit_holds_while_pyomo_builds(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", os.fspath(tmp_path))
    monkeypatch.setattr(driver, "build", lambda problem: time.sleep(600))
    assert driver.Driver("highs", Options(0.2)).run(KNAPSACK, 0.0, False).values is None
    assert not list(tmp_path.iterdir())


def test_the_log_of_a_program_that_was_killed_is_not_read(tmp_path):
    """GLPK can cycle for ever, and write hundreds of megabytes of warnings meanwhile."""
    solver = Bunch()
    stopping.Program(solver, "glpk", stopping.Run(tmp_path, False, False), Options(time_limit=0.1))
    with pytest.raises(lpdsl.Stopped):
        solver._execute_command(Bunch(cmd=[sys.executable, "-c", "import time; time.sleep(60)"]))
