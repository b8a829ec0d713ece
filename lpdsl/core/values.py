"""Values by key: what params, table columns and results look like from Python."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lpdsl.core.arrays import Array, Ints
from lpdsl.core.frames import Coded, pandas_frame, polars_frame
from lpdsl.core.index import Index
from lpdsl.core.labels import Key

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from scipy.sparse import csr_array


class Values(Mapping[Key, Any]):
    """One value for each key of an index.

    With `positions`, `array` holds the values at those ascending positions only, and the rest are 0.
    """

    def __init__(self, name: str, index: Index, array: Array, positions: Ints | None = None) -> None:
        self.name = name
        self.index = index
        self.array = array
        self.positions = positions

    def at(self, positions: Ints) -> Array:
        """The values at these positions of the index."""
        if self.positions is None:
            return self.array[positions]
        slots = np.searchsorted(self.positions, positions)
        stored = np.append(self.positions, -1)[slots] == positions
        return np.where(stored, np.append(self.array, 0)[slots], 0)

    def nonzero(self) -> tuple[Ints, Array]:
        """The positions in the index whose values are not 0, and those values."""
        stored = np.flatnonzero(self.array)
        return stored if self.positions is None else self.positions[stored], self.array[stored]

    @cached_property
    def _positions_by_key(self) -> dict[Key, int]:
        # Python code reads key by key in loops, where a dict is a hundred times faster than a join.
        keys = self.index if self.positions is None else self.index.take(self.positions)
        return dict(zip(keys, range(len(self.array)), strict=True))

    def __getitem__(self, key: Key) -> Any:
        slot = self._positions_by_key.get(key)
        if slot is None:
            return self.at(np.array([self.index.position(key)])).item(0)
        return self.array.item(slot)

    def __iter__(self) -> Iterator[Key]:
        return iter(self.index)

    def __len__(self) -> int:
        return self.index.size

    def __float__(self) -> float:
        if self.index.width:
            raise TypeError(f"{self.name} is indexed; give a key")
        return float(self[()])

    def items(self) -> ItemsView[Key, Any]:
        return dict(zip(self.index, self.to_numpy().ravel().tolist(), strict=True)).items()

    def values(self) -> ValuesView[Any]:
        return dict(enumerate(self.to_numpy().ravel().tolist())).values()

    def to_numpy(self) -> Array:
        """The values in the index's order, with an axis for each set that the index crosses."""
        flat = self.array
        if self.positions is not None:
            flat = np.zeros(self.index.size, self.array.dtype)
            flat[self.positions] = self.array
        return flat.reshape([factor.size for factor in self.index.factors])

    def to_scipy(self) -> csr_array[Any, tuple[int, int]]:
        """Numbers over two sets as a sparse matrix. If only the nonzeros are held, it is never dense."""
        from scipy.sparse import csr_array

        if len(self.index.factors) != 2:
            raise TypeError(f"{self.name} is not indexed by two sets, so it is not a matrix")
        height, width = (factor.size for factor in self.index.factors)
        positions, values = self.nonzero()
        starts = np.searchsorted(positions, np.arange(height + 1) * width)
        return csr_array((values, positions % max(width, 1), starts), shape=(height, width))

    def headings(self, *taken: str) -> list[str]:
        """A name for each part of the key. None repeats, or is `value` or one of `taken`."""
        headings: list[str] = []
        for number, name in enumerate(self.index.names, 1):
            heading = name or f"index{number}"
            while heading in headings or heading in ("value", *taken):
                heading = f"{heading}_{number}"
            headings.append(heading)
        return headings

    def columns(self, *taken: str) -> dict[str, Array]:
        """The stored keys and values as named columns. No heading repeats, or is one of `taken`."""
        keys = zip(self.headings(*taken), self.index.labels(self.positions), strict=True)
        return {**dict(keys), "value": self.array}

    def _coded(self) -> dict[str, Array | Coded]:
        keys = (Coded(codes, self.index.words) for codes in self.index.codes(self.positions))
        return {**dict(zip(self.headings(), keys, strict=True)), "value": self.array}

    def to_polars(self) -> pl.DataFrame:
        """A frame with a column for each part of the key, and `value`."""
        return polars_frame(self._coded())

    def to_pandas(self) -> pd.DataFrame:
        """A frame with a column for each part of the key, and `value`."""
        return pandas_frame(self._coded())

    def _repr_html_(self) -> str:
        from lpdsl.reports.page.notebook import values_html

        return values_html(self)

    def __repr__(self) -> str:
        count = min(len(self.array), 6)
        positions = np.arange(count) if self.positions is None else self.positions[:count]
        shown = ", ".join(
            f"{self.index.key(int(p))!r}: {self.array.item(n)!r}" for n, p in enumerate(positions)
        )
        return f"Values({self.name!r}, {{{shown}{', ...' if len(self.array) > count else ''}}})"
