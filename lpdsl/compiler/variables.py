"""Members of variables, `let`s and blocks: columns while compiling, and numbers while reporting."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lpdsl.compiler import binding
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.symbols import LetSymbol, NotLinearError, PortSymbol, VarSymbol
from lpdsl.compiler.values import Value
from lpdsl.core.arrays import Array, Ints
from lpdsl.core.linear import Linear
from lpdsl.core.lookup import Lookup
from lpdsl.syntax.nodes import Node, Statement

if TYPE_CHECKING:
    from lpdsl.compiler.evaluator import Evaluator
    from lpdsl.core.solution import Solution


def at(ev: Evaluator, symbol: VarSymbol | LetSymbol | PortSymbol, positions: Ints, node: Node) -> Value:
    if isinstance(symbol, LetSymbol):
        return ev.take(_let_value(ev, symbol, node), positions)
    if ev.solution is not None:
        values = _solved(ev.solution, symbol, positions)
        # A solver's 1e-12 must not count as positive in `x > 0`.
        return ev.number_data(np.where(np.abs(values) < 1e-10, 0.0, values))
    if isinstance(symbol, VarSymbol):
        return Linear.of_columns(np.add(positions, symbol.start, dtype=np.int32, casting="unsafe"))
    return Linear.of_columns(port_columns(ev, symbol, positions, node))


def _solved(solution: Solution, symbol: VarSymbol | PortSymbol, positions: Ints) -> Array:
    if isinstance(symbol, VarSymbol):
        assert solution.values is not None
        return solution.values[positions + symbol.start]
    values = solution.blocks.get(symbol.block, {}).get(symbol.member)
    values = solution.outputs.get(symbol.name) if values is None else values
    return np.full(len(positions), np.nan) if values is None else values.at(positions)


def evaluate_let(ev: Evaluator, statement: Statement) -> Value:
    assert statement.body is not None
    return ev(statement.body, binding.bind(ev, statement.clauses, Frame.root(), ordered=True).frame)


def _let_value(ev: Evaluator, symbol: LetSymbol, node: Node) -> Value:
    if symbol.value is not None and ev.solution is None:
        return symbol.value
    if ev.solution is None and not ev.may_define:
        raise NotLinearError(f"`{symbol.name}` is not linear", node.span)
    if symbol.name not in ev.lets:
        try:
            value = evaluate_let(ev, symbol.statement)
        except NotLinearError as error:
            error.notes.append(
                f"`{symbol.name}` could be reported, but line {node.span.line} optimises with it"
            )
            raise
        ev.lets[symbol.name] = ev.piece.lets[symbol.name] = value
    return ev.lets[symbol.name]


def port_columns(ev: Evaluator, symbol: PortSymbol, positions: Ints, node: Node) -> Ints:
    """The model's columns for members of a block, made on first mention."""
    from lpdsl.core.block import Port

    known = [port for block, port in ev.ports if block == symbol.block and port.name == symbol.member]
    none = np.zeros(0, np.int64)
    mentioned = np.concatenate([none, *(port.positions for port in known), positions])
    columns = np.concatenate([none, *(port.columns for port in known)])
    firsts, numbers = Lookup([mentioned]).groups()
    numbers, fresh = numbers[len(columns) :], mentioned[firsts[len(columns) :]]
    if len(fresh):
        port = Port(symbol.member, fresh, ev.hidden_columns(symbol.name, symbol.keys.take(fresh), node.span))
        ev.ports.append((symbol.block, port))
        ev.piece.ports.append((symbol.block, port))
        columns = np.concatenate([columns, port.columns])
    return columns[numbers]
