"""Ordered sets of keys. A product is kept as its factors, so it costs nothing until it is listed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product

import numpy as np

from lpdsl.core.arrays import Array, Ints, least
from lpdsl.core.errors import ModelError
from lpdsl.core.labels import Key, KeyLookup, Words, is_integer, show_key
from lpdsl.core.lookup import Lookup
from lpdsl.core.times import TimeMismatchError


class Factor:
    """Distinct keys, listed as columns of label codes."""

    def __init__(self, columns: Sequence[Ints]) -> None:
        self.columns = tuple(columns)
        self.size = len(columns[0])
        self.width = len(columns)

    @cached_property
    def lookup(self) -> Lookup:
        return KeyLookup(self.columns)

    @cached_property
    def integers(self) -> list[bool]:
        """For each column, whether all its labels are integers."""
        return [bool(is_integer(column).all()) for column in self.columns]


class Index:
    """An ordered set of keys. A key is one label, or a tuple of `width` labels; a scalar's key is `()`."""

    def __init__(self, factors: Sequence[Factor], words: Words, names: Sequence[str] = ()) -> None:
        self.factors = tuple(factors)
        self.words = words
        self.size, self.width = 1, 0
        for factor in factors:
            self.size, self.width = self.size * factor.size, self.width + factor.width
        #: A heading for each part of the key; empty where the model gave none.
        self.names = tuple(names) or ("",) * self.width

    @classmethod
    def scalar(cls) -> Index:
        return cls((), Words())

    @classmethod
    def of(cls, keys: Iterable[Key], names: Sequence[str] = (), words: Words | None = None) -> Index:
        """An index of labels, or of tuples of one length. A repeated key is an error."""
        items = keys if isinstance(keys, np.ndarray) else list(keys)
        if isinstance(items, np.ndarray) and items.ndim == 2:
            return cls.from_columns(list(items.T), names, words)
        if len(items) and isinstance(items[0], tuple):
            return cls.from_columns(list(zip(*items, strict=True)), names, words)
        return cls.from_columns([items] * (1 if len(items) else max(1, len(names))), names, words)

    @classmethod
    def from_columns(
        cls, columns: Sequence[Iterable[Key]], names: Sequence[str] = (), words: Words | None = None
    ) -> Index:
        """An index from one sequence of labels for each part of the key. A repeated key is an error."""
        words = words or Words()
        factor = Factor([words.encode(column) for column in columns])
        index = cls([factor], words, names)
        if repeat := factor.lookup.duplicate():
            raise ModelError(f"the key {show_key(index.key(repeat[0]))} appears twice")
        return index

    @classmethod
    def range(cls, first: int, last: int, name: str = "") -> Index:
        """The integers from `first` to `last`, both included."""
        return cls([Factor([np.arange(first, last + 1)])], Words(), [name])

    def cross(self, *others: Index) -> Index:
        """Every combination of keys; the last index varies fastest."""
        parts = [self, *(other.using(self.words) for other in others)]
        factors = [factor for part in parts for factor in part.factors]
        return Index(factors, self.words, [name for part in parts for name in part.names])

    def using(self, words: Words) -> Index:
        """The same keys, coded by `words`."""
        if words is self.words:
            return self
        factors = [Factor([words.adopt(codes, self.words) for codes in f.columns]) for f in self.factors]
        return Index(factors, words, self.names)

    def named(self, *names: str) -> Index:
        return Index(self.factors, self.words, names)

    def take(self, positions: Ints) -> Index:
        """The keys at `positions`, which must be distinct."""
        if not self.width:
            return self if len(positions) else Index([Factor([positions])], self.words)
        return Index([Factor(self.codes(positions))], self.words, self.names)

    def parts(self, positions: Ints | None = None) -> list[Ints]:
        """For each factor, where in it the keys at `positions` (all, by default) lie."""
        if positions is not None and len(self.factors) == 1:
            return [positions]
        parts, stride = [], self.size
        for factor in self.factors:
            stride //= max(factor.size, 1)
            if positions is not None:
                parts.append(positions // max(stride, 1) % max(factor.size, 1))
            else:
                shape = (self.size // max(stride * factor.size, 1), factor.size, stride)
                parts.append(np.broadcast_to(np.arange(factor.size)[:, None], shape).ravel())
        return parts

    def codes(self, positions: Ints | None = None) -> list[Ints]:
        """The keys at `positions` (all, by default), as a column of label codes for each part."""
        if positions is None and len(self.factors) == 1:
            return list(self.factors[0].columns)
        pairs = zip(self.factors, self.parts(positions), strict=True)
        return [column[part] for factor, part in pairs for column in factor.columns]

    def labels(self, positions: Ints | None = None) -> list[Array]:
        """The keys at `positions` (all, by default), as an array of labels for each part."""
        return [self.words.decode(codes) for codes in self.codes(positions)]

    def find(self, codes: Sequence[Ints]) -> Ints:
        """The position of each key given as columns of codes, or -1."""
        parts, start = [], 0
        for factor in self.factors:
            parts.append(factor.lookup.find(codes[start : start + factor.width]))
            start += factor.width
        return self.combine(parts)

    def combine(self, parts: Sequence[Ints]) -> Ints:
        """The inverse of `parts`. A key with -1 in any factor gets -1."""
        positions = parts[0]
        for factor, part in zip(self.factors[1:], parts[1:], strict=True):
            positions = positions * factor.size + part
        if len(parts) > 1:
            for part in parts:
                if least(part, 0) < 0:
                    positions = np.where(part < 0, -1, positions)
        return positions

    def locate(self, other: Index) -> Ints:
        """The position here of each key of `other`, or -1."""
        if other.factors == self.factors and other.words is self.words:
            return np.arange(self.size)
        if other.width != self.width or not self.width:
            return np.full(other.size, 0 if other.width == self.width else -1)
        return self.find(other.using(self.words).codes())

    def position(self, key: Key) -> int:
        """Where `key` is, counting from 0. Raises `KeyError` if it is absent."""
        labels = key if isinstance(key, tuple) else (key,)
        for reading in product(*map(_readings, labels)) if len(labels) == self.width else ():
            codes = [np.array([self.words.code(label)]) for label in reading]
            with suppress(TimeMismatchError):
                if (position := int(self.find(codes)[0]) if labels else 0) >= 0:
                    return position
        raise KeyError(key)

    def key(self, position: int) -> Key:
        labels = tuple(self.words.label(int(codes[0])) for codes in self.codes(np.array([position])))
        return labels[0] if self.width == 1 else labels

    def key_text(self, position: int) -> str:
        """One key as a model would write it, such as `"Seattle", 3`."""
        return show_key(self.key(position))

    def member(self, name: str, position: int) -> str:
        """One member as a model would write it, such as `ship["Seattle", "Chicago"]`."""
        return f"{name}[{self.key_text(position)}]" if self.width else name

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Key]:
        columns: list[list[Key]] = [labels.tolist() for labels in self.labels()]
        if self.width == 1:
            return iter(columns[0])
        return zip(*columns, strict=True) if columns else iter([()])

    def __contains__(self, key: Key) -> bool:
        try:
            self.position(key)
        except KeyError:
            return False
        return True

    def __repr__(self) -> str:
        shown = ", ".join(repr(self.key(position)) for position in range(min(self.size, 4)))
        return f"Index([{shown}{', ...' if self.size > 4 else ''}], size={self.size})"


def _readings(label: Key) -> list[Key]:
    """A frame holds mixed labels as text, so `"53034"` beside `"00517"` may stand for the integer."""
    if label in ("true", "false"):
        return [label, label == "true"]
    is_digits = isinstance(label, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,18}", label)
    return [label, int(label)] if is_digits else [label]
