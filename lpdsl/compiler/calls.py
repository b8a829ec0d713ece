"""The statements `use`, `transform` and `solve with`: their arguments become plain Python values."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from lpdsl.compiler import block_arguments, inputs
from lpdsl.compiler.aggregates import items_of
from lpdsl.compiler.block_arguments import Members
from lpdsl.compiler.data import Data
from lpdsl.compiler.evaluator import Evaluator
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.lookups import symbol_of
from lpdsl.compiler.missing import empty_member
from lpdsl.compiler.sparse_params import SparseData
from lpdsl.compiler.symbols import BlockSymbol, LetSymbol, ParamSymbol, SetSymbol
from lpdsl.compiler.values import Sets
from lpdsl.core.arrays import spread
from lpdsl.core.block import Unknowns
from lpdsl.core.errors import ModelError, Span
from lpdsl.core.problem import Argument, Call
from lpdsl.core.values import Values
from lpdsl.data.tables import read_table
from lpdsl.syntax.nodes import (
    Dot,
    Expr,
    FunctionCall,
    KeywordArgument,
    ListLiteral,
    Name,
    as_call,
    generator_in,
)
from lpdsl.syntax.statements import CallStatement, SolveStatement, TransformStatement, UseStatement


def evaluate_call(
    ev: Evaluator, node: FunctionCall, folder: Path, unknowns: dict[Span, Members] | None = None
) -> Call:
    """`unknowns`, if it is given, gets the value of each argument that has variables, by its place."""
    arguments = []
    for child in node.arguments:
        keyword, value = (child.name, child.value) if isinstance(child, KeywordArgument) else (None, child)
        if unknowns is not None and (found := block_arguments.with_variables(ev, value)):
            unknowns[child.span] = found
            arguments.append(Argument(keyword, Unknowns(found.keys), child.span))
        else:
            arguments.append(Argument(keyword, _argument(ev, value, folder), child.span))
    return Call(node.function, tuple(arguments), node.span, str(folder))


def _argument(ev: Evaluator, node: Expr, folder: Path) -> Any:
    root = Frame.root()
    if call := as_call(node, "read"):
        return read_table(inputs.file_of(ev, call, folder))
    if isinstance(node, ListLiteral):
        if not generator_in(node.items):
            return [_argument(ev, child, folder) for child in node.items]
        items = items_of(ev, node, root, ordered=True)
        return _noting_files(ev, _array(ev, items.value, items.node, items.frame).tolist(), folder)
    if isinstance(node, Name | Dot):
        symbol = symbol_of(ev, node, root)
        if isinstance(symbol, SetSymbol):
            return symbol.keys if symbol.table is None else symbol.table
        if isinstance(symbol, LetSymbol) and isinstance(symbol.value, Data):
            symbol = ParamSymbol(symbol.name, symbol.keys, symbol.value)
        if isinstance(symbol, ParamSymbol) and isinstance(symbol.data, SparseData):
            return symbol.data.values
        if isinstance(symbol, ParamSymbol) and symbol.keys.width:
            if symbol.present is not None and not symbol.present.all():
                raise empty_member(ev, symbol, int(np.argmin(symbol.present)), node, root, 0)
            values = spread(ev.read(symbol.data.python, node, root), symbol.keys.size)
            return Values(symbol.name, symbol.keys, values)
    value = ev(node, root)
    if isinstance(value, Sets):
        return value.index
    if isinstance(value, list):
        return tuple(part.python().item(0) for part in value)
    return _noting_files(ev, [_array(ev, value, node, root).item(0)], folder)[0]


def _noting_files(ev: Evaluator, values: list[Any], folder: Path) -> list[Any]:
    """Any text may name a file that the plugin will read."""
    ev.output.inputs += [str((folder / value).absolute()) for value in values if isinstance(value, str)]
    return values


def _array(ev: Evaluator, value: Any, node: Expr, frame: Frame) -> np.ndarray:
    if not isinstance(value, Data):
        raise ev.mismatch(value, "data", node)
    return spread(ev.read(value.python, node, frame), frame.size)


def _declare_block(ev: Evaluator, statement: UseStatement, folder: Path) -> None:
    from lpdsl.compiler.model_block import build
    from lpdsl.plugin.arguments import parameter_names
    from lpdsl.plugin.registry import find

    unknowns: dict[Span, Members] = {}
    call = evaluate_call(ev, statement.call, folder, unknowns)
    offer = find("builder", call.name, call.span)
    block = build(offer.function, call, offer.origin)
    symbol = ev.output.symbol = BlockSymbol(statement.name, block, statement.name_span)
    if unknowns:
        names = parameter_names(offer.function, call)
        named = {names.get(span, "?"): members for span, members in unknowns.items()}
        ev.output.constraints = block_arguments.equations(ev, symbol, named, statement.call)


def declare_call(ev: Evaluator, statement: UseStatement | CallStatement, folder: Path) -> None:
    if isinstance(statement, UseStatement):
        _declare_block(ev, statement, folder)
        return
    call = evaluate_call(ev, statement.call, folder)
    if isinstance(statement, TransformStatement):
        ev.output.transform = call
    elif (first := next(other for other in ev.statements if isinstance(other, SolveStatement))) is statement:
        ev.output.method = call
    else:
        raise ModelError(
            f"the method is already chosen, on {first.name_span.line_from(statement.span)}",
            statement.name_span,
        )
