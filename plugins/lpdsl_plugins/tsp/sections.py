"""The layout of a TSPLIB file: `KEYWORD : value` lines, and sections of numbers that may wrap anywhere."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np

from lpdsl import Array, ModelError, read_text
from lpdsl_plugins.tsp.instance import LARGEST

_FIELDS = [
    *("NAME", "TYPE", "COMMENT", "DIMENSION", "CAPACITY", "NODE_COORD_TYPE", "DISPLAY_DATA_TYPE"),
    *("EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT", "EDGE_DATA_FORMAT"),
]
_SECTIONS = [
    f"{name}_SECTION"
    for name in ("NODE_COORD", "EDGE_WEIGHT", "EDGE_DATA", "FIXED_EDGES", "DISPLAY_DATA", "TOUR")
]
_KEYWORD_LINE = re.compile(r"^[^\S\n]*([^\W\d]\w*)[^\S\n]*:?(.*)$", re.MULTILINE)
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
#: Python also reads `3_0`, `nan` and the digits of other scripts as numbers.
_FOREIGN = re.compile(r"[^0-9eE+.\s-]")


class Part(NamedTuple):
    """What follows a keyword, and the line that the keyword is on."""

    text: str
    line: int

    def line_of(self, position: int) -> int:
        """The line of the word at this position; past the end, that of the last word."""
        counts = np.cumsum([len(line.split()) for line in self.text.split("\n")])
        return self.line + int(np.searchsorted(counts, min(position + 1, counts[-1])))


class Sections:
    """The parts of one file, by keyword."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.parts: dict[str, Part] = {}
        text = read_text(path).rstrip("\x1a\0")
        #: Whether the file stops within a line and without EOF, as one that was cut short does.
        self.ends_abruptly = not text[-1:].isspace()
        matches = list(_KEYWORD_LINE.finditer(text))
        line, seen = 1, 0
        self._require_blank(Part(text[: matches[0].start() if matches else None], 1))
        for match, following in zip(matches, [*matches[1:], None], strict=False):
            line, seen = line + text.count("\n", seen, match.start()), match.start()
            keyword, body = match[1].upper(), text[match.end() : following.start() if following else None]
            if keyword == "EOF":
                self.ends_abruptly = False
                self._require_blank(Part(text[match.end(1) :], line), "there is more after EOF")
                break
            self._add(keyword, Part(match[2] + body if keyword in _SECTIONS else match[2].strip(), line))
            if keyword in _FIELDS:
                self._require_blank(Part(body, line))
        if not self.parts:
            self.fail("the file is empty", 1)

    def _add(self, keyword: str, part: Part) -> None:
        if keyword not in _FIELDS and keyword not in _SECTIONS:
            from difflib import get_close_matches

            if keyword in ("DEMAND_SECTION", "DEPOT_SECTION"):
                self.fail(f"{keyword} belongs to a vehicle routing problem, not to a tour", part.line)
            hints = [f"did you mean {word}?" for word in get_close_matches(keyword, _FIELDS + _SECTIONS, 1)]
            if not self.parts and (not hints or part.text[:1] in (",", ";")):
                hints = [f'to use a table, declare it first: table places[place] = read("{self.path.name}")']
            self.fail(f'"{keyword[:40]}" is neither a TSPLIB keyword nor a number', part.line, *hints)
        if keyword in self.parts and keyword != "COMMENT":
            self.fail(f"{keyword} is given again, after line {self.parts[keyword].line}", part.line)
        self.parts[keyword] = part

    def _require_blank(self, part: Part, complaint: str = "") -> None:
        if words := part.text.split(maxsplit=1):
            self.fail(complaint or f'"{words[0][:40]}" stands where a TSPLIB keyword should', part.line_of(0))

    def fail(self, message: str, line: int, *notes: str) -> NoReturn:
        raise ModelError(f"{self.path.name}, line {line}: {message}", None, *notes)

    def require(self, keyword: str) -> Part:
        if keyword not in self.parts:
            last = list(self.parts.values())[-1]
            self.fail(f"the file ends with no {keyword}", last.line_of(len(last.text)))
        return self.parts[keyword]

    def choice(self, keyword: str, known: list[str], default: str | None = None) -> str:
        """The first word of a field, which must be a known one."""
        if default is not None and keyword not in self.parts:
            return default
        part = self.require(keyword)
        word = "".join(part.text.upper().split()[:1])
        if word not in known:
            self.fail(f'{keyword} cannot be "{word[:40]}"', part.line, f"it may be {', '.join(known)}")
        return word

    def dimension(self) -> int:
        part = self.require("DIMENSION")
        if not re.fullmatch(r"0*[1-9][0-9]{0,8}", part.text):
            self.fail(f'DIMENSION must be a number of cities, not "{part.text[:40]}"', part.line)
        return int(part.text)

    def numbers(self, keyword: str, count: int | None = None, why: str = "") -> Array:
        """A section's numbers. There must be `count`, for the reason given."""
        part = self.require(keyword)
        words, numbers = part.text.split(), None
        if not _FOREIGN.search(part.text):
            with suppress(ValueError):
                numbers = np.array(words, np.float64)
        if numbers is None:
            numbers = np.array([word if _NUMBER.fullmatch(word) else "nan" for word in words], np.float64)
        if len(faulty := np.flatnonzero(~(np.abs(numbers) < LARGEST))):
            word = words[faulty[0]]
            cause = f"is not below {LARGEST:g}" if _NUMBER.fullmatch(word) else "is not a number"
            hints = ["TSPLIB has spaces between numbers, and a point before decimals"] * ("," in word)
            self.fail(f'"{word[:40]}" {cause}', part.line_of(int(faulty[0])), *hints)
        if count is not None and len(numbers) != count:
            amount = "ends after" if len(numbers) < count else "has"
            self.fail(
                f"{keyword} {amount} {len(numbers):,} numbers, but {why} {count:,}", part.line_of(count)
            )
        if self.ends_abruptly and count is not None and keyword == list(self.parts)[-1]:
            hint = "if the line is complete, add a last line that says EOF"
            self.fail("the file stops within this line, which may be cut short", part.line_of(count), hint)
        return numbers

    def cities(self, keyword: str, numbers: Array, places: Array, size: int) -> Array:
        """The cities that these of a section's numbers name, counted from 0."""
        chosen = numbers[places]
        if len(faulty := np.flatnonzero((chosen < 1) | (chosen > size) | (chosen % 1 != 0))):
            message = f"there is no city {chosen[faulty[0]]:.15g}: cities count from 1 to {size:,}"
            self.fail(message, self.parts[keyword].line_of(int(places[faulty[0]])))
        return np.asarray(chosen.astype(np.int64) - 1)

    def require_distinct(self, keyword: str, cities: Array, places: Array) -> None:
        repeats = np.delete(np.arange(len(cities)), np.unique(cities, return_index=True)[1])
        if len(repeats):
            line = self.parts[keyword].line_of(int(places[repeats[0]]))
            self.fail(f"city {cities[repeats[0]] + 1} appears a second time", line)

    def list_of_cities(self, keyword: str, size: int) -> Array:
        """A section of cities that ends with -1."""
        numbers, part = self.numbers(keyword), self.parts[keyword]
        ends = np.flatnonzero(numbers == -1)
        if not len(ends):
            self.fail(f"{keyword} does not end with -1", part.line_of(len(numbers)))
        if (numbers[ends[0] :] != -1).any():
            self.fail(f"{keyword} goes on after its closing -1", part.line_of(int(ends[0]) + 1))
        return self.cities(keyword, numbers, np.arange(ends[0]), size)
