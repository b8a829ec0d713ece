"""A plugin function's signature is its argument check and its help."""

from __future__ import annotations

import datetime
import inspect
import math
import numbers
import re
import types
import typing
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from inspect import Parameter
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import numpy as np

from lpdsl.core.block import Unknowns
from lpdsl.core.errors import ModelError, Span, did_you_mean, plural
from lpdsl.core.index import Index
from lpdsl.core.labels import show, text_of
from lpdsl.core.operand import Operand
from lpdsl.core.paths import located
from lpdsl.core.problem import Argument, Call
from lpdsl.core.solution import Options
from lpdsl.core.table import Table
from lpdsl.core.values import Values
from lpdsl.plugin.errors import blaming

_NOUNS: dict[Any, str] = {
    float: "number",
    int: "whole number",
    bool: "truth value",
    str: "text",
    datetime.date: "date",
    datetime.datetime: "timestamp",
    datetime.timedelta: "duration",
    Path: "file name",
    Table: "table",
    Index: "set",
    Values: "param",
    Operand: "formula",
    Unknowns: "variable",
}
_LISTS = (list, tuple, Sequence, Iterable)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
_MISFIT = object()


def invoke(
    function: Callable[..., Any],
    call: Call,
    origin: str,
    subject: object = None,
    options: Options | None = None,
) -> Any:
    """Calls a plugin's function with a call's checked arguments, after any problem or file."""
    with blaming(origin, call.span):
        parameters = _parameters(function, subject is not None)
        spans: dict[str, Span | None] = {}
        positional, keywords = _bind(parameters, call, options or Options(), spans, options is not None)
        try:
            return function(*([] if subject is None else [subject]), *positional, **keywords)
        except ModelError as error:
            named = [spans[name] for name in re.findall(r"`(\w+)`", error.message) if spans.get(name)]
            if error.span is not None or not named:
                raise
            raise ModelError(error.message, named[0], *error.notes) from error


def signature_text(name: str, function: Callable[..., Any], takes_problem: bool) -> str:
    """A function's arguments in the language's words, such as `knapsack(items: table, capacity: number)`."""
    try:
        return _written(name, _parameters(function, takes_problem))
    except (TypeError, ValueError):  # Some callables have no signature, and the listing must go on.
        return f"{name}(...)"


def parameter_names(function: Callable[..., Any], call: Call) -> dict[Span | None, str]:
    """The parameter of a builder that each argument goes to, by the argument's place."""
    spans: dict[str, Span | None] = {}
    _bind(_parameters(function, False), call, Options(), spans)
    return {span: name for name, span in spans.items()}


def kinds_of(function: Callable[..., Any]) -> dict[str, tuple[Any, ...]]:
    """The types that each parameter of a builder takes, in order."""
    return {p.name: _choices(p.annotation) for p in _parameters(function, False) if not _is_injected(p)}


def check_call(function: Callable[..., Any], call: Call, takes_problem: bool) -> None:
    """Refuses the arguments that `invoke` would, without calling the function."""
    _bind(_parameters(function, takes_problem), call, Options(), {}, takes_problem)


def keywords_of(function: Callable[..., Any], takes_problem: bool = True) -> list[str]:
    """The names by which a call can give arguments."""
    parameters = _parameters(function, takes_problem)
    return [p.name for p in parameters if p.kind not in _VARIADIC and not _is_injected(p)]


def _parameters(function: Callable[..., Any], takes_problem: bool) -> list[Parameter]:
    # Reading a signature takes longer than a small solve, and a sweep calls one function again and again.
    # An object may be too large to keep, so what is remembered is its class's `__call__`.
    given, method = int(takes_problem), inspect.getattr_static(type(function), "__call__", None)
    has_own = hasattr(function, "__wrapped__") or hasattr(function, "__signature__")
    if inspect.isfunction(method) and not (has_own or isinstance(function, type)):
        function, given = method, given + 1
    read = _remembered_parameters if inspect.isfunction(function) else _read_parameters
    return read(function, given)


