"""Variables and constraints by name and label, so that what is learned does not depend on their order."""

from __future__ import annotations

import datetime
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpdsl import Declaration, Index, Ints, ModelError, cell_text


@dataclass(frozen=True, eq=False)
class Family:
    """Some members of one variable or constraint."""

    name: str
    #: For each part of the key, every label that it had in learning.
    labels: tuple[Index, ...]
    #: A row for each member, holding the place of each of its labels.
    members: Ints
    #: How many members it had in every scenario; `None` if they varied, and then any will do.
    size: int | None

    @cached_property
    def index(self) -> Index:
        return Index.from_columns(list(self.members.T))


def by_name(declarations: Sequence[Declaration]) -> dict[str, Declaration]:
    """Blocks and logic may declare a name more than once; the second is "name#2"."""
    counts: Counter[str] = Counter()
    named = {}
    for declaration in declarations:
        counts[declaration.name] += 1
        count = counts[declaration.name]
        named[declaration.name + (f"#{count}" if count > 1 else "")] = declaration
    return named


def numbered_alike(these: Sequence[Declaration], those: Sequence[Declaration]) -> bool:
    """A quick test, which may say no where text labels were read twice."""
    return len(these) == len(those) and all(
        one.name == other.name and _same_keys(one.keys, other.keys)
        for one, other in zip(these, those, strict=True)
    )


def _same_keys(one: Index, other: Index) -> bool:
    # An integer has the same code in any `Words`.
    comparable = one.words is other.words or all(all(factor.integers) for factor in one.factors)
    pairs = zip(one.factors, other.factors, strict=False)
    return (
        comparable
        and one.width == other.width
        and all(a is b or np.array_equal(a.columns, b.columns) for a, b in pairs)
    )


def plain(label: Any) -> Any:
    """A label as JSON can hold it. Pyomo allows any object."""
    if isinstance(label, datetime.date):
        return label.isoformat()
    if isinstance(label, datetime.timedelta):
        return cell_text(label)
    return label if label is None or isinstance(label, int | float | str) else str(label)


def _plain_parts(keys: Index) -> list[Any]:
    return [part.tolist() if part.dtype != object else list(map(plain, part)) for part in keys.labels()]


class Catalog:
    """Numbers the members that any scenario has, in the order in which they turn up."""

    def __init__(self) -> None:
        self.size = 0
        self._known: dict[str, tuple[Index, Ints]] = {}
        self._varied: set[str] = set()
        self._last: tuple[Sequence[Declaration], Ints] | None = None

    def add(self, declarations: Sequence[Declaration]) -> Ints:
        """The number of each column or row."""
        if self._last is None or not numbered_alike(self._last[0], declarations):
            named = by_name(declarations)
            if self._last is not None:
                self._varied |= named.keys() ^ self._known.keys()
            self._varied |= {name for name, part in named.items() if part.hidden}
            numbers = [self._numbers(name, part.keys) for name, part in named.items()]
            self._last = declarations, np.concatenate([np.zeros(0, np.int64), *numbers])
        return self._last[1]

    def _numbers(self, name: str, keys: Index) -> Ints:
        if name not in self._known:
            self._known[name] = keys, self._fresh(keys.size)
        known, numbers = self._known[name]
        if keys.size and known.size and keys.width != known.width:
            raise ModelError(f"the keys of {name} differ in length from one scenario to another")
        places = known.locate(keys)
        new = np.flatnonzero(places < 0)
        if len(new) or keys.size != known.size:
            self._varied.add(name)
        if len(new):
            places[new] = known.size + np.arange(len(new))
            if known.size:
                pairs = zip(known.labels(), keys.labels(new), strict=True)
                keys = Index.from_columns([[*old.tolist(), *more.tolist()] for old, more in pairs])
            numbers = np.concatenate([numbers, self._fresh(len(new))])
            self._known[name] = keys, numbers
        return numbers[places]

    def _fresh(self, count: int) -> Ints:
        self.size += count
        return np.arange(self.size - count, self.size)

    def families(self, wanted: Ints) -> tuple[tuple[Family, ...], Ints]:
        """These members by name, and their numbers in the order in which the families list them."""
        families, order = [], [np.zeros(0, np.int64)]
        for name, (keys, numbers) in self._known.items():
            kept = np.flatnonzero(np.isin(numbers, wanted))
            parts = _plain_parts(keys)
            labels = tuple(Index.from_columns([list(dict.fromkeys(part))]) for part in parts)
            members = _places(labels, keys)[kept]
            families.append(Family(name, labels, members, None if name in self._varied else keys.size))
            order.append(numbers[kept])
        return tuple(families), np.concatenate(order)


