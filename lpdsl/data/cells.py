"""What a cell means, whatever it was read from: empty, a label, a truth value, a time or a number."""

from __future__ import annotations

import datetime
import re
import sys
import unicodedata
from collections.abc import Collection, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from lpdsl.core.labels import INTEGER_END, Label, text_of

#: A cell after `tidy`. `None` is an empty one.
Cell: TypeAlias = str | int | float | bool | datetime.date | datetime.timedelta | None

# Polars matches these two patterns as well, so they keep to the syntax that it shares with `re`.
INTEGER = r"(?:0|-?[1-9][0-9]{0,17})"
#: Spells a number, but is more likely to be a code: 007, 1E3, or more digits than an integer holds.
CODE = r"(?:0[0-9]+|[0-9]+E[0-9]+|[0-9]{19,})"

#: Stands for a formula that a workbook holds no result for.
UNCALCULATED = "#UNCALCULATED!"
SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
    | {"#NV", "#WERT!", "#BEZUG!", "#VALEUR!", "#N/D", "#N/B", UNCALCULATED}
)
TRUTHS = {"true": True, "false": False}

# Three zeros are left alone, since 7.000 is also how much of the world writes 7000.
_INTEGER_TEXT = re.compile(rf"({INTEGER})(?:\.(?!000$)0+)?")
_CODE_TEXT = re.compile(CODE)
# What could start a number, an error, a truth value, or a date with its month or weekday first.
_MORE_THAN_A_WORD = re.compile(
    r"\n(?:[-0-9#]|true$|false$|(?:[a-z]+\.?,? ){1,2}\d+(?:\S* \S*\d|[-/.]\w+[-/.]|\S* [a-z]+\.?,? \d))",
    re.IGNORECASE | re.MULTILINE,
)
_INVISIBLE = "\0\u200b\u200e\u200f\ufeff"
#: Control characters that come of reading a file in the wrong encoding, but that nobody types.
MISDECODED = re.compile(r"[\0-\x08\x80-\x9f]|\x1b[$(]")
ENCODING_ADVICE = 'the file is in another encoding; name it, as in read(..., encoding = "cp1250")'


class CellError(Exception):
    """The cell at `position`, among those given, cannot be read."""

    def __init__(self, position: int, message: str, *notes: str) -> None:
        self.position, self.message, self.notes = position, message, notes


def is_a(value: Any, library: str, *kinds: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return library in sys.modules and any(isinstance(value, getattr(sys.modules[library], k)) for k in kinds)


def tidy_text(text: str) -> str:
    text = text.strip()
    if text.isascii() and "\0" not in text:
        return text
    return unicodedata.normalize("NFC", text.strip(_INVISIBLE).strip().replace("\xa0", " "))


def tidy(cell: Any) -> Cell:
    """Any Python value as one of the few kinds of cell."""
    if isinstance(cell, str):
        return tidy_text(cell) or None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]").item()
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, Integral):
        return int(cell) if abs(int(cell)) < INTEGER_END else str(cell)
    if isinstance(cell, Real) or is_a(cell, "decimal", "Decimal"):
        number = float(cell)
        if number != number:
            return None
        return int(number) if number.is_integer() and abs(number) < INTEGER_END else number
    if isinstance(cell, datetime.time):
        return datetime.datetime.combine(datetime.date.min, cell, None) - datetime.datetime.min
    return cell if isinstance(cell, datetime.date | datetime.timedelta) else str(cell)


def tidy_all(values: Collection[Any]) -> list[Cell]:
    if set(map(type, values)) == {str} and (text := "".join(values)).isascii() and "\0" not in text:
        return [value or None for value in map(str.strip, values)]
    return list(map(tidy, values))


def are_words(cells: Sequence[Any]) -> bool:
    """A fast test that every cell is plain text, and none a number, a time, a truth value or an error."""
    return set(map(type, cells)) == {str} and not _MORE_THAN_A_WORD.search("\n" + "\n".join(cells))


def label_of(cell: Cell) -> Label:
    """A cell as a label. Times in other spellings are for `times.py`, which needs the whole column."""
    if not isinstance(cell, str):
        return repr(cell) if isinstance(cell, float) else 0 if cell is None else cell
    if cell[0] <= "9" and (integer := _INTEGER_TEXT.fullmatch(cell)):
        return int(integer[1])
    return TRUTHS.get(cell.lower(), cell) if len(cell) <= 5 else cell


def missing_texts(given: Sequence[str]) -> frozenset[str]:
    """The cells that `read(..., missing = ...)` empties. -999 may be written with decimals."""
    texts = set(map(tidy_text, given))
    integers = [text for text in texts if re.fullmatch(INTEGER, text)]
    return frozenset(texts | {f"{text}{end}" for text in integers for end in (".0", ".00", ",0", ",00")})


def is_truth(cell: Cell) -> bool:
    return isinstance(label_of(cell), bool)


def is_code(cell: Cell) -> bool:
    return isinstance(cell, str) and _CODE_TEXT.fullmatch(cell) is not None


def cell_text(cell: Cell) -> str:
    """A cell as text."""
    return "" if cell is None else text_of(cell)