def _read_parameters(function: Callable[..., Any], given: int) -> list[Parameter]:
    """Without the first few, which are `given` apart from the call."""
    listed = inspect.signature(function).parameters.values()
    parameters = [p for place, p in enumerate(listed) if place >= given or p.kind in _VARIADIC]
    inner = inspect.unwrap(getattr(function, "func", function))
    scope = getattr(inner.__init__ if isinstance(inner, type) else inner, "__globals__", {})  # type: ignore[misc]
    return [p.replace(annotation=_resolved(p.annotation, scope)) for p in parameters]


_remembered_parameters = lru_cache(32)(_read_parameters)


def _resolved(annotation: Any, scope: dict[str, Any]) -> Any:
    """One at a time, since another annotation may name something imported only for type checkers."""
    if annotation is Parameter.empty:
        return Any
    known = {"Options": Options, "Table": Table, "Index": Index, "Values": Values, "Path": Path}
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    try:
        return typing.get_type_hints(holder, {**known, "lpdsl": __import__("lpdsl"), **scope}, None, True)[
            "it"
        ]
    except (NameError, AttributeError, SyntaxError, TypeError):
        return Any


def _choices(annotation: Any) -> tuple[Any, ...]:
    if get_origin(annotation) is typing.Annotated:
        return _choices(get_args(annotation)[0])
    is_union = get_origin(annotation) in (typing.Union, types.UnionType)
    return tuple(c for part in get_args(annotation) for c in _choices(part)) if is_union else (annotation,)


def _is_injected(parameter: Parameter) -> bool:
    annotation = parameter.annotation
    return Options in _choices(annotation) or (parameter.name == "options" and annotation is Any)


def _written(name: str, parameters: list[Parameter]) -> str:
    parts = []
    for parameter in parameters:
        if not _is_injected(parameter):
            kind = "" if parameter.annotation is Any else f": {_noun(parameter.annotation)}"
            default = parameter.default
            given = "" if default is Parameter.empty or default is None else f" = {show(default)}"
            mark = "..." if parameter.kind in _VARIADIC else "?" if default is None else ""
            parts.append(f"{parameter.name}{mark}{kind}{given}")
    return f"{name}({', '.join(parts)})"


def _noun(annotation: Any, article: bool = False) -> str:
    nouns: list[str] = []
    for choice in _choices(annotation):
        if get_origin(choice) is Literal:
            nouns += map(show, get_args(choice))
        elif choice is not types.NoneType:
            noun = _NOUNS.get(choice) or getattr(choice, "__name__", str(choice))
            if (get_origin(choice) or choice) in _LISTS:
                items = get_args(choice)[:1]
                noun = f"list of {_noun(items[0])}s".replace("texts", "text") if items else "list"
            nouns.append(f"a {noun}" if article and choice is not str else noun)
    return " or ".join(nouns)


def _bind(
    parameters: list[Parameter],
    call: Call,
    options: Options,
    spans: dict[str, Span | None],
    is_solving: bool = False,
) -> tuple[list[Any], dict[str, Any]]:
    def usage() -> str:
        return f"usage: {_written(call.name, parameters)}"

    bound: dict[str, Any] = {p.name: options for p in parameters if _is_injected(p)}
    named = {p.name: p for p in parameters if p.kind not in _VARIADIC and p.name not in bound}
    rest = {p.kind: p for p in parameters if p.kind in _VARIADIC}
    places = [p for p in named.values() if p.kind is not Parameter.KEYWORD_ONLY]
    further = []
    waiting = iter(places)
    for argument in call.arguments:
        span = argument.span or call.span
        if argument.keyword is None:
            parameter = next(waiting, rest.get(Parameter.VAR_POSITIONAL))
            if parameter is None:
                limit = f"at most {plural(len(places), 'argument')} by position" if places else "no arguments"
                raise ModelError(f"`{call.name}` takes {limit}", span, usage())
        else:
            parameter = named.get(argument.keyword, rest.get(Parameter.VAR_KEYWORD))
            if parameter is None:
                hint = did_you_mean(argument.keyword, named)
                raise ModelError(f"`{call.name}` has no argument `{argument.keyword}`", span, hint, usage())
        name = argument.keyword or parameter.name
        value = _checked(argument, name, parameter.annotation, call)
        if parameter.kind is Parameter.VAR_POSITIONAL:
            further.append(value)
        elif name in bound:
            raise ModelError(f"the argument `{name}` of `{call.name}` is given twice", span, usage())
        else:
            bound[name], spans[name] = value, span
    for name, parameter in named.items():
        if name not in bound and parameter.default is Parameter.empty:
            is_unmarked = is_solving and parameter.annotation is Any
            hint = (
                "to get the limits of the solve there, annotate it `lpdsl.Options`" if is_unmarked else None
            )
            raise ModelError(f"`{call.name}` needs the argument `{name}`", call.span, usage(), hint)
    in_order = [p for p in parameters if p.kind < Parameter.VAR_POSITIONAL]
    return [bound.pop(p.name, p.default) for p in in_order] + further, bound


