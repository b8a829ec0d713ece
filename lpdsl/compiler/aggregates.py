"""`sum`, `min`, `max`, `any`, `all` and `count`, over a generator or over listed items."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lpdsl.compiler import binding, forms, times
from lpdsl.compiler.arithmetic import checked_result
from lpdsl.compiler.data import ComputedData, Data, EmptySum
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.sparse_params import nonzero_filter
from lpdsl.compiler.values import Relation, Sets, Value, merged
from lpdsl.core.arrays import Ints, spread
from lpdsl.core.errors import ModelError
from lpdsl.core.linear import ZERO, Linear
from lpdsl.core.rounding import group_totals
from lpdsl.core.times import Times
from lpdsl.syntax.nodes import Expr, FunctionCall, ListLiteral, as_call, generator_in

if TYPE_CHECKING:
    from lpdsl.compiler.evaluator import Evaluator


class Items(NamedTuple):
    """What an aggregate runs over. Item `i` is row `i` of `frame`, within the outer row `groups[i]`."""

    value: Value
    groups: Ints
    frame: Frame
    node: Expr


def items_of(ev: Evaluator, node: FunctionCall | ListLiteral, frame: Frame, ordered: bool = False) -> Items:
    """The items of a call or a list."""
    children = node.arguments if isinstance(node, FunctionCall) else node.items
    if len(children) == 1 and isinstance(children[0], ListLiteral):
        return items_of(ev, children[0], frame, ordered)
    if not children:
        raise ModelError(f"`{node.text}` has no items", node.span)
    if generator := generator_in(children):
        for keyword in children[1:]:
            ev(keyword, frame)  # For its error.
        if as_call(node, "sum") and (nonzero := nonzero_filter(ev, generator.body)):
            bound = binding.bind(ev, [*generator.clauses, nonzero], frame, ordered)
            return Items(ev.afresh(generator.body, bound.frame), bound.groups, bound.frame, generator.body)
        bound = binding.bind(ev, generator.clauses, frame, ordered)
        return Items(ev(generator.body, bound.frame), bound.groups, bound.frame, generator.body)
    values = [ev(child, frame) for child in children]
    if len(values) == 1 and isinstance(sets := values[0], Sets) and sets.index.width == 1:
        groups, positions = sets.listed(frame.size)
        return Items(
            ComputedData.of_codes(sets.index.codes(positions)[0], ev.words), groups, frame.take(groups), node
        )
    count = len(values)
    groups = np.repeat(np.arange(frame.size), count)
    inner = frame.take(groups)
    parts = [(np.arange(number, inner.size, count), value) for number, value in enumerate(values)]
    return Items(ev.read(lambda: merged(parts, inner.size, ev.words), node, inner), groups, inner, node)


def operands(ev: Evaluator, items: Items) -> Data | Linear:
    if isinstance(items.value, Relation):
        hint = "the comparison goes outside the brackets; `count(...)` gives how many relations hold"
        raise ModelError(
            f"`{items.node.text}` is a relation, but a number is needed here", items.node.span, hint
        )
    if not isinstance(items.value, Data | Linear):
        raise ev.mismatch(items.value, "a number", items.node)
    return items.value


def total(ev: Evaluator, node: FunctionCall, frame: Frame) -> Value:
    is_list = len(node.arguments) == 1 and isinstance(node.arguments[0], ListLiteral)
    if not is_list and not generator_in(node.arguments):
        hint = "write `sum(x[i] for i in S)`"
        raise ModelError("`sum` adds up a generator, not a set or a single value", node.span, hint)
    items = items_of(ev, node, frame)
    value = operands(ev, items)
    if isinstance(value, Linear):
        if value.constant is ZERO or not np.count_nonzero(value.constant):
            return value.summed(items.groups, frame.size)
        linear = Linear(value.size, value.terms).summed(items.groups, frame.size)
        constants = group_totals(value.constant, items.groups, frame.size).values
        checked_result(ev, constants, node, frame)
        return Linear(frame.size, linear.terms, constants)
    if not len(items.groups):
        return EmptySum("number", np.zeros(frame.size, np.int64), ev.words)
    lengths = ev.read(value.quantities, items.node, items.frame)
    if isinstance(lengths, Times) and lengths.unit == "duration":
        micros = spread(lengths.micros, len(items.groups))
        sums = np.zeros(frame.size, np.int64)
        np.add.at(sums, items.groups, micros)
        # A sum that has overflowed is made too long again.
        sums[np.abs(np.bincount(items.groups, micros, frame.size)) > 2**60] = 2**60
        return times.time_data(Times("duration", sums), ev.words)
    numbers = spread(ev.read(value.numbers, items.node, items.frame), len(items.groups))
    if numbers.dtype.kind == "i" and np.abs(numbers).sum(dtype=np.float64) < 2**60:
        exact = np.zeros(frame.size, np.int64)
        np.add.at(exact, items.groups, numbers)
        return ev.number_data(exact)
    totals, error = group_totals(
        numbers.astype(np.float64, copy=False), items.groups, frame.size, value.error
    )
    return checked_result(ev, totals, node, frame, error=error)


def extremum(ev: Evaluator, node: FunctionCall, frame: Frame) -> Value:
    """`min` and `max`."""
    items = items_of(ev, node, frame)
    value = operands(ev, items)
    ev.refuse(
        np.bincount(items.groups, minlength=frame.size) == 0, f"`{node.function}` of nothing", node, frame
    )
    if isinstance(value, Linear):
        return forms.define(ev, node, frame.size, "Extremum", value, items.groups, node.function)
    quantities = ev.read(value.quantities, items.node, items.frame)
    # The codes of times sort as the times do.
    numbers = quantities.codes() if isinstance(quantities, Times) else quantities
    result = np.empty(frame.size, numbers.dtype)
    result[items.groups] = numbers
    (np.maximum if node.function == "max" else np.minimum).at(result, items.groups, numbers)
    error = None
    if value.error is not None:
        error = np.zeros(frame.size)
        np.maximum.at(error, items.groups, value.error * (numbers == result[items.groups]))
    return (
        ComputedData("label", result, ev.words)
        if isinstance(quantities, Times)
        else ev.number_data(result, error)
    )


def count_or_quantify(ev: Evaluator, node: FunctionCall, frame: Frame) -> Value:
    """`any`, `all` and `count`."""
    items = items_of(ev, node, frame)
    if isinstance(items.value, Relation):
        if node.function == "count":
            return forms.literal(ev, items.node, items.value).summed(items.groups, frame.size)
        word = "and" if node.function == "all" else "or"
        return forms.quantified(ev, node, items.value, items.groups, frame.size, word)
    if not isinstance(items.value, Data):
        hint = "write `len(S)` for the size of a set" if not isinstance(items.value, Linear) else "compare it"
        raise ModelError(
            f"`{node.function}` needs conditions, and `{items.node.text}` is not one", items.node.span, hint
        )
    truths = spread(ev.read(items.value.truths, items.node, items.frame), len(items.groups))
    counts = np.bincount(items.groups[~truths if node.function == "all" else truths], minlength=frame.size)
    if node.function == "count":
        return ev.number_data(counts)
    return ev.truth_data(counts == 0 if node.function == "all" else counts > 0)
