"""Tables as the compiler and builders see them, whatever they were read from."""

from __future__ import annotations

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from lpdsl.core.arrays import Array, Bools, Ints, distinct
from lpdsl.core.errors import ModelError, closest
from lpdsl.core.index import Index
from lpdsl.core.labels import TRUTH_BASE, Key, Words, show
from lpdsl.core.values import Values

Kind: TypeAlias = Literal["number", "truth", "label"]


class Column(ABC):
    """Cells of data. The cell `007` is a label in a subscript and 7 in arithmetic, so use decides."""

    #: Which cells are not empty; `None` if all are filled.
    present: Bools | None

    @property
    @abstractmethod
    def kind(self) -> Kind:
        """How the cells read when nothing else decides.

        "number" if every filled cell is a number and none looks like a code (`007`), "truth" if every
        filled cell is true or false, and "label" otherwise.
        """

    @abstractmethod
    def numbers(self) -> Array:
        """Each cell as a number: int64 if all are integers, else float64 with NaN where a cell is not one.

        Empty cells hold anything. Raises `ModelError` where the whole column is ambiguous.
        """

    @abstractmethod
    def labels(self, words: Words) -> Ints:
        """Each cell as a label code. Empty cells hold anything."""

    @abstractmethod
    def place(self, row: int) -> str:
        """Where a cell is, such as `markets.csv, row 4, column "Demand"`."""

    @abstractmethod
    def written(self, row: int) -> str:
        """A cell as its source spells it."""

    def not_a_number(self, row: int) -> ModelError:
        """The error for using as a number a cell for which `numbers` gave NaN."""
        return ModelError(f'"{self.written(row)}" is not a number', None, self.place(row))


#: Headings that mark an identifier only over distinct integers.
_COUNTER = (
    r"#|index|idx|key|serial|seq|obs|unnamed_0|row_?num|(?:.*_)?(?:no|nr|number)"
    r"|(?:[fou]|row|object|record|sample|point|case|item|order|user|customer|patient|subject)id"
)


@lru_cache(1024)
def heading_key(heading: str) -> str:
    """Headings match ignoring case, and spaces match underscores."""
    return "_".join(heading.casefold().replace("_", " ").split())


def typed_heading(heading: str) -> str:
    """A heading as a model writes it: as a name if it can be one, and otherwise in quotes."""
    key = heading_key(heading)
    return key if key.isidentifier() else show(heading)


class Table:
    """Long-form data: a set of keys, and a cell for each key in each column."""

    def __init__(
        self, name: str, index: Index, cells: Mapping[str, Column], aliases: Mapping[str, str] | None = None
    ) -> None:
        self.name = name
        #: The keys. `index.names` are the key columns; rows numbered from 1 have the name "row".
        self.index = index
        #: Every column by its heading, key columns included.
        self.cells = dict(cells)
        #: The error for a repeated key, in a table that is only given to builders. Its rows are all kept.
        self.repeat: ModelError | None = None
        #: For each key, the set that it was declared to be `in`, if any.
        self.key_sets: list[Index | None] = [None] * index.width
        #: Other names of columns, from a header of several rows.
        self._aliases = dict(aliases or {})
        self._values: dict[str, Values] = {}

    def keys(self) -> list[Key]:
        return list(self.index)

    def __len__(self) -> int:
        return self.index.size

    @property
    def columns(self) -> list[str]:
        """The headings of the columns that are not keys."""
        keys = {heading_key(name) for name in self.index.names}
        return [heading for heading in self.cells if heading_key(heading) not in keys]

    def __contains__(self, heading: str) -> bool:
        return heading_key(heading) in (*map(heading_key, self.cells), *self._aliases)

    def column(self, heading: str) -> Column:
        """The cells under a heading."""
        if heading in self.cells:
            return self.cells[heading]
        matches = [name for name in self.cells if heading_key(name) == heading_key(heading)]
        if len(matches) == 1:
            return self.cells[matches[0]]
        if matches:
            names = " and ".join(f'"{name}"' for name in matches)
            raise ModelError(f"`{heading}` could be the columns {names} of {self.name}", None, "quote one")
        if heading_key(heading) in self._aliases:
            return self.cells[self._aliases[heading_key(heading)]]
        listed = ", ".join(list(self.cells)[:20])
        by_key = {heading_key(name): name for name in self.cells}
        near = closest(heading, by_key)
        hint = f"did you mean `{typed_heading(by_key[near])}`?" if near else f"its columns are: {listed}"
        raise ModelError(f"{self.name} has no column `{heading}`", None, hint)

    def is_identifier(self, heading: str) -> bool:
        """Whether a column names or counts the rows, as `id` does, and so measures nothing."""
        words = heading_key(re.sub(r"(?<=[a-z])(?=I[dD]$)|[-.:]", " ", heading))
        if re.fullmatch(r"(?:.*_)?(?:id|uuid|identifier)|id_.*", words):
            return True
        if not re.fullmatch(_COUNTER, words):
            return False
        column = self.column(heading)
        is_counter = column.kind == "number" and column.present is None and column.numbers().dtype.kind == "i"
        return is_counter and len(distinct(column.numbers())) == len(self)

    def with_column(self, old: Column, new: Column) -> Table:
        changed = copy.copy(self)
        changed.cells = {heading: new if column is old else column for heading, column in self.cells.items()}
        changed._values = {}
        return changed

    def _filled(self, heading: str) -> Column:
        column = self.column(heading)
        if column.present is not None and not column.present.all():
            row = int(np.argmin(column.present))
            member = self.index.member(f"{self.name}.{heading}", row)
            raise ModelError(f"{member} is empty", None, column.place(row))
        return column

    def numbers(self, heading: str) -> Array:
        """A column as numbers, in the order of the keys. An empty cell or text is an error that names it."""
        column = self._filled(heading)
        numbers = column.numbers()
        if (faulty := np.isnan(numbers)).any():
            raise column.not_a_number(int(np.argmax(faulty)))
        return numbers

    def labels(self, heading: str) -> Array:
        """A column as labels, in the order of the keys. An empty cell is an error that names it."""
        return self.index.words.decode(self._filled(heading).labels(self.index.words))

    def __getitem__(self, heading: str) -> Values:
        """A column by key, as numbers, truth values or labels."""
        if heading not in self._values:
            column = self._filled(heading)
            if column.kind == "truth":
                array = column.labels(self.index.words) > TRUTH_BASE
            else:
                array = self.numbers(heading) if column.kind == "number" else self.labels(heading)
            self._values[heading] = Values(f"{self.name}.{heading}", self.index, array)
        return self._values[heading]

    def __repr__(self) -> str:
        return f"Table({self.name!r}, {len(self)} rows, columns={self.columns})"