def _checked(argument: Argument, name: str, annotation: Any, call: Call) -> Any:
    repeat = argument.value.repeat if isinstance(argument.value, Table) else None
    if repeat and "keys may repeat" not in getattr(annotation, "__metadata__", ()):
        raise repeat
    value = _fitted(argument.value, annotation, call.folder)
    if value is not _MISFIT:
        return value
    words = [word for c in _choices(annotation) if get_origin(c) is Literal for word in get_args(c)]
    hint = None
    if isinstance(argument.value, Unknowns):
        hint = "this argument is data, so it cannot depend on the model's variables"
    if isinstance(argument.value, str):
        hint = did_you_mean(argument.value, (word for word in words if isinstance(word, str)))
        if Table in _choices(annotation):
            hint = f"declare it first: table {name} = read({show(argument.value)})"
    message = f"`{name}` of `{call.name}` must be {_noun(annotation, True)}, not {_shown(argument.value)}"
    raise ModelError(message, argument.span or call.span, hint)


def _shown(value: Any) -> str:
    if isinstance(value, Table | Index | Values | Operand | Unknowns):
        return next(f"a {noun}" for kind, noun in _NOUNS.items() if isinstance(value, kind))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value[:4]))}{', ...' if len(value) > 4 else ''}]"
    return show(value)[:80]


def _fitted(value: Any, annotation: Any, folder: str) -> Any:
    """The value as the annotation wants it. In a union, a choice that it already is comes first."""
    value = value.item() if isinstance(value, np.generic) else value
    for choice in sorted(_choices(annotation), key=lambda choice: choice is not type(value)):
        if (fitted := _fitted_to(value, choice, folder)) is not _MISFIT:
            return fitted
    return _MISFIT


def _fitted_to(value: Any, wanted: Any, folder: str) -> Any:
    base = get_origin(wanted) or wanted
    if isinstance(value, Operand) and wanted in (float, int):
        value = value.single_number()
    if isinstance(value, Unknowns) and wanted is not Unknowns:
        return _MISFIT
    if base is Literal:
        equal = (w for w in get_args(wanted) if isinstance(w, bool) == isinstance(value, bool))
        return next((w for w in equal if isinstance(value, str | numbers.Real) and w == value), _MISFIT)
    if wanted in (float, int):
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or math.isnan(value):
            return _MISFIT
        return wanted(value) if wanted is float or float(value).is_integer() else _MISFIT
    if wanted is str and isinstance(value, datetime.date | datetime.timedelta):
        return text_of(value)  # The language reads "2027-02-15" as a date.
    if wanted is Path and isinstance(value, str | Path):
        return located(Path(folder) / value)
    if wanted is Index and isinstance(value, Table | list):
        return value.index if isinstance(value, Table) else Index.of(value)
    if base in _LISTS:
        return _fitted_list(value, wanted, folder)
    if wanted is Any or not isinstance(base, type):
        return value
    return value if isinstance(value, base) else _MISFIT


def _fitted_list(value: Any, wanted: Any, folder: str) -> Any:
    if not isinstance(value, list | tuple | Index | np.ndarray):
        return _MISFIT
    is_tuple, kinds = (get_origin(wanted) or wanted) is tuple, get_args(wanted) or (Any, ...)
    if not is_tuple or kinds[-1] is ...:
        kinds = kinds[:1] * len(value)
    items = [_fitted(item, kind, folder) for item, kind in zip(value, kinds, strict=False)]
    if len(kinds) != len(value) or any(item is _MISFIT for item in items):
        return _MISFIT
    return tuple(items) if is_tuple else items
