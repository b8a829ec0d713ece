"""A quick share of the differential tests. `python -m differential` runs them at length."""

import itertools
from fractions import Fraction

import pytest
from differential import algebra, nonlinear
from differential.algebra import Goal, Linear, Model, Variable
from differential.exact import optimum
from differential.families import FAMILIES, model_of
from differential.routes import Answer, fault_in, trial

import lpdsl
from lpdsl.core.jobs import can_fork


@pytest.mark.parametrize("family", FAMILIES)
def test_every_route_gives_the_exact_answer(family):
    found = [row for seed in range(40) for row in trial([family], None, seed)]
    assert len(found) > 70
    # CP-SAT is a heuristic where continuous variables do not move in steps.
    assert [row for row in found if row[3] != "right" and row[2:4] != ("cpsat", "unproved")] == []


#: Models that long runs found to be hard, by what makes them so.
HARD = {
    "a square is held beside a huge objective": ("quadratic", 878623086),
    "a square is held beside integers": ("mixed_quadratic", 878627203),
    "an objective is held at a point that misses a row": ("objectives", 990661151),
    "presolve finds no solution, though it has a start": ("objectives", 990672295),
    "a search's point misses a row by its last digit": ("objectives", 1002490),
    "a QP's point misses a row by its last digits": ("quadratic", 1230380),
    "fixing the integers cancels a row's leading digits": ("mixed", 1240714),
    "a square that is multiplied out has huge terms": ("quadratic", 1249201),
    "the rounding of a slope frees a variable": ("piecewise", 990658319),
    "far along a ray, the costs pass for rounding": ("quadratic", 938127300),
}


@pytest.mark.parametrize("cause", HARD)
def test_a_hard_model_gets_the_exact_answer(cause):
    family, seed = HARD[cause]
    assert [row[3] for row in trial([family], ["default"], seed)] == ["right"]


@pytest.mark.skipif(not can_fork(), reason="only a process can contain a crash")
@pytest.mark.parametrize("raced", [False, True])
def test_a_model_that_crashes_highs_is_solved(raced, monkeypatch):
    monkeypatch.setattr("lpdsl.pipeline.default._BRIEF_MIP_SECONDS", 0 if raced else 60)
    text = """
    var a binary var b >= -3, <= 3, integer var x >= 0, <= 1000 var y >= -inf
    minimize z: 0.0017 * a + 0.2 * b - 2 * x
    subject to c: 2000000 * b + 0.00384 * a - 300000 * x == -294000000
    subject to d: -0.00731 * y + 0.00148 * a + 120000 * x - 8120000 * b == 95640005.3537709
    subject to e: -666000 * b + 0.0025 * a - 0.0461 * x + 959000 * y >= -704364856.1
    """
    result = lpdsl.solve(text=text, threads=2)
    assert (result.status, result.objective) == ("optimal", pytest.approx(-1999.4))


def test_a_fraction_too_small_for_a_float_is_branched_on():
    text = """
    var a binary var b >= 0, <= 1000, integer var x >= -100, <= 100 var y >= -1000, <= 1000
    var z >= 0, <= 1000000 maximize gain: 900 * b - 0.21 * y - 27.2 * a + 0.047 * x
    subject to c: -0.021 * z - 0.0047 * y + 420000 * b + 0.06 * a + 398000 * x <= 224237314.436154
    subject to d: 1100000 * b + 350000 * a + 0.00983 * z <= 598400244.097925
    subject to e: 299 * b - 401 * a - 0.016 * z == 162650.9576
    subject to f: -1.74 * b >= -946.56
    subject to g: 0.00134 * x - 300 * z + 0.00591 * b - 287000 * a == -94541.7992444
    """
    result = lpdsl.solve(text=text)
    assert (result.status, result.objective) == ("optimal", pytest.approx(489646.60618))


def test_an_optimum_that_rests_on_last_digits_is_exact():
    text = """
    var x >= 0, <= 1 var y >= 0, <= 1000000 minimize z: 0.006 * x
    subject to a: 0.0102 * x - 400 * y <= -399999999.995002
    subject to b: 55200 * y - 0.01 * x == 55199999999.9951
    subject to c: 25 * x - 45.2 * y <= -45199987.75
    subject to d: 0.035 * y >= 35000
    """
    result = lpdsl.solve(text=text)
    assert (result.status, result.objective) == ("optimal", pytest.approx(0.006 * 0.49))


@pytest.mark.parametrize("route", ["default", "pyomo"])
def test_no_point_of_a_grid_beats_a_nonlinear_optimum(route):
    found = [nonlinear.outcome(nonlinear.Model(seed), route) for seed in range(route == "pyomo", 30, 2)]
    assert [reason for kind, reason in found if kind != "right"] == []


def test_the_exact_answers_are_those_of_plain_enumeration():
    for seed in range(40):
        model, values = model_of("integer", seed), []
        for numbers in itertools.product(*(range(v.lower, v.upper + 1) for v in model.variables)):
            point = {v.name: number for v, number in zip(model.variables, numbers, strict=True)}
            if all(row.at(point) <= 0 for formula, _ in model.constraints for row in formula.cases[0]):
                values.append(
                    sum(goal.sense * goal.expression.pieces[0][1].at(point) for goal in model.goals)
                )
        assert optimum(model) == ((min(values),) if values else None)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (Answer("optimal", {"x": 1.5}), ""),
        (Answer("optimal", {"x": 2}), "o0 is 4, not 2.25"),
        (Answer("feasible", {"x": 1}), "c0 is broken"),
        (Answer("infeasible"), "infeasible, but it is optimal"),
    ],
)
def test_a_wrong_answer_is_noticed(answer, fault):
    x = Linear({"x": 1})
    row = algebra.relation(algebra.linear(x), ">=", Fraction(3, 2))
    model = Model([Variable("x", 0, 5)], [(row, False)], [Goal(algebra.linear(Linear()), 1, (x,))])
    assert fault_in(answer, model, optimum(model)) == fault
