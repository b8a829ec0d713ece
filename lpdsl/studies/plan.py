"""A plan: values for some members of some variables, matched with a model's by label.

`--fix`, `--start` and `--plan` all take the same forms, and differ only in what they do with the values.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lpdsl.core.arrays import Bools, Floats, Ints
from lpdsl.core.edit import variable_keys
from lpdsl.core.errors import ModelError, Span, closest, did_you_mean, plural
from lpdsl.core.index import Index
from lpdsl.core.labels import KeyLookup, Words, show_key, text_of
from lpdsl.core.lookup import Lookup
from lpdsl.core.problem import Problem
from lpdsl.core.subscripts import listed, matching, name_and_labels, no_member, split
from lpdsl.core.table import heading_key
from lpdsl.core.values import Values
from lpdsl.data.cells import tidy_text
from lpdsl.data.columns import Cells, filled_cells
from lpdsl.data.keys import AllowedLabels, distinct_keys
from lpdsl.data.sources import is_tabular
from lpdsl.reports.plan_check import PlanCheck
from lpdsl.reports.result import Result
from lpdsl.studies.listing import Listing, Wanted, exact_cells
from lpdsl.studies.solutions import is_in_block
from lpdsl.studies.sources import DataSource, PlanSource, is_table_of_columns, open_source

#: How people write the values of a binary variable.
_CHOICES = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}


class Assignment(NamedTuple):
    """Values for the members of a variable at these distinct positions of its keys."""

    name: str
    positions: Ints
    values: Floats
    #: The option or table that gave them, and the cell of each.
    source: str
    cell: Callable[[int], str] | None = None
    #: A block's variable, whose other members were saved as 0 by being left out.
    others_are_zero: bool = False
    #: How many members the source has that the model lacks.
    skipped: int = 0

    def with_zeros(self, size: int) -> Assignment:
        """With the members that were left out because they are 0, among `size` members in all."""
        if not self.others_are_zero:
            return self
        values = np.zeros(size)
        values[self.positions] = self.values
        return Assignment(self.name, np.arange(size), values, self.source, skipped=self.skipped)


class _Part(NamedTuple):
    #: Variables, or members of them. With none, whichever variables the source has.
    targets: tuple[str, ...]
    source: PlanSource | float
    #: How the user wrote it, for messages.
    origin: str


class Plan:
    #: The variables that it was last matched with, and the outcome.
    _last: tuple[Any, list[Assignment]] = None, []

    def __init__(self, parts: Sequence[_Part]) -> None:
        self.parts = parts

    @classmethod
    def of(cls, given: Any, keyword: str) -> Plan:
        """From Python: one source for all variables, or a dict of sources by variable or member."""
        if isinstance(given, Plan):
            return given
        if isinstance(given, str):
            return cls.of_options([given], keyword)
        if not isinstance(given, Mapping) or isinstance(given, Values) or is_table_of_columns(given):
            return cls([_Part((), open_source(given, f"`{keyword}`"), f"`{keyword}`")])
        parts = []
        for text, data in given.items():
            targets, origin = listed(str(text)), f"{keyword}[{text!r}]"
            source: PlanSource | float
            if isinstance(data, Real | np.bool_):
                source = float(data)
            elif isinstance(data, Result | PlanCheck) or is_tabular(data):
                source = open_source(data, origin)
            else:
                source = DataSource({name_and_labels(target)[0]: data for target in targets}, origin)
            parts.append(_Part(targets, source, origin))
        return cls(parts)

    @classmethod
    def of_options(cls, texts: Sequence[str], option: str) -> Plan:
        """From `PATH`, `open,size=PATH` and `open[Leeds]=0`."""
        parts = []
        for text in texts:
            is_path = os.path.lexists(text) or os.path.lexists(text.partition("#")[0])
            *names, value = [text] if is_path else split(text, "=", 1)
            origin = f"{option} {text}"
            is_bare_member = not names and "[" in value and value.endswith("]")
            if not value or (names and not listed(names)) or is_bare_member:
                hint = f"write it as {option} 'NAME[LABEL]=NUMBER', {option} NAME=PATH or {option} PATH"
                raise ModelError(f"`{origin}` lacks a name or a value", None, hint)
            number = _number(value) if names else None
            parts.append(
                _Part(listed(names), open_source(value, origin) if number is None else number, origin)
            )
        return cls(parts)

    @property
    def files(self) -> list[Path]:
        return [
            file for part in self.parts if isinstance(part.source, PlanSource) for file in part.source.files
        ]

    @property
    def name(self) -> str:
        return " and ".join(
            p.source.name if isinstance(p.source, PlanSource) else p.origin for p in self.parts
        )

    def assignments(self, problem: Problem, strict: bool = True) -> list[Assignment]:
        """In order, since a later one overrides an earlier. With `strict`, an unknown member is an error."""
        variables = variable_keys(problem)
        # The scenarios of a sweep mostly have the very same keys.
        mark = strict, [(name, keys.factors, keys.words) for name, keys in variables.items()]
        if self._last[0] != mark:
            matcher = _Matcher(problem, strict)
            try:
                self._last = mark, [found for part in self.parts for found in matcher.assignments(part)]
            except ModelError as error:
                raise ModelError(error.message, error.span, *map(_without_read, error.notes)) from None
        return list(self._last[1])

    def ignored(self, problem: Problem) -> list[str]:
        """A sentence for each table of a saved result that the model lacks, and for each misspelt column."""
        variables = variable_keys(problem)
        known = {*variables, *(e.name for e in problem.expressions), *(o.name for o in problem.objectives)}
        known |= {rows.name for rows in problem.constraints} | {"alternatives", "violations"}
        headings = (Values(name, keys, np.zeros(0)).headings("index") for name, keys in variables.items())
        key_columns = [form for names in headings for one in names for form in (one, one.removesuffix("s"))]
        folded = set(map(heading_key, [*known, *key_columns]))
        loose = [variable.keys for variable in problem.variables if variable.loose]
        sources = [p.source for p in self.parts if isinstance(p.source, PlanSource) and not p.targets]
        return [
            f"The plan's `{name}` is not in the model, and is ignored."
            for source in sources
            for name in source.names(known)
            if heading_key(name) not in folded and not is_in_block(problem, name)
            if not any(name in keys for keys in loose) and (source.summary() or closest(name, variables))
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {"parts": self.parts}


def _without_read(advice: str) -> str:
    """The readers of data suggest arguments of `read`, which a plan does not pass through."""
    advice = advice.replace('with `table = "..."`', "as in PATH#TABLE")
    return re.sub(r"[,;] or\b.* write read\(.*", "", advice)


def _number(text: str) -> float | None:
    try:
        return float(_CHOICES.get(text.lower(), text))
    except ValueError:
        return None


def chosen_members(problem: Problem, target: str) -> tuple[str, Ints | None]:
    """The variable that `open` or `open[Leeds]` names, and the positions of its members if not all."""
    variables = variable_keys(problem)
    if target in variables:
        return target, None
    loose = [variable for variable in problem.variables if variable.loose]
    for variable in loose:
        if target in variable.keys:
            return variable.name, np.array([variable.keys.position(target)])
    name, labels = name_and_labels(target)
    if name not in variables or labels is None:
        hint = did_you_mean(name, [*variables, *(str(key) for variable in loose for key in variable.keys)])
        if any(expression.name == name for expression in problem.expressions):
            hint = "it is a `let`, whose value follows from the variables"
        raise ModelError(f"the model has no variable `{name}`", None, hint)
    if not len(positions := matching(name, variables[name], labels)):
        raise no_member(name, variables[name], labels)
    return name, positions


class _Matcher:
    def __init__(self, problem: Problem, strict: bool) -> None:
        self.problem, self.strict = problem, strict
        self.variables = variable_keys(problem)
        self.own = {variable.name: variable for variable in problem.variables if not variable.hidden}

    def assignments(self, part: _Part) -> Iterator[Assignment]:
        source = part.source
        if isinstance(source, PlanSource) and not source.has_solution():
            name = source.name if source.which is None else f"{source.name}#{source.which}"
            raise ModelError(f"{name} holds no solution: its status is {source.summary()['status']}")
        if not part.targets:
            assert isinstance(source, PlanSource)
            found = [self._read(source, name, len(self.variables) == 1) for name in self.variables]
            if not any(found):
                raise self._lacking(source, list(self.variables), "values for none of the model's variables")
            self._require_values(source, list(filter(None, found)))
            yield from filter(None, found)
        for target in part.targets:
            try:
                name, chosen = chosen_members(self.problem, target)
            except ModelError as error:
                error.span = Span.outside(part.origin)
                raise
            if isinstance(source, PlanSource):
                read = self._read(source, name, len(part.targets) == 1, chosen)
                if read is None or (chosen is not None and not len(read.positions)):
                    raise self._lacking(source, [name], f"no values for `{target}`")
                self._require_values(source, [read])
                yield read
            elif np.isfinite(source):
                positions = np.arange(self.variables[name].size) if chosen is None else chosen
                yield Assignment(name, positions, np.full(len(positions), source), part.origin)
            else:
                raise ModelError(f"`{target}` cannot be {source}", Span.outside(part.origin))

    def _require_values(self, source: PlanSource, found: Sequence[Assignment]) -> None:
        """A form that nobody has filled in would fix nothing, and break no rule."""
        is_blank = not any(len(one.positions) or one.skipped or one.others_are_zero for one in found)
        if is_blank and source.files and any(self.variables[one.name].size for one in found):
            names = ", ".join(f"`{one.name}`" for one in found)
            raise ModelError(f"{source.name} has no values for {names}: every cell is empty")

    def _lacking(self, source: PlanSource, names: Sequence[str], what: str) -> ModelError:
        if not names:
            return ModelError("the model has no variables")
        tables = list(source.names())
        near = next(((table, name) for name in names if (table := closest(name, tables))), None)
        has = f"it has: {', '.join(tables[:20])}" if tables else None
        how = "a table needs a column for each part of the key, and one named after the variable"
        notes = (
            [f"is `{near[0]}` meant to be `{near[1]}`?"] if near else [has, None if source.summary() else how]
        )
        return ModelError(f"{source.name} has {what}", None, *notes)

    def _read(
        self, source: PlanSource, name: str, is_sole: bool, chosen: Ints | None = None
    ) -> Assignment | None:
        keys, is_loose = self.variables[name], name in self.own and self.own[name].loose
        headings = ["name"] if is_loose else Values(name, keys, np.zeros(0)).headings("index")
        listings = source.listings(Wanted(name, headings, keys, is_loose, self.variables, is_sole))
        if not listings:
            return None
        # Where the user has chosen members, the source may well have others that the model lacks.
        parts = [_matched(listing, name, keys, self.strict and chosen is None) for listing in listings]
        found = parts[0] if len(parts) == 1 else _joined(parts)
        found = found._replace(others_are_zero=listings[0].is_saved and name not in self.own)
        if chosen is None:
            return found
        if found.others_are_zero:
            found = found.with_zeros(keys.size)
        rows, cell = np.flatnonzero(np.isin(found.positions, chosen)), found.cell
        kept = found.positions[rows], found.values[rows]
        return Assignment(name, *kept, found.source, cell and (lambda n: cell(int(rows[n]))))


def _joined(parts: Sequence[Assignment]) -> Assignment:
    starts = np.cumsum([0, *(len(part.positions) for part in parts)])

    def cell(number: int) -> str:
        part = int(np.searchsorted(starts, number, "right")) - 1
        return parts[part].cell(number - int(starts[part]))  # type: ignore[misc]

    positions, values = (np.concatenate([part[field] for part in parts]) for field in (1, 2))
    return parts[0]._replace(
        positions=positions, values=values, cell=cell, skipped=sum(p.skipped for p in parts)
    )


def _matched(listing: Listing, name: str, keys: Index, strict: bool) -> Assignment:
    """An empty cell gives its member no value."""
    if len(listing.keys) != keys.width:
        has = f"{listing.source} has keys of {plural(len(listing.keys), 'label')}"
        raise ModelError(f"`{name}` takes {plural(keys.width, 'subscript')}, but {has}")
    if not (filled := filled_cells(listing.values)).all():
        listing = listing.take(np.flatnonzero(filled))
    cells = listing.values
    codes, positions = [], np.zeros(cells.size, np.int64)
    is_member = np.ones(cells.size, bool)
    for part, column in enumerate(listing.keys):
        found, strangers = _codes(column, keys, part, listing.is_saved)
        if strict and len(strangers):
            raise AllowedLabels(keys, part).not_a_member(
                column, found, int(strangers[0]), f"the index of `{name}`"
            )
        is_member[strangers] = False
        codes.append(found)
    values = _numbers(cells)
    if listing.may_repeat and cells.size > 1:
        firsts, groups = KeyLookup(codes or [positions]).groups()
        is_echo = values == values[firsts[groups]]
        is_echo[firsts] = False
        if is_echo.any():
            return _matched(listing.take(np.flatnonzero(~is_echo)), name, keys, strict)
    if not keys.width and cells.size > 1:
        raise cells.locate(1).error(f"`{name}` has no index, so it takes one value")
    if codes and is_member.any():
        distinct_keys(listing.keys, codes, keys.words)
        positions = keys.find(codes)
    is_member &= positions >= 0
    # A matrix has a 0 or a dash where a sparse index has no member.
    is_stray = ~is_member & ((values != 0) & ~np.isnan(values) if listing.is_wide else True)
    if strict and is_stray.any():
        row = int(np.argmax(is_stray))
        key = show_key(tuple(keys.words.label(int(part[row])) for part in codes))
        raise cells.locate(row).error(f"{name} has no member [{key}]")
    rows = np.flatnonzero(is_member)
    _require_finite(cells, values, is_member)
    return Assignment(
        name,
        positions[rows],
        values[rows],
        listing.source,
        lambda n: cells.place(int(rows[n])),
        skipped=int(is_stray.sum()),
    )


def label_codes(column: Cells, words: Words, is_saved: bool) -> Ints:
    """A saved label may look like an ambiguous date or a spreadsheet's error, and is text all the same."""
    try:
        return column.labels(words)
    except ModelError:
        if not is_saved:
            raise
        return words.encode([column.written(row) for row in range(column.size)])


