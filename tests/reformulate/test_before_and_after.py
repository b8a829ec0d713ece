"""Each reformulation as two tiny models, before and after, and its way back."""

import numpy as np
import pytest

import lpdsl
from lpdsl import Candidate, ModelBlock, Problem, Solution
from lpdsl.numerics.scaling import Scaling
from lpdsl.reformulate.big_m import with_small_big_m
from lpdsl.reformulate.fixed import without_fixed
from lpdsl.reformulate.residue import without_residue
from lpdsl.reformulate.shift import shifted
from lpdsl.reformulate.units import rescaled


def model(text):
    return lpdsl.compile(text=text)


def numbers(problem):
    goal = problem.objective
    hessian = None if goal.hessian is None else goal.hessian.to_dense().tolist()
    rows = zip(problem.row_lower, problem.matrix.to_dense().tolist(), problem.row_upper, strict=True)
    columns = zip(problem.lower, problem.upper, problem.integer, strict=True)
    return list(rows), list(columns), (goal.maximize, goal.cost.tolist(), goal.offset, hessian)


def assert_is(problem, text):
    assert numbers(problem) == numbers(model(text))


def assert_restores(reduction, before, point, objective):
    """The new problem's optimum comes back as this optimum of the old one, with its proof."""
    found = reduction.restore(lpdsl.solve_problem(reduction.problem))
    assert found.values[: len(point)] == pytest.approx(point, abs=1e-7, rel=0)
    verified = lpdsl.verify(before, found, lpdsl.Options())
    assert (verified.status, verified.objective) == ("optimal", pytest.approx(objective))


def test_a_fixed_column_moves_into_the_bounds_and_the_objective():
    # x^2 + x * y + y^2 + 3 * y with x + 4 * y >= 9, and y fixed at 2.
    before = Problem.from_arrays([0, 3], [[1, 4]], 9, np.inf, [0, 2], [np.inf, 2], hessian=[[2, 1], [1, 2]])
    reduction = without_fixed(before)
    after = Problem.from_arrays([2], [[1]], 1, np.inf, 0, offset=10, hessian=[[2]])
    assert numbers(reduction.problem) == numbers(after)
    assert_restores(reduction, before, [1, 2], 13)


def test_integers_are_fixed_at_the_nearest_value_within_their_bounds():
    before = model("var x >= 0  var m integer >= 0, <= 5  var n integer >= 0, <= 5  minimize z: x + m + n")
    after = "var x >= 0  var m >= 3, <= 3  var n >= 5, <= 5  minimize z: x + m + n"
    assert_is(before.with_integers_fixed(np.array([0.5, 2.9, 7])), after)


def test_large_variables_are_measured_from_an_origin():
    before = model("""var start >= 1700000000  var finish
        minimize z: finish  subject to c: finish - start >= 60""")
    reduction = shifted(before, np.full(2, 1.7e9))
    after = "var start >= 0  var finish  minimize z: finish + 1700000000  subject to c: finish - start >= 60"
    assert_is(reduction.problem, after)
    for way in (reduction, shifted(before)):
        assert np.abs(way.problem.lower[0]) < 100
        assert_restores(way, before, [1.7e9, 1.7e9 + 60], 1.7e9 + 60)


def test_new_units_give_a_minimisation_without_a_constant():
    before = model("var x >= 0, <= 4096  maximize z: 3 * x + 7  subject to c: 8 * x <= 16384")
    reduction = rescaled(before, Scaling(rows=np.array([2.0**-13]), columns=np.array([1024.0])), 2.0**-10)
    assert_is(reduction.problem, "var x >= 0, <= 4  minimize z: -3 * x  subject to c: x <= 2")
    assert_restores(reduction, before, [2048], 6151)
    assert reduction.restore(lpdsl.solve_problem(reduction.problem)).duals == pytest.approx([3 / 8])


def test_rounding_residue_is_dropped_but_a_variable_in_tiny_units_is_not():
    text = "var x >= 0  var y >= 0  minimize z: x + {} * y  subject to c: x + {} * y >= 1"
    reduction = without_residue(before := model(text.format(1, 1.2e-16)))
    assert_is(reduction.problem, text.format(1, 0))
    assert_restores(reduction, before, [1, 0], 1)
    tiny_units = text.format(1e-16, 1.2e-16)
    assert_is(without_residue(model(tiny_units)).problem, tiny_units)


def test_a_big_m_shrinks_to_the_bound_that_the_rows_imply():
    text = """var x >= 0  var open binary  maximize z: x - 5 * open
        subject to demand: x <= 40  subject to link: x <= {} * open"""
    assert_is(with_small_big_m(model(text.format(1e9))), text.format(41))
    assert_is(with_small_big_m(model(text.format(100))), text.format(100))


def test_an_incumbent_bounds_a_variable_that_the_rows_do_not():
    text = """var x >= 0  var y >= 0  var open binary  minimize z: x + y + 5 * open
        subject to c: x - y == 10  subject to link: x <= {} * open"""
    assert_is(with_small_big_m(model(text.format(1e9))), text.format(1e9))
    assert_is(with_small_big_m(model(text.format(1e9)), np.array([10.0, 0, 1])), text.format(16))


def test_a_lazy_row_is_left_to_a_separator_and_gets_its_dual_back():
    text = "var x >= 0  maximize z: 2 * x  {}  subject to wide: x <= 9"
    before = model(text.format("subject to lazy tight: x <= 4"))
    reduction = lpdsl.defer_rows(before)
    assert_is(reduction.problem, text.format(""))
    (separator,) = reduction.problem.separators
    assert separator(Candidate(np.array([4.0]), 1)) is None
    assert separator(Candidate(np.array([9.0]), 1)).upper.tolist() == [4]
    restored = reduction.restore(Solution("optimal", np.array([4.0]), duals=np.array([0.0, 2.0])))
    assert restored.duals.tolist() == [2, 0]


def test_a_convex_use_of_logic_becomes_rows_without_binaries():
    before = model("var x  minimize z: abs(x - 2)")
    reduction = lpdsl.expand(before, whole=True)
    after = """var x  var unused >= 0, <= 0  var above >= 0  var below >= 0
        minimize z: above + below  subject to split: x - above + below == 2"""
    assert_is(reduction.problem, after)
    assert_restores(reduction, before, [2], 0)


def test_a_block_is_written_in_after_the_models_own_rows():
    shop = "var make >= 0  var buy >= 0  minimize cost: make + 3 * buy  subject to need: make + buy >= 5"
    with lpdsl.register(builders={"shop": lambda: ModelBlock(shop)}):
        before = model("use s = shop()  minimize z: s.cost  subject to cap: s.make <= 2")
    reduction = lpdsl.expand(before, whole=True)
    after = """var cost >= 0, <= 0  var make >= 0  var buy >= 0  minimize z: make + 3 * buy
        subject to cap: make <= 2  subject to need: make + buy >= 5"""
    assert_is(reduction.problem, after)
    found = reduction.restore(lpdsl.solve_problem(reduction.problem))
    assert (found.values.tolist(), float(found.blocks["s"]["buy"])) == ([11, 2], 3)
