"""Conformance of builders and their blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np

from lpdsl.blocks.answers import CheckedAnswer, checked, figures
from lpdsl.blocks.formulation import forms_of, formulated
from lpdsl.compiler.model_block import build
from lpdsl.core.block import Answer, Block, Link, Placement, Unknowns
from lpdsl.core.index import Index
from lpdsl.core.problem import Argument, Call, Declaration, Problem
from lpdsl.core.solution import Options, Solution
from lpdsl.core.values import Values
from lpdsl.logic import Product
from lpdsl.numerics.tolerances import FEASIBILITY
from lpdsl.pipeline import run, solve_problem
from lpdsl.plugin.arguments import kinds_of
from lpdsl.reformulate.expand import expand
from lpdsl.testing.compare import case, reference, require, require_agreement, require_help

_NAME = "block"


def check_builder(builder: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Solution:
    """Calls a builder as a model would, and runs `check_block` on its block.

    A dict serves as `Values`, and a list of keys as an `Index` or `Unknowns`. `read_table` makes a `Table`.
    """
    require_help(builder)
    kinds = kinds_of(builder)
    names = chain(kinds, repeat(""))
    given = [Argument(None, _as_passed(value, next(names), kinds)) for value in arguments]
    given += [Argument(name, _as_passed(value, name, kinds)) for name, value in keywords.items()]
    call = Call(getattr(builder, "__name__", "builder"), tuple(given))
    with case("building"):
        block = build(builder, call, f"the builder `{call.name}`")
    return check_block(block)


def _as_passed(value: Any, name: str, kinds: Mapping[str, tuple[Any, ...]]) -> Any:
    wanted = kinds.get(name, ())
    if isinstance(value, dict) and Values in wanted:
        return Values(name, Index.of(list(value)), np.array(list(value.values())))
    if isinstance(value, list | range | Index) and Unknowns in wanted:
        return Unknowns(value if isinstance(value, Index) else Index.of(value))
    return value


def check_block(block: Block, *, tolerance: float = 1e-5) -> Solution:
    """Checks a block's algorithms, oracles and `check` against its full formulation.

    The block is solved alone, under a scaled objective and under side constraints. It must have an optimum.
    Returns its solution alone.
    """
    alone = _model(block)
    with case("alone"):
        solution = _compared(alone, tolerance)
        entry = solution.blocks.get(_NAME)
        if not isinstance(entry, CheckedAnswer):
            raise AssertionError(f"it is {solution.status}; give an input that has an optimum")
    if block.objective is not None:
        with case("under -3 times its objective, with the sense reversed"):
            _compared(_model(block, weight=-3.0), tolerance)
    for name, position, lower, upper in _side_constraints(block, entry.answer):
        member = {**block.variables, **block.expressions}[name].member(name, position)
        with case(f"with {lower:g} <= {member} <= {upper:g}"):
            _compared(_model(block, row=(name, position, lower, upper)), tolerance)
    with case("check"):
        _check_verifier(alone, entry.answer)
    with case("descent"):
        _check_descent(alone, tolerance)
    with case("figure"):
        for draw in figures(alone, solution).values():
            from matplotlib.figure import Figure

            draw(figure := Figure())
            require(figure.axes, "it drew nothing")
    return solution


def _model(block: Block, weight: float = 1.0, row: tuple[str, int, float, float] | None = None) -> Problem:
    """A model of the block and at most one side constraint, as the compiler would make it."""
    members = [] if block.objective is None else [(block.objective, 0)]
    if row is not None and row[:2] not in members:
        members.append(row[:2])
    cost, matrix = np.zeros(len(members)), np.zeros((int(row is not None), len(members)))
    cost[: block.objective is not None] = weight
    if row is not None:
        matrix[0, members.index(row[:2])] = 1
    indexes = {**block.variables, **block.expressions}
    links = tuple(Link(name, np.array([at]), np.array([j])) for j, (name, at) in enumerate(members))
    hidden = tuple(
        Declaration(f"{_NAME}.{name}", indexes[name].take(positions), int(columns[0]), hidden=True)
        for name, positions, columns in links
    )
    limits = row[2:] if row else ()
    constraints = {"side": Index.scalar()} if row else None
    maximize = block.maximize != (weight < 0)
    problem = Problem.from_arrays(cost, matrix, *limits, maximize=maximize, constraints=constraints)
    return problem.replace(variables=hidden, blocks=(Placement(_NAME, block, links),))


def _compared(model: Problem, tolerance: float) -> Solution:
    truth = reference(model)
    if truth.values is not None:
        whole = expand(model, whole=True)
        entry = whole.restore(solve_problem(whole.problem)).blocks[_NAME]
        assert isinstance(entry, CheckedAnswer)
        require(not entry.failure, f"`check` rejects the whole formulation's optimum: {entry.failure}")
    for method in (Call("highs"), None):
        found = run(model, Options(time_limit=60), method=method)
        require(found.status != "unknown", "it found no solution")
        require(found.status != "approximate", f"its solution is off by {found.violation}")
        require_agreement(model, found, truth, tolerance)
    return found


def _side_constraints(block: Block, answer: Answer) -> Iterator[tuple[str, int, float, float]]:
    """Bounds that cut the optimum off: on the largest member of each name, and on the smallest."""
    placement = Placement(_NAME, block, ())
    for name, values in {**answer.variables, **answer.expressions}.items():
        if (name not in block.variables and name not in block.expressions) or not values.index.size:
            continue
        array = values.to_numpy().ravel()
        largest, smallest = int(array.argmax()), int(array.argmin())
        made = formulated(placement, {name: np.unique([largest, smallest])}, False)
        if name in block.expressions:
            form = forms_of(block, made.problem).get(name)
            if form is None or form.linear is None or form.hessian is not None:
                continue
            products = [d.columns for d in made.problem.definitions if isinstance(d, Product)]
            if any(np.isin(terms.columns, part).any() for part in products for terms in form.linear.terms):
                continue
        elif all(variable.name != name for variable in made.problem.variables):
            continue  # Only `check` completes it.
        yield name, largest, -np.inf, float(array[largest] - _step(array[largest]))
        yield name, smallest, float(array[smallest] + _step(array[smallest])), np.inf


def _step(value: float) -> float:
    return 1.0 if value and float(value).is_integer() else abs(value) / 4 or 0.05


def _check_verifier(model: Problem, answer: Answer) -> None:
    """The block's `check` must reject what its full formulation rejects."""
    (placement,) = model.blocks
    if type(placement.block).check is Block.check:
        return
    whole = expand(model, whole=True).problem
    for name, values in answer.variables.items():
        if name not in placement.block.variables or not values.index.size:
            continue
        for shift in (-1, 1):
            array = values.to_numpy().ravel().astype(float)
            position = int(np.abs(array).argmax())
            array[position] += shift * (1.37 + 2 * abs(array[position]))
            spoilt = {**answer.variables, name: Values(name, values.index, array)}
            if not checked(model, placement, Answer(spoilt)).failure:
                member = values.index.member(name, position)
                fixed = _fixed(whole, {key: spoilt[key] for key in placement.block.variables.keys() & spoilt})
                message = f"it accepts {member} = {array[position]:g}, which the whole formulation rejects"
                require(solve_problem(fixed).status != "infeasible", message)


def _fixed(whole: Problem, variables: dict[str, Values]) -> Problem:
    for declaration in whole.variables:
        values = variables.get(declaration.name.removeprefix(f"{_NAME}."))
        if values is not None and not declaration.hidden:
            given = values.at(values.index.locate(declaration.keys))
            whole = whole.tightened(declaration.slice, given - FEASIBILITY, given + FEASIBILITY)
    return whole


def _check_descent(model: Problem, tolerance: float) -> None:
    (placement,) = model.blocks
    descent = placement.block.descent()
    if descent is None:
        return
    project = descent.project or (lambda point: point)
    steps = np.random.default_rng(0).normal(size=(6, len(descent.start)))
    points = [project(descent.start + step) for step in steps]
    for point, other in pairwise(points):
        value, slope = descent.evaluate(point, None)
        below = value + slope @ (other - point) - tolerance * max(1.0, abs(value))
        require(descent.evaluate(other, None)[0] >= below, "its subgradient is not one")
        entry = checked(model, placement, descent.answer(point))
        require(not entry.failure, f"the answer at one of its points is not feasible: {entry.failure}")
