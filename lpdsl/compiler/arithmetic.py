"""`+ - * / % ^` and the functions of one number."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from lpdsl.compiler import forms, nonlinear, times
from lpdsl.compiler.data import Data, EmptySum, Quantities, WrongKindError
from lpdsl.compiler.frame import Frame
from lpdsl.compiler.symbols import NotLinearError
from lpdsl.compiler.values import Value
from lpdsl.core.arrays import Array, Bools, Floats, Ints, greatest, least, spread
from lpdsl.core.labels import INTEGER_END, as_integers
from lpdsl.core.linear import ONE, ZERO, Linear
from lpdsl.core.rounding import close, combined, nearest_integers, tolerance, total
from lpdsl.core.times import DAY, OUT_OF_RANGE, Times
from lpdsl.syntax.nodes import BinaryOperation, Expr, FunctionCall, Signed, Sum, as_call, signed_terms

if TYPE_CHECKING:
    from lpdsl.compiler.evaluator import Evaluator, Rules

_AS_NUMBER = "to make a number of a duration, divide it by `hours(1)`"


def _largest(numbers: Array) -> float:
    return float(max(greatest(numbers), -least(numbers, 0)))


def _are_integers(*arrays: Array) -> bool:
    return all(array.dtype.kind == "i" for array in arrays)


def checked_result(
    ev: Evaluator,
    numbers: Array,
    node: Expr,
    frame: Frame,
    invalid: Bools | None = None,
    error: Floats | None = None,
) -> Data:
    """The result of an operation, unless some row has none. A reported formula shows such a row as empty."""
    if ev.solution is not None:
        return ev.number_data(numbers if invalid is None else np.where(invalid, np.nan, numbers), error)
    if invalid is not None:
        message = f"`{node.text}` has no value" if isinstance(node, FunctionCall) else "division by zero"
        ev.refuse(invalid, message, node, frame)
    if numbers.dtype.kind == "f" and math.isnan(greatest(numbers)):
        ev.refuse(np.isnan(numbers), f"`{node.text}` is not a number", node, frame)
    return ev.number_data(numbers, error)


def _dates(ev: Evaluator, days: Array, node: Expr, frame: Frame) -> Data:
    ev.refuse(days != np.rint(days), "a date moves only by whole days", node, frame, "or add `hours(...)`")
    ev.refuse(np.abs(days) > 4e6, OUT_OF_RANGE["date"], node, frame)
    return times.time_data(Times("date", days.astype(np.int64) * DAY), ev.words)


def _quantities(ev: Evaluator, operand: Data, node: Expr, frame: Frame) -> Quantities:
    """The operand of `*`, `/`, `%` or `abs`: numbers or durations."""
    value = ev.read(operand.quantities, node, frame)
    return (
        value
        if not isinstance(value, Times) or value.unit == "duration"
        else ev.read(operand.numbers, node, frame)
    )


def _sum(ev: Evaluator, node: Sum | Signed, frame: Frame) -> Value:
    signed = [(sign, ev.operand(term, frame), term) for sign, term in signed_terms(node)]
    if any(isinstance(operand, Linear) for _, operand, _ in signed):
        terms, constants = [], []
        for sign, operand, child in signed:
            linear = ev.linear(operand, child, frame)
            terms += linear.terms if sign > 0 else (-Linear(linear.size, linear.terms)).terms
            if linear.constant is not ZERO:
                constants.append(linear.constant if sign > 0 else ZERO - linear.constant)
        if not constants:
            return Linear(frame.size, terms)
        constant = total(constants).values if len(constants) > 1 else constants[0]
        checked_result(ev, constant, node, frame)
        return Linear(frame.size, terms, constant)

    operands = [operand for _, operand, _ in signed if isinstance(operand, Data)]
    values = [
        ev.read(data.quantities, child, frame) for data, (_, _, child) in zip(operands, signed, strict=True)
    ]
    signs = [sign for sign, _, _ in signed]
    if any(isinstance(value, Times) and value.unit != "date" for value in values):
        if not frame.size:
            return ev.number_data(np.zeros(0, np.int64))
        timed = list(zip(signs, times.beside(operands, values), strict=True))
        return times.total(ev, times.with_days_as_durations(timed))
    if isinstance(operands[0], EmptySum) and all(isinstance(operand, EmptySum) for operand in operands):
        return operands[0]

    # Among numbers and dates alone, a date counts in days.
    arrays, errors, dated = [], [operand.error for operand in operands], 0
    for sign, value in zip(signs, values, strict=True):
        numbers = value.micros // DAY if isinstance(value, Times) else value
        arrays.append(numbers if sign > 0 else -numbers)
        dated += sign * isinstance(value, Times)
    if dated not in (0, 1):
        raise ev.error_at("dates cannot be added", node, frame, 0, "write `date + days` or `date - date`")
    if _are_integers(*arrays) and sum(map(_largest, arrays)) < INTEGER_END:
        sums, error = sum(arrays[1:], arrays[0]), None
    else:
        sums, error = total([array.astype(np.float64, copy=False) for array in arrays], errors)
    return _dates(ev, sums, node, frame) if dated else checked_result(ev, sums, node, frame, error=error)


def _scaled(ev: Evaluator, linear: Linear, factors: Array, node: Expr, frame: Frame) -> Linear:
    factors = factors.astype(np.float64, copy=False)
    ev.refuse(~np.isfinite(factors), "a coefficient cannot be infinite", node, frame)
    result = linear.times(factors)
    if result.constant is not ZERO:
        checked_result(ev, result.constant, node, frame)
    return result


def _product(ev: Evaluator, node: BinaryOperation, frame: Frame) -> Data | Linear:
    if (entropy := nonlinear.times_log(ev, node, frame)) is not None:
        return entropy
    return _multiplied(ev, node, ev.operand(node.left, frame), ev.operand(node.right, frame), frame)


def _multiplied(
    ev: Evaluator, node: BinaryOperation, left: Data | Linear, right: Data | Linear, frame: Frame
) -> Data | Linear:
    first, second = node.left, node.right
    if isinstance(left, Linear):
        if isinstance(right, Linear):
            return forms.product(ev, node, left, right)
        return _scaled(ev, left, _coefficients(ev, right, second, frame), second, frame)
    if isinstance(right, Linear):
        return _scaled(ev, right, _coefficients(ev, left, first, frame), first, frame)
    a, b = _quantities(ev, left, first, frame), _quantities(ev, right, second, frame)
    if isinstance(a, Times) or isinstance(b, Times):
        length, factor = (a, b) if isinstance(a, Times) else (b, a)
        if not isinstance(length, Times) or isinstance(factor, Times):
            raise WrongKindError(0, "two durations cannot be multiplied", _AS_NUMBER)
        return times.time_data(times.scaled(ev, length.micros, factor), ev.words)
    exact = a.dtype.kind == b.dtype.kind == "i" and _largest(a) * _largest(b) < INTEGER_END
    products = a * b if exact else np.multiply(a, b, dtype=np.float64)
    if ev.solution is not None and (as_call(first, "log") or as_call(second, "log")):
        # As in the model itself, `x * log(x)` is 0 where x is.
        products = np.where((a == 0) & np.isnan(b) | (b == 0) & np.isnan(a), 0, products)
    return checked_result(ev, products, node, frame, error=combined(left.error, right.error))


def _coefficients(ev: Evaluator, factor: Data, node: Expr, frame: Frame) -> Array:
    if isinstance(values := _quantities(ev, factor, node, frame), Times):
        raise NotLinearError(
            f"`{node.text}` is a duration, but a coefficient is a number", node.span, _AS_NUMBER
        )
    return values


def _quotient(ev: Evaluator, node: BinaryOperation, frame: Frame) -> Value:
    first, second = node.left, node.right
    right = ev.operand(second, frame)
    if isinstance(right, Linear):
        return nonlinear.quotient(ev, node, ev.linear(ev.operand(first, frame), first, frame), right, frame)
    divisors = _quantities(ev, right, second, frame)
    if isinstance(divisors, Times):
        ev.refuse(divisors.micros == 0, "division by zero", node, frame)
        value, divided = _in_units(ev, first, divisors.micros, frame)
        if not divided and frame.size:
            raise WrongKindError(0, f"`{first.text}` is a number, so it cannot be divided by a duration")
        return value
    left = ev.operand(first, frame)
    if isinstance(left, Linear):
        ev.refuse(divisors == 0, "division by zero", node, frame)
        return _scaled(ev, left, 1 / divisors, node, frame)
    if isinstance(dividends := _quantities(ev, left, first, frame), Times):
        ev.refuse(divisors == 0, "division by zero", node, frame)
        return times.time_data(times.scaled(ev, dividends.micros, 1 / divisors), ev.words)
    quotients = dividends / divisors
    return checked_result(ev, quotients, node, frame, divisors == 0, combined(left.error, right.error))


def _in_units(ev: Evaluator, node: Expr, unit: Ints, frame: Frame) -> tuple[Data | Linear, bool]:
    """A product with its duration divided by `unit`, and whether it has one.

    `x * (end - start) / hours(1)` is then linear, and `price * length / hours(1)` is not rounded.
    """
    if isinstance(node, BinaryOperation) and node.operator == "*":
        left, divided = _in_units(ev, node.left, unit, frame)
        right, divided = (
            (ev.operand(node.right, frame), True) if divided else _in_units(ev, node.right, unit, frame)
        )
        return _multiplied(ev, node, left, right, frame), divided
    value = ev.operand(node, frame)
    if isinstance(value, Data) and isinstance(lengths := _quantities(ev, value, node, frame), Times):
        return ev.number_data(as_integers(lengths.micros / unit)), True
    return value, isinstance(value, EmptySum)


def _remainder(ev: Evaluator, node: BinaryOperation, frame: Frame) -> Value:
    left, right = ev.operand(node.left, frame), ev.data(node.right, frame, "a number from the data")
    if isinstance(left, Linear):
        divisors = spread(1.0 * _coefficients(ev, right, node.right, frame), frame.size)
        ev.refuse(divisors == 0, "division by zero", node, frame)
        ev.refuse(~np.isfinite(divisors + left.constant), f"`{node.text}` has no value", node, frame)
        return forms.define(ev, node, frame.size, "Remainder", left, divisors)
    a, b = _quantities(ev, left, node.left, frame), _quantities(ev, right, node.right, frame)
    a_error, b_error = left.error, right.error
    if isinstance(a, Times) or isinstance(b, Times):
        lengths, periods = times.on_one_scale(*times.beside([left, right], [a, b]))
        ev.refuse(periods == 0, "division by zero", node, frame)
        return times.time_data(Times("duration", np.mod(lengths, periods)), ev.words)
    if _are_integers(a, b):
        return checked_result(ev, np.mod(a, b), node, frame, b == 0)
    # 0.3 % 0.1 is 0, although 0.3 is a little less than three times 0.1.
    fractional = (a != np.rint(a)) | (b != np.rint(b))
    multiples = np.rint(a / b) * b
    divides = fractional & close(a, multiples, combined(a_error, b_error))
    remainders = np.where(divides, 0.0, np.mod(a, b))
    # A remainder is a difference, and keeps the absolute error of the dividend.
    inexact = fractional & (remainders != 0)
    error = np.where(inexact, tolerance(np.abs(a)) / np.abs(remainders), 0.0)
    return checked_result(ev, remainders, node, frame, b == 0, error)


def _power(ev: Evaluator, node: BinaryOperation, frame: Frame) -> Value:
    first, second = node.left, node.right
    if second.text == "2" and (squares := nonlinear.squared_norm(ev, node, frame)) is not None:
        return squares
    base, exponent = ev.operand(first, frame), ev.operand(second, frame)
    if isinstance(exponent, Linear):
        return nonlinear.exponential(ev, node, base, exponent, frame)
    exponents = ev.read(exponent.numbers, second, frame)
    if isinstance(base, Linear):
        if (exponents == 1).all():
            return base
        if (exponents == 2).all():
            return forms.product(ev, node, base, base)
        return nonlinear.power(ev, node, base, exponents, frame)
    bases = ev.read(base.numbers, first, frame)
    if _are_integers(exponents):
        # NumPy can take twenty times as long on a negative base.
        powers = np.power(np.abs(bases), exponents, dtype=np.float64)
        powers = np.copysign(powers, np.where(exponents & 1, bases, 1))
    else:
        powers = np.power(bases, exponents, dtype=np.float64)
    if _are_integers(bases, exponents) and (exponents >= 0).all() and _largest(powers) < INTEGER_END:
        powers = np.power(bases, exponents)
    error = None if base.error is None else base.error * np.abs(exponents)
    return checked_result(ev, powers, node, frame, (bases == 0) & (exponents < 0), error)


def _rounded(numbers: Array, error: Floats | None) -> Array:
    magnitudes = np.abs(numbers)
    rounded = np.floor(magnitudes, dtype=np.float64)
    rounded += nearest_integers(2 * magnitudes, error) >= 2 * rounded + 1
    return np.where(numbers < 0, -rounded, rounded)


TO_INTEGER: dict[str, Callable[[Array, Floats | None], Array]] = {
    "floor": lambda numbers, error: np.floor(nearest_integers(numbers, error)),
    "ceil": lambda numbers, error: np.ceil(nearest_integers(numbers, error)),
    "round": _rounded,
    "trunc": lambda numbers, error: np.trunc(nearest_integers(numbers, error)),
}
_SMOOTH = {name: getattr(np, name) for name in ("sqrt", "exp", "log", "log10", "sin", "cos", "tan", "atan")}
FUNCTIONS = [*TO_INTEGER, *_SMOOTH]


def apply(ev: Evaluator, node: FunctionCall, frame: Frame) -> Value:
    operand = ev(node.arguments[0], frame)
    if node.function in ("atan", "trunc") and not isinstance(operand, Data):
        raise ev.mismatch(operand, "a number from the data", node.arguments[0])
    if isinstance(operand, Linear) and node.function in _SMOOTH:
        return nonlinear.apply(ev, node, operand, frame)
    if isinstance(operand, Linear):
        ev.refuse(~np.isfinite(operand.constant), f"`{node.text}` has no value", node, frame)
        scale = np.power(10.0 * ONE, ev.numbers(node.arguments[1], frame)) if node.arguments[1:] else ONE
        scaled = _scaled(ev, operand, scale, node, frame)
        return _scaled(
            ev, forms.define(ev, node, frame.size, "Rounding", scaled, node.function), 1 / scale, node, frame
        )
    if not isinstance(operand, Data):
        raise ev.mismatch(operand, "a number", node.arguments[0])
    numbers, error = ev.read(operand.numbers, node.arguments[0], frame), operand.error
    if node.function == "atan" and len(node.arguments) == 2:
        return ev.number_data(np.arctan2(numbers, ev.numbers(node.arguments[1], frame)), error)
    if node.function in _SMOOTH:
        invalid = numbers <= 0 if "log" in node.function else numbers < 0 if node.function == "sqrt" else None
        return checked_result(ev, _SMOOTH[node.function](numbers), node, frame, invalid, error)
    if len(node.arguments) == 2:
        scale = np.power(10.0 * ONE, ev.numbers(node.arguments[1], frame))
        return checked_result(ev, _rounded(numbers * scale, error) / scale, node, frame)
    return ev.number_data(
        numbers if _are_integers(numbers) else as_integers(TO_INTEGER[node.function](numbers, error))
    )


def absolute(ev: Evaluator, node: FunctionCall, frame: Frame) -> Value:
    operand = ev.operand(node.arguments[0], frame)
    if isinstance(operand, Linear):
        return forms.absolute(ev, node, operand)
    if isinstance(values := _quantities(ev, operand, node.arguments[0], frame), Times):
        return times.time_data(Times("duration", np.abs(values.micros)), ev.words)
    return ev.number_data(np.abs(values), operand.error)


_OPERATIONS = {"*": _product, "/": _quotient, "%": _remainder, "^": _power}
RULES: Rules = {
    Sum: _sum,
    Signed: _sum,
    BinaryOperation: lambda ev, node, frame: _OPERATIONS[node.operator](ev, node, frame),
}