def _places(labels: Sequence[Index], keys: Index) -> Ints:
    """A row for each key, holding the place of each of its labels, or -1."""
    places = np.zeros((keys.size, keys.width), np.int64)
    for part, (known, codes) in enumerate(zip(labels, keys.codes(), strict=False)):
        found = known.find([known.words.adopt(codes, keys.words)])
        if len(strange := np.flatnonzero(found < 0)):
            again = map(plain, keys.words.decode(codes[strange]).tolist())
            found[strange] = known.find([known.words.encode(again)])
        places[:, part] = found
    return places


def locate(families: Sequence[Family], declarations: Sequence[Declaration], strict: bool) -> Ints:
    """The column or row of each member, or -1. With `strict`, names that do not fit are an error."""
    named = by_name(declarations)
    if strict:
        _check_names(families, named)
    found = [np.zeros(0, np.int64)]
    for family in families:
        declaration = named.get(family.name)
        positions = np.full(len(family.members), -1)
        if declaration is not None and declaration.keys.size:
            keys = declaration.keys
            places = _places(family.labels, keys) if keys.width == len(family.labels) else None
            if places is not None and len(positions):
                positions = _positions(family, places, declaration.start)
            if strict and not declaration.hidden:
                _check_members(family, declaration, places, positions)
        elif strict and declaration is not None and family.size:
            raise _misfit(f"the model's {family.name} has no members", declaration)
        found.append(positions)
    return np.concatenate(found)


def _positions(family: Family, places: Ints, start: int) -> Ints:
    if not family.labels:
        return np.array([start])
    members = family.index.find(list(places.T.copy()))
    positions = np.full(len(family.members), -1)
    positions[members[members >= 0]] = start + np.flatnonzero(members >= 0)
    return positions


def _check_names(families: Sequence[Family], named: dict[str, Declaration]) -> None:
    for family in families:
        if family.size is not None and family.name not in named:
            raise _misfit(f"it has the variable {family.name}, and the model does not")
    known = {family.name for family in families}
    for name, declaration in named.items():
        if name not in known and not declaration.hidden:
            raise _misfit(f"the model has the variable {name}, and it does not", declaration)


def _check_members(family: Family, declaration: Declaration, places: Ints | None, positions: Ints) -> None:
    name, size = family.name, declaration.keys.size
    if places is None:
        if all(family.labels):
            widths = f"{len(family.labels)} in it and {declaration.keys.width} in the model"
            raise _misfit(f"the number of indices of {name} is {widths}", declaration)
        return
    strangers = np.flatnonzero((places < 0).any(axis=1))
    if len(strangers) and (family.size is not None or (len(strangers) == size and all(family.labels))):
        member = declaration.member(declaration.start + int(strangers[0]))
        raise _misfit(f"the model has {member}, and it does not", declaration)
    if family.size is None:
        return
    if positions.min(initial=0) < 0:
        member = family.members[positions.argmin()]
        key = [plain(labels.key(int(place))) for labels, place in zip(family.labels, member, strict=True)]
        shown = key[0] if declaration.loose else name + json.dumps(key, ensure_ascii=False)
        raise _misfit(f"it has {shown}, and the model does not", declaration)
    if size != family.size:
        raise _misfit(f"{name} has {family.size:,} members in it and {size:,} in the model", declaration)


def _misfit(cause: str, declaration: Declaration | None = None) -> ModelError:
    return ModelError(
        f"the projection does not fit the model: {cause}",
        declaration.span if declaration else None,
        "learn it again, from this model",
    )