def _codes(column: Cells, keys: Index, part: int, is_saved: bool) -> tuple[Ints, Ints]:
    """The code of each label, and the rows whose label the model lacks."""
    allowed = AllowedLabels(keys, part)
    try:
        codes, strangers = allowed.match(column)
    except ModelError:
        if not is_saved or column.present is not None:
            raise
        codes, strangers = allowed.match(exact_cells([column.written(r) for r in range(column.size)], column))
    if not len(strangers):
        return codes, strangers
    # A label is saved with an apostrophe if it could run as a formula, and is read without its outer spaces.
    members = np.unique([codes for factor in keys.factors for codes in factor.columns][part])
    spellings = dict(
        zip(map(tidy_text, map(text_of, keys.words.decode(members).tolist())), members, strict=True)
    )
    examples, groups = Lookup([codes[strangers]]).groups()
    texts = [column.written(row) for row in strangers[examples].tolist()]
    found = [spellings.get(text, spellings.get(tidy_text(text.removeprefix("'")))) for text in texts]
    is_found = np.array([code is not None for code in found])[groups]
    codes = codes.copy()
    codes[strangers[is_found]] = np.array([code or 0 for code in found])[groups][is_found]
    return codes, strangers[~is_found]


def _numbers(cells: Cells) -> Floats:
    numbers = np.asarray(cells.numbers(), np.float64)
    if len(rows := np.flatnonzero(np.isnan(numbers))):
        numbers = numbers.copy()
        numbers[rows] = [_CHOICES.get(cells.written(row).lower(), np.nan) for row in rows.tolist()]
    return numbers


def _require_finite(cells: Cells, values: Floats, used: Bools) -> None:
    if (is_bad := used & ~np.isfinite(values)).any():
        row = int(np.argmax(is_bad))
        if np.isnan(values[row]):
            raise cells.not_a_number(row)
        raise cells.locate(row).error(f"a variable cannot be {cells.written(row)}")
