"""A nonlinear problem in AMPL's .nl format, which SCIP reads far faster than Python can build expressions.

An expression is a line for each node, with each operator before its operands. The format is described in
D. M. Gay, "Writing .nl Files" (2005).
"""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import orjson

import lpdsl
from lpdsl import Array, Bools, Floats

#: Forms that are nested this deeply become variables.
_DEPTH = 16
#: A form with no more variables and inner forms is written out wherever it is used.
_SHORT = 8


class _Text(str):
    """An expression, with the operators and functions that a form's `expressions` uses."""

    __slots__ = ()

    def __mul__(self, other: Any) -> _Text:
        return _Text(f"o2\n{self}{other}")

    def __rmul__(self, number: Any) -> _Text:
        return _Text(f"o2\nn{number!r}\n{self}")

    def __truediv__(self, other: _Text) -> _Text:
        return _Text(f"o3\n{self}{other}")

    def __pow__(self, number: float) -> _Text:
        return _Text(f"o5\n{self}n{number!r}\n")

    def sqrt(self) -> _Text:
        return _Text(f"o39\n{self}")

    def sin(self) -> _Text:
        return _Text(f"o41\n{self}")

    def log(self) -> _Text:
        return _Text(f"o43\n{self}")

    def exp(self) -> _Text:
        return _Text(f"o44\n{self}")

    def cos(self) -> _Text:
        return _Text(f"o46\n{self}")

    @staticmethod
    def quicksum(terms: list[str]) -> _Text:
        return _Text(_sum_of(len(terms)) + "".join(terms))


class NlText:
    """Minimises the problem's costs times its sense, without the constant. Variable `k` is `columns[k]`."""

    def __init__(self, problem: lpdsl.Problem) -> None:
        self.problem = problem
        self._is_inlined = _inlined(problem)
        columns = np.flatnonzero(~self._is_inlined)
        self.columns = columns[np.argsort(problem.integer[columns], kind="stable")]
        self._places = np.zeros(problem.column_count, np.int64)
        self._places[self.columns] = np.arange(len(columns))
        self._texts = "v" + _lines(self._places)

    def __str__(self) -> str:
        problem, links = self.problem, []
        width = problem.column_count
        forms: tuple[Any, ...] = problem.definitions
        for form in forms:
            operands = [self._sums(side.matrix(width), side.constants) for side in form.arguments]
            formulas, inlined = (
                np.array(form.expressions(operands, _Text), object),
                self._is_inlined[form.columns],
            )
            self._texts[form.columns[inlined]] = formulas[inlined]
            pairs = zip(formulas[~inlined], self._texts[form.columns[~inlined]], strict=True)
            links += [f"o1\n{formula}{variable}" for formula, variable in pairs]

        # The nonlinear rows come first.
        is_nonlinear = problem.matrix.only(self._is_inlined).counts > 0
        nonlinear_rows, linear_rows = np.flatnonzero(is_nonlinear), np.flatnonzero(~is_nonlinear)
        bodies = [*links, *self._sums(problem.matrix.take(nonlinear_rows), np.zeros(len(nonlinear_rows)))]
        order, linear = np.append(nonlinear_rows, linear_rows), problem.matrix.take(linear_rows)
        cost = problem.objective.sense * problem.objective.cost
        (objective,) = self._sums(lpdsl.Matrix.of(cost * self._is_inlined), np.zeros(1))
        costs = lpdsl.Matrix.of(cost * ~self._is_inlined)
        count, integers = len(self.columns), int(problem.integer[self.columns].sum())
        parts = [
            f"g3 1 1 0\n{count} {len(links) + len(order)} 1 0 0\n{len(bodies)} 1\n0 0\n",
            f"{count} {count} {count}\n",
            f"0 0 0 1\n0 0 {integers} 0 0\n{linear.nnz} {costs.nnz}\n0 0\n0 0 0 0 0\n",
            *(f"C{row}\n{body}" for row, body in enumerate(bodies)),
            f"O0 0\n{objective}",
            "r\n" + "4 0\n" * len(links),
            *_ranges(problem.row_lower[order], problem.row_upper[order]),
            "b\n",
            *_ranges(problem.lower[self.columns], problem.upper[self.columns]),
            *self._coefficients("J", len(bodies), linear),
            *self._coefficients("G", 0, costs),
        ]
        start = np.full(width, np.nan) if problem.start is None else problem.start.copy()
        for form in forms if problem.start is not None else ():
            start[form.columns] = form.evaluate(start)
        if np.isfinite(start := start[self.columns]).all():
            parts += [f"x{count}\n", *(f"{place} {value!r}\n" for place, value in enumerate(start.tolist()))]
        return "".join(parts)

    def _sums(self, matrix: lpdsl.Matrix, constants: Floats) -> list[_Text]:
        terms, scaled = self._texts[matrix.columns], np.flatnonzero(matrix.values != 1)
        terms[scaled] = "o2\nn" + _lines(matrix.values[scaled]) + terms[scaled]
        has_constant = (constants != 0) | (matrix.counts == 0)
        counts = matrix.counts + has_constant
        sizes, places = np.unique(counts, return_inverse=True)
        sums = np.array([_sum_of(size) for size in sizes.tolist()], object)[places]
        sums[has_constant] += "n" + _lines(constants[has_constant])
        return list(map(_Text, (sums + _joined(terms, matrix)).tolist()))

    def _coefficients(self, letter: str, first: int, matrix: lpdsl.Matrix) -> list[str]:
        lines = _lines(self._places[matrix.columns], " ") + _lines(matrix.values)
        rows = np.flatnonzero(matrix.counts)
        heads = letter + _lines(first + rows, " ") + _lines(matrix.counts[rows])
        return list((heads + _joined(lines, matrix)[rows]).tolist())


