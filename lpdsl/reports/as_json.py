"""A result as one strict JSON object, in pieces, so that a large one is never held whole."""

from __future__ import annotations

import json
from collections.abc import Iterator
from json.encoder import encode_basestring_ascii as _quoted
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdsl.core.arrays import Array
from lpdsl.reports.sections import KINDS, Section

if TYPE_CHECKING:
    from lpdsl.reports.result import Result

#: Fields that every member has, as `null` if the solution has none.
_ALWAYS = {"variables": ["reduced_cost"], "constraints": ["dual"], "outputs": []}
_CHUNK = 100_000


def pieces(result: Result, *, named_keys: bool = False, **first: Any) -> Iterator[str]:
    """The text of the object, on one line, starting with the members `first`.

    With `named_keys`, each member also has the parts of its key under their headings, as a table would.
    """
    yield _dumps(first | result.summary())[:-1]
    for kind in KINDS:
        yield f', "{kind}": {{'
        separator = ""
        for section in result.sections(kind):
            if section.height or not section.loose:
                yield separator
                yield from _section(section, named_keys)
                separator = ", "
        yield "}"
    last = result.diagnosis.to_json() if result.status in ("infeasible", "unbounded") else {}
    yield ", " + _dumps(last | {"notes": result.notes, "seconds": result.seconds})[1:]


def _section(section: Section, named_keys: bool) -> Iterator[str]:
    slots = ["{}"] * section.keys.width
    members = ['"index": []' if section.loose else f'"index": [{", ".join(slots)}]']
    named_keys = named_keys and not section.loose
    if named_keys:
        members += [_quoted(name).replace("{", "{{").replace("}", "}}") + ": {}" for name in section.headings]
    members += [f'"{name}": {{}}' for name in section.fields]
    members += [f'"{name}": null' for name in _ALWAYS[section.kind] if name not in section.fields]
    template = "{{" + ", ".join(members) + "}}"
    if section.loose:
        template = "{}: [" + template + "]"
    else:
        yield _quoted(section.name) + ": ["
    for number, chunk in enumerate(section.chunks(_CHUNK)):
        if section.loose:
            keys = [list(map(_quoted, map(str, chunk.keys.labels(chunk.positions)[0].tolist())))]
        else:
            keys = [column.tolist() for column in chunk.spelled(_label)]
        fields = map(_cells, chunk.fields.values())
        yield ", " * bool(number) + ", ".join(map(template.format, *keys * (1 + named_keys), *fields))
    yield "" if section.loose else "]"


def _cells(cells: Array) -> list[Any]:
    """Values that `format` spells as JSON."""
    if cells.dtype.kind not in "iuf":
        return list(map(_label, cells.tolist()))
    finite = np.isfinite(cells)
    spelled: list[Any] = (cells if finite.all() else np.where(finite, cells.astype(object), "null")).tolist()
    return spelled


def _label(label: Any) -> str:
    if isinstance(label, str):
        return _quoted(label)
    return "null" if isinstance(label, float) and not np.isfinite(label) else _dumps(label)


def _dumps(value: Any) -> str:
    return json.dumps(
        value, allow_nan=False, default=lambda v: v.item() if isinstance(v, np.generic) else str(v)
    )
