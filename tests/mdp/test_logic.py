"""Logic on a block's variables, which have no bounds of their own."""

import itertools

import pytest
from mdp.processes import arrays, evaluate, random_rows, solve
from pytest import approx

FIRM = "subject to firm[s in m.states]: count(m.visits[s, a] != 0 for (s, a) in m.choices) <= 1"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("arguments", "discount", "shape"),
    [
        ("discount = 0.99", 0.99, {}),
        ("discount = 1", 1, {"ends": 1, "stop": 0.1}),
        ("average = true", None, {"outcomes": 30}),
    ],
)
def test_the_best_policy_that_is_not_random(seed, arguments, discount, shape):
    rows = random_rows(seed, 5, **shape)
    groups = [list(group) for _, group in itertools.groupby(arrays(rows)[1], lambda choice: choice[0])]
    every = [evaluate(rows, dict.fromkeys(pick, 1), discount, 0) for pick in itertools.product(*groups)]
    pairs = [(values[0], sum(a * n for (_, a), n in visits.items())) for values, visits in every]
    limit = (max(pairs)[1] + min(effort for _, effort in pairs)) / 2 + 1e-4
    budget = f"subject to budget: sum(a * m.visits[s, a] for (s, a) in m.choices) <= {limit}"
    result = solve(rows, f"{arguments}, start = 0", f"{budget}\n{FIRM}")
    assert result.status == "optimal"
    assert result.objective == approx(max(value for value, effort in pairs if effort <= limit), rel=1e-5)


@pytest.mark.parametrize(("payoff", "sign", "relation"), [("reward", 1, ">="), ("cost", -1, "<=")])
def test_either_of_two_limits_on_values(payoff, sign, relation):
    rows = random_rows(1, 6)
    free = solve(rows, "discount = 0.9", payoff=payoff)["m.value"]
    limits = [f"m.value[{state}] {relation} {free[state] + sign * 3}" for state in (0, 1)]
    either, *each = (
        sign * solve(rows, 'discount = 0.9, form = "values"', f"subject to c: {text}", payoff).objective
        for text in (" or ".join(limits), *limits)
    )
    assert either == approx(min(each))


def test_logic_that_cannot_hold_is_named_in_the_conflict():
    rows = random_rows(1, 4)
    total = "sum(m.visits[c] for c in m.choices)"
    result = solve(rows, "discount = 0.9", f"subject to either: {total} <= 5 or {total} >= 20")
    assert result.status == "infeasible"
    assert "either" in result.explain()
