"""Random nested formulas over small domains, against trying every point."""

import itertools
import random

import numpy as np
import pytest

import lpdsl

DOMAINS = {"a": range(-2, 3), "b": range(4), "c": range(1, 4), "y": range(2), "z": range(2)}
DECLARATIONS = """
var a >= -2, <= 2, integer
var b >= 0, integer
var c >= 1, <= 3, integer
var y binary
var z binary
subject to limit: b <= 3
"""
PYTHON = {
    "piecewise": lambda e, xs, ys: float(np.interp(e, xs, ys)),
    "count": lambda *truths: sum(truths),
    "alldifferent": lambda *items: len(set(items)) == len(items),
}


def same(text):
    return text, text


def joined(template, *parts):
    templates = (template, template) if isinstance(template, str) else template
    return tuple(templates[side].format(*(part[side] for part in parts)) for side in (0, 1))


def number(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        name, other = rng.sample(list(DOMAINS), 2)
        return same(
            rng.choice([name, name, f"({name} - {other})", f"(2 * {name} + 1)", str(rng.randint(-1, 3))])
        )
    first, second = number(rng, depth - 1), number(rng, depth - 1)
    kind = rng.choice(["+", "-", "abs", "max", "min", "max3", "count", "product", "if", "piecewise"])
    if kind in "+-":
        return joined(f"({{}} {kind} {{}})", first, second)
    if kind == "abs":
        return joined("abs({})", first)
    if kind == "max3":
        return joined(rng.choice(["max", "min"]) + "({}, {}, {})", first, second, number(rng, 0))
    if kind == "count":
        return joined("count({}, {})", truth(rng, depth - 1), truth(rng, depth - 1))
    if kind == "product":
        return joined(rng.choice(["(y * {})", "({} * (1 - z))", "((y + 2 * z) * {})"]), first)
    if kind == "if":
        return joined(
            ("(if {0} then {1} else {2})", "({1} if {0} else {2})"), truth(rng, depth - 1), first, second
        )
    return (
        joined(f"{kind}({{}}, {{}})", first, second) if kind != "piecewise" else joined("max({}, 0)", first)
    )


def truth(rng, depth):
    kind = rng.choice(
        ["compare", "compare", "not", "and", "or", "=>", "any", "range", "different", "in", "iff"]
    )
    if depth == 0 or kind == "compare":
        operator = rng.choice(["<=", ">=", "==", "==", "!=", "<", ">"])
        return joined(f"({{}} {operator} {{}})", number(rng, depth and depth - 1), number(rng, 0))
    if kind == "range":
        return joined("({} <= {} <= {})", number(rng, 0), number(rng, depth - 1), number(rng, 0))
    if kind == "in":
        members = rng.choice([("{-1, 2, 3}", "(-1, 2, 3)"), ("0..2", "range(3)")])
        return joined(rng.choice(["({} in {})", "({} not in {})"]), number(rng, depth - 1), members)
    if kind == "different":
        return joined("alldifferent({}, {}, c)", number(rng, depth - 1), number(rng, 0))
    first, second = truth(rng, depth - 1), truth(rng, depth - 1)
    if kind == "not":
        return joined("(not {})", first)
    if kind == "=>":
        return joined(("({} => {})", "((not {}) or {})"), first, second)
    if kind == "iff":
        return joined(rng.choice(["({} == {})", "({} != {})"]), first, second)
    if kind == "any":
        word = rng.choice(["any", "all"])
        return joined((word + "({}, {}, {})", word + "([{}, {}, {}])"), first, second, truth(rng, 0))
    return joined(f"({{}} {kind} {{}})", first, second)


def curve(rng):
    heights = [rng.randint(-9, 9) for _ in range(5)]
    heights = sorted(heights) if rng.random() < 0.5 else heights
    inner = rng.choice(["abs(a)", "a + 2", "max(b, c)", "min(b, c)", "b + y"])
    return same(f"piecewise({inner}, [0, 1, 2.5, 3, 4], {heights})")


def guarded_curve(rng, reward):
    """Its argument can leave the breakpoints, which Python takes as infeasible."""
    heights = [rng.randint(-9, 9) for _ in range(3)]
    inner, guard = rng.choice(["a", "b + y", "abs(a)", "max(a, b)"]), truth(rng, 1)
    value, domain = same(f"piecewise({inner}, [1, 1.5, 3], {heights})"), f"(1 <= {inner} <= 3)"
    limit, reached = joined("({} <= 2)", value), guard[1]
    kind = rng.choice(["then", "else", "=>", "or", "and"])
    if kind in ("else", "or"):
        reached = f"(not {reached})"
    if kind in ("then", "else"):
        sides = (value, same("1")) if kind == "then" else (same("1"), value)
        term = joined(("(if {0} then {1} else {2})", "({1} if {0} else {2})"), guard, *sides)
    else:
        python = "((not {}) or {})" if kind == "=>" else f"({{}} {kind} {{}})"
        term = joined(f"{reward} * count({{}})", joined((f"({{}} {kind} {{}})", python), guard, limit))
    return term, ("true", f"(not {reached} or {domain})")


@pytest.mark.parametrize("seed", range(300))
def test_nested_formulas(seed):
    rng = random.Random(seed)
    weights = " + ".join(f"{rng.randint(-9, 9) / 10} * {name}" for name in DOMAINS)
    goal = joined("{} + {} + " + weights, number(rng, 3), curve(rng) if seed % 3 == 0 else same("0"))
    rules = [truth(rng, rng.randint(1, 3)) for _ in range(rng.randint(1, 2))]
    sense, best = rng.choice([("minimize", min), ("maximize", max)])
    if seed % 3 == 1:
        term, domain = guarded_curve(rng, 3 if best is max else -3)
        goal, rules = joined("{} + {}", goal, term), [*rules, domain]
    text = DECLARATIONS + f"{sense} goal: {goal[0]}\n"
    text += "".join(f"subject to rule{number}: {rule[0]}\n" for number, rule in enumerate(rules))

    points = [dict(zip(DOMAINS, point, strict=True)) for point in itertools.product(*DOMAINS.values())]
    allowed, value = (
        compile(code, "", "eval") for code in (" and ".join(rule[1] for rule in rules), goal[1])
    )
    values = [eval(value, PYTHON, point) for point in points if eval(allowed, PYTHON, point)]

    whole = lpdsl.compile(text=text).whole()
    assert whole.is_plain
    rewritten = lpdsl.solve(whole)
    assert rewritten.status == ("optimal" if values else "infeasible"), text
    if values:
        assert rewritten.objective == pytest.approx(best(values), abs=1e-6), text
        original = lpdsl.solve(text=text)
        assert (original.status, original.objective) == ("optimal", pytest.approx(best(values), abs=1e-6)), (
            text
        )
