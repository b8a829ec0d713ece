"""`set name[index] = ...`: a set for each key, all listed end to end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from lpdsl.compiler import literals
from lpdsl.compiler.binding import Binding
from lpdsl.compiler.evaluator import Evaluator
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.recursion import Recursion, SetStore
from lpdsl.compiler.symbols import IndexedSetSymbol
from lpdsl.compiler.values import Sets, united
from lpdsl.core.index import Factor, Index
from lpdsl.data.indexed_sets import load_indexed_set
from lpdsl.data.sources import InlineSource
from lpdsl.syntax.nodes import Expr, ListLiteral, MappingLiteral, looks_up
from lpdsl.syntax.statements import SetStatement


def indexed_set(ev: Evaluator, statement: SetStatement, value: Any, bound: Binding) -> IndexedSetSymbol:
    """`value` is an expression or a source of data. A key that data leaves out has the empty set."""
    name, keys = statement.name, bound.index
    headings: Sequence[str] = ()
    if isinstance(value, MappingLiteral | ListLiteral):
        if isinstance(value, MappingLiteral):
            positions, nodes = literals.labelled_items(ev, name, value, keys)
        else:
            positions, nodes = np.arange(keys.size), literals.listed_items(ev, statement, value, keys)
        parts = [(positions[n : n + 1], ev.sets(node, Frame.root())) for n, node in enumerate(nodes)]
        sets = united(parts, keys.size, ev.words) if parts else Sets(Index.of([], words=ev.words))
    elif isinstance(value, Expr) and looks_up(value, name):
        store, every = SetStore(keys.size, ev.words), np.arange(keys.size)
        Recursion(ev, name, keys, value, bound.frame, store, np.zeros(keys.size, bool)).compute(every)
        sets = store.take(ev, every)
    elif isinstance(value, Expr):
        sets = ev.sets(value, bound.frame)
    else:
        owners, members, headings = load_indexed_set(name, value, keys)
        sets = Sets.of_rows(owners, members, keys.size, ev.words, distinct=True)
    if isinstance(value, Expr):
        external = literals.externally_ordered_set(ev, value) is not None
    else:
        external = not isinstance(value, InlineSource)
    index = sets.index.named(*(headings or ([name] if sets.index.width == 1 else sets.index.names)))
    sets = Sets(index) if sets.constant else Sets(index, sets.starts, sets.of_row)
    return IndexedSetSymbol(name, keys, sets, external)


def as_pairs(symbol: IndexedSetSymbol) -> Index:
    """Each key with each member of its set, which is how a `Problem` holds an indexed set."""
    keys, sets = symbol.keys, symbol.sets
    if sets.constant:
        return keys.cross(sets.index)
    owners, positions = sets.listed(keys.size)
    pairs = Factor([*keys.codes(owners), *sets.index.codes(positions)])
    return Index([pairs], keys.words, [*keys.names, *sets.index.names])
