"""Counts are found whichever way they are written, and a block may supply the bounds that they need."""

import numpy as np
import pytest

import lpdsl

HEAD = "var x[1..4]  minimize z: sum((x[i] - i)^2 for i in 1..4)\n"


@pytest.mark.parametrize(
    "constraint",
    [
        "count(x[i] != 0 for i in 1..4) <= 1",
        "1.5 >= count(x[i] != 0 for i in 1..4)",
        "count(x[i] == 0 for i in 1..4) >= 3",
        "10 - 2 * count(x[i] != 0 for i in 1..4) >= 7",
    ],
)
def test_a_limit_is_found_and_taken_out(constraint):
    (found,), rest = lpdsl.cardinalities(lpdsl.compile(text=f"{HEAD} subject to few: {constraint}"))
    assert (found.limit, found.items.tolist()) == (1, [0, 1, 2, 3])
    assert np.array_equal(found.relations.matrix.to_dense()[:, :4], np.eye(4))
    assert not found.relations.lower.any() and not found.relations.upper.any()
    assert lpdsl.solve_problem(rest).objective == pytest.approx(0, abs=1e-9)


def test_groups_and_a_last_objective():
    text = """subject to few: count(any(x[j] != 0 for j in i..i + 1) for i in {1, 3}) <= 1
        minimize used: count(x[i] > 2 for i in 1..4)"""
    (groups, last), rest = lpdsl.cardinalities(lpdsl.compile(text=HEAD + text))
    assert (groups.items.tolist(), groups.relations.matrix.columns.tolist()) == ([0, 0, 1, 1], [0, 1, 2, 3])
    assert (last.limit, last.relations.upper.tolist(), rest.later_objectives) == (None, [2] * 4, ())


@pytest.mark.parametrize(
    "constraint", ["count(x[i] != 0 for i in 1..4) <= x[1]", "count(x[1] != 0) + 2 * count(x[2] != 0) <= 2"]
)
def test_other_rows_stay(constraint):
    problem = lpdsl.compile(text=f"{HEAD} subject to other: {constraint}")
    found, rest = lpdsl.cardinalities(problem)
    assert not found and np.array_equal(rest.row_upper, problem.row_upper)


def test_a_block_narrows_its_variables_where_logic_needs_it():
    class Nearest(lpdsl.ModelBlock):
        def narrow(self, model, columns, options):
            lower, upper = model.lower.copy(), model.upper.copy()
            lower[columns[:4]], upper[columns[:4]] = -10, 10
            return model.replace(lower=lower, upper=upper)

    text = "use it = nearest()  subject to few: count(it.x[i] != 0 for i in 1..4) <= 1"
    with lpdsl.register(builders={"nearest": lambda: Nearest(HEAD)}):
        assert lpdsl.solve(text=text).objective == pytest.approx(1 + 4 + 9)
        spliced = lpdsl.expand(lpdsl.compile(text=text), whole=True, logic=False).problem
    assert not spliced.blocks and len(lpdsl.cardinalities(spliced)[0]) == 1
