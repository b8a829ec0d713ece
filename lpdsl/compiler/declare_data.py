"""The statements `set`, `table`, `param` and `check`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lpdsl.compiler import inputs, literals, times
from lpdsl.compiler.binding import Binding, bind
from lpdsl.compiler.data import ColumnData, Data, first_of, mixed
from lpdsl.compiler.evaluator import Evaluator
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.sparse_params import DefaultedColumn, sparse_param
from lpdsl.compiler.symbols import ParamSymbol, SetSymbol, ValuelessSymbol
from lpdsl.core.arrays import spread
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.rounding import combined, holds
from lpdsl.data.objects import is_sparse
from lpdsl.data.params import load_param
from lpdsl.data.sources import InlineSource
from lpdsl.data.tables import load_set, load_table
from lpdsl.syntax.nodes import (
    Comparison,
    Connective,
    Constant,
    Expr,
    KeywordArgument,
    ListLiteral,
    MappingLiteral,
    Membership,
    Name,
    Node,
    Not,
    RangeSet,
    SetLiteral,
    TupleLiteral,
    as_call,
    generator_in,
    looks_up,
)
from lpdsl.syntax.statements import (
    BoundAttribute,
    CheckStatement,
    NamedStatement,
    ParamStatement,
    SetStatement,
    Statement,
    TableStatement,
    UseStatement,
)

_SHOWN_FAILURES = 5


def index_of(ev: Evaluator, statement: NamedStatement) -> Binding:
    return bind(ev, statement.clauses, Frame.root(), ordered=True, what=f"`{statement.name}`")


def _set_symbol(ev: Evaluator, statement: Statement, symbol: SetSymbol) -> None:
    if not symbol.keys.size:
        ev.warn(f"the {statement.keyword} `{statement.name}` is empty", statement.name_span)
    ev.output.symbol, ev.output.members = symbol, symbol.keys


def declare_set(ev: Evaluator, statement: SetStatement, given: Any, folder: Path) -> None:
    if ev.cells:
        raise ModelError(f"`{statement.name}` is a set, which can only be given whole", ev.cells[0].span)
    value = inputs.value_of(ev, statement, given, folder)
    if statement.clauses:
        from lpdsl.compiler.indexed_sets import as_pairs, indexed_set

        symbol = indexed_set(ev, statement, value, index_of(ev, statement))
        ev.output.symbol, ev.output.members = symbol, as_pairs(symbol)
        return
    source = statement.value.span.source if statement.value and given is inputs.ABSENT else None
    given_in = None if source == statement.span.source or isinstance(value, RangeSet) else source
    if isinstance(value, Expr):
        index = ev.sets(value, Frame.root()).index
        external = literals.externally_ordered_set(ev, value, source) is not None or (
            given is not inputs.ABSENT and not isinstance(value, RangeSet)
        )
    else:
        index, external = load_set(statement.name, value, ev.words), not isinstance(value, InlineSource)
    if index.width == 1 and (isinstance(value, Expr) or not index.names[0]):
        index = index.named(statement.name)
    _set_symbol(ev, statement, SetSymbol(statement.name, index, external, given_in=given_in))


def declare_table(ev: Evaluator, statement: TableStatement, given: Any, folder: Path) -> None:
    value = inputs.value_of(ev, statement, given, folder)
    if isinstance(value, Expr):
        hint = 'write `read("file.csv")`, or rows such as `| plant | capacity |`'
        raise ModelError("a table comes from a file or from rows written in place", value.span, hint)
    keys: list[tuple[str, Index | None]] = []
    for key in statement.keys:
        heading, within = key.heading, key.within
        allowed = ev.sets(within, Frame.root()).index if within else None
        if within and allowed is not None and allowed.width != 1:
            raise ModelError(
                f"the column `{heading}` holds one label, but this set holds tuples", within.span
            )
        keys.append((heading, allowed))
    table = ev.reused(statement, lambda: load_table(statement.name, value, keys, ev.words, may_repeat=True))
    if table.repeat and not _is_only_for_builders(ev, statement.name):
        raise table.repeat
    if ev.cells:
        from lpdsl.compiler.cells import changed_table

        table = changed_table(ev, table, ev.cells)
    written_in = value.span.source if isinstance(value, InlineSource) else None
    given_in = None if written_in == statement.span.source else written_in
    _set_symbol(ev, statement, SetSymbol(statement.name, table.index, written_in is None, table, given_in))


def _is_only_for_builders(ev: Evaluator, name: str) -> bool:
    """Whether the name is used, and only as a whole argument of `use`. The builder then judges its keys."""
    users = [statement for statement in ev.statements if name in statement.names and statement.name != name]
    if not users or not all(isinstance(statement, UseStatement) for statement in users):
        return False
    arguments = [argument for s in users if isinstance(s, UseStatement) for argument in s.call.arguments]
    values = [argument.value if isinstance(argument, KeywordArgument) else argument for argument in arguments]
    return all(isinstance(value, Name) for value in values if name in value.names)


def _param(ev: Evaluator, statement: ParamStatement, value: Any, bound: Binding) -> ParamSymbol:
    name, index = statement.name, bound.index
    if not isinstance(value, Expr):
        if not index.width and (scalar := inputs.python_scalar(ev, value)):
            return ParamSymbol(name, index, scalar)
        column = load_param(name, value, index, ev.words)
        return ParamSymbol(name, index, ColumnData(column, None, ev.words), column.present, column)
    if isinstance(value, ListLiteral):
        return ParamSymbol(
            name, index, literals.values_of(ev, literals.listed_items(ev, statement, value, index))
        )
    if isinstance(value, SetLiteral) and not value.items and index.width:
        value = MappingLiteral(value.span, ())
    if isinstance(value, MappingLiteral):
        return ParamSymbol(name, index, *literals.by_label(ev, name, value, index))
    return ParamSymbol(name, index, ev.data(value, bound.frame, "a number, a label or a truth value"))


def _param_with_cells(ev: Evaluator, statement: ParamStatement, value: Any, bound: Binding) -> ParamSymbol:
    name, index = statement.name, bound.index
    is_formula = isinstance(value, Expr) and not isinstance(value, ListLiteral | MappingLiteral)
    if index.width and is_formula and looks_up(value, name):
        from lpdsl.compiler.cells import of_param
        from lpdsl.compiler.recursion import recursive_data

        new = of_param(ev, name, index, bound.frame) if ev.cells else None
        known = None if new is None else (new.positions, new.data)
        return ParamSymbol(name, index, recursive_data(ev, name, index, value, bound.frame, known))
    return _with_cells(ev, ev.reused(statement, lambda: _param(ev, statement, value, bound)), bound.frame)


def _with_cells(ev: Evaluator, symbol: ParamSymbol, frame: Frame) -> ParamSymbol:
    if not ev.cells:
        return symbol
    from lpdsl.compiler.cells import changed_param, of_param

    return changed_param(ev, symbol, of_param(ev, symbol.name, symbol.keys, frame))


def declare_param(ev: Evaluator, statement: ParamStatement, given: Any, folder: Path) -> None:
    if is_sparse(given):
        _declare_sparse_param(ev, statement, given)
        return
    bound = index_of(ev, statement)
    if (statement.default or ev.cells) and not statement.value and given is inputs.ABSENT:
        value = MappingLiteral(statement.span, ()) if ev.cells else statement.default
    else:
        value = inputs.value_of(ev, statement, given, folder)
    symbol = _param_with_cells(ev, statement, value, bound)
    if statement.default:
        present = np.ones(0, bool) if symbol.present is None else symbol.present
        filled = np.flatnonzero(present)
        if symbol.keys.width and looks_up(statement.default, statement.name):
            from lpdsl.compiler.recursion import recursive_data

            filled = filled if symbol.present is not None else np.arange(symbol.keys.size)
            known = filled, symbol.data.take(filled)
            data = recursive_data(ev, statement.name, symbol.keys, statement.default, bound.frame, known)
            symbol = symbol._replace(data=data, present=None)
        elif len(filled) < len(present) and _is_one_number(symbol, statement.default):
            column = DefaultedColumn(symbol, filled, ev.data(statement.default, Frame.root()))
            symbol = symbol._replace(data=ColumnData(column, None, ev.words), present=None)
        else:
            gaps = np.flatnonzero(~present)
            filler = ev.data(statement.default, bound.frame.take(gaps))
            if len(gaps):
                data = mixed([(filled, symbol.data.take(filled)), (gaps, filler)], symbol.keys.size, ev.words)
                symbol = symbol._replace(data=data, present=None)
    if statement.attributes:
        check_attributes(ev, statement, symbol, bound.frame)
    ev.output.symbol = symbol


def _is_one_number(symbol: ParamSymbol, default: Expr) -> bool:
    """Whether the default is a literal number, beside data that is plain numbers."""
    is_number = isinstance(default, Constant) and default.number is not None
    return is_number and symbol.data.kind == "number" and symbol.data.error is None


def _declare_sparse_param(ev: Evaluator, statement: ParamStatement, matrix: Any) -> None:
    symbol = sparse_param(ev, statement, matrix)
    if ev.cells or statement.attributes:
        frame = index_of(ev, statement).frame
        symbol = _with_cells(ev, symbol, frame)
        if statement.attributes:
            check_attributes(ev, statement, symbol, frame)
    ev.output.symbol = symbol


def check_attributes(ev: Evaluator, statement: ParamStatement, symbol: ParamSymbol, frame: Frame) -> None:
    rows = np.arange(frame.size) if symbol.present is None else np.flatnonzero(symbol.present)
    frame, data = frame.take(rows), symbol.data.take(rows)
    quantities = ev.read(data.quantities, statement.target, frame)
    for attribute in statement.attributes:
        if isinstance(attribute, BoundAttribute):
            bounds = ev.data(attribute.value, frame, "a number from the data")
            limits = ev.read(bounds.quantities, attribute.value, frame)
            values, numbers = ev.read(partial(times.on_one_scale, quantities, limits), attribute.value, frame)
            fit = holds(attribute.operator, values, numbers, combined(data.error, bounds.error))
        else:
            values = ev.read(data.numbers, statement.target, frame)
            nearest = np.rint(values) if attribute.word == "integer" else np.clip(np.rint(values), 0, 1)
            fit = holds("==", values, nearest, data.error)
        if frame.size and not fit.all():
            row = first_of(~fit)
            if isinstance(attribute, BoundAttribute):
                wanted = f"{attribute.operator} {bounds.shown(row)}"
            else:
                wanted = "an integer" if attribute.word == "integer" else "0 or 1"
            member = symbol.keys.member(symbol.name, int(rows[row]))
            place = symbol.column.place(int(rows[row])) if symbol.column else None
            raise ModelError(f"{member} is {data.shown(row)}, but must be {wanted}", attribute.span, place)


def declare_check(ev: Evaluator, statement: CheckStatement) -> None:
    bound = index_of(ev, statement)
    failing = np.flatnonzero(~spread(ev.truths(statement.body, bound.frame), bound.frame.size))
    if len(failing):
        notes = []
        for row in failing[:_SHOWN_FAILURES].tolist():
            values = ", ".join(_shown_values(ev, statement.body, bound.frame.take(np.array([row]))))
            member = bound.index.member(statement.name, row)
            notes.append(f"{member}: {values or 'false'}" if bound.index.width else values)
        if len(failing) > _SHOWN_FAILURES:
            notes.append(f"and {len(failing) - _SHOWN_FAILURES:,} more")
        raise ModelError(f"the check `{statement.name}` fails", statement.body.span, *notes)
    ev.output.symbol = ValuelessSymbol(statement.name, "a check")


def _shown_values(ev: Evaluator, node: Node, row: Frame) -> Iterator[str]:
    """What the sides of each comparison in a failed condition came to."""
    if isinstance(node, Comparison | Connective | Not | Membership | TupleLiteral):
        for child in node.children():
            yield from _shown_values(ev, child, row)
    elif (call := as_call(node, "all")) and (generator := generator_in(call.arguments)):
        body, inner = generator.body, bind(ev, generator.clauses, row, ordered=True).frame
        if not (truths := ev.truths(body, inner)).all():
            first = inner.take(np.array([first_of(~truths)]))
            yield from [f"first {first.describe(0, ev.words)}", *_shown_values(ev, body, first)]
    elif isinstance(node, Expr) and not isinstance(node, Constant):
        try:
            value = ev(node, row)
        except ModelError:
            return  # A guarded side may have no value.
        if isinstance(value, Data):
            yield f"{node.text} is {value.shown(0)}"