def _sum_of(count: int) -> str:
    """What stands before this many terms."""
    return f"o54\n{count}\n" if count > 2 else ("n0\n", "", "o0\n")[count]


def _lines(numbers: Array, end: str = "\n") -> Array:
    """Each number with all its digits. orjson writes a whole array many times as fast as `repr`."""
    text = orjson.dumps(np.ascontiguousarray(numbers), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode()
    return np.array(f"{text}{end}".replace(",", f"{end},").split(",")[: len(numbers)], object)


def _joined(texts: Array, matrix: lpdsl.Matrix) -> Array:
    """The texts of each row's entries, end to end."""
    if (matrix.counts == 1).all():
        return texts
    listed = texts.tolist()
    return np.array(["".join(listed[start:stop]) for start, stop in pairwise(matrix.indptr.tolist())], object)


def _ranges(lower: Floats, upper: Floats) -> list[str]:
    lows, highs = (np.clip(side, -1e20, 1e20) for side in (lower, upper))
    return list(("0 " + _lines(lows, " ") + _lines(highs)).tolist())


def _inlined(problem: lpdsl.Problem) -> Bools:
    """The forms that are short or used once. The others become variables, so that no text grows too far."""
    forms: tuple[Any, ...] = problem.definitions
    inner = [[terms for argument in form.arguments for terms in argument.terms] for form in forms]
    mentions = [problem.matrix.columns, np.flatnonzero(problem.objective.cost)]
    mentions += [terms.columns for own in inner for terms in own]
    uses = np.bincount(np.concatenate(mentions), minlength=problem.column_count)
    is_inlined = np.zeros(problem.column_count, bool)
    depths, lengths = np.zeros(problem.column_count, np.int64), np.ones(problem.column_count)
    for form, own in zip(forms, inner, strict=True):
        depth = 1 + max((int(depths[terms.columns].max()) for terms in own), default=0)
        length = 1 + sum(np.bincount(form.groups[t.all_rows()], lengths[t.columns], form.size) for t in own)
        inlined = (depth % _DEPTH > 0) & ((uses[form.columns] == 1) | (length <= _SHORT))
        depths[form.columns], is_inlined[form.columns] = depth, inlined
        lengths[form.columns] = np.where(inlined, length, 1)
    return is_inlined
