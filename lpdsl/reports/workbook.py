"""The .xlsx format (ECMA-376), as far as tables of plain cells need it.

The libraries for it take a Python call for each cell, which is nearly all their time. Here rows are made a
column at a time, and wait in a scratch file for each sheet, so that several sheets can grow at once.
"""

from __future__ import annotations

import datetime
import html
import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lpdsl.core.errors import ModelError
from lpdsl.data.grid import column_letters
from lpdsl.reports.spelling import Spelling, rows_text

_LONGEST_TEXT = 32_767
#: Excel keeps 15 digits, so an integer from this size on is written as text.
_INEXACT = 10**15
#: Excel counts days from the first of these, and miscounts those before the second.
_DAY_ZERO, _FIRST_DATE = datetime.date(1899, 12, 30), datetime.date(1900, 3, 1)
#: What XML cannot hold, and the start of text that looks like the escape for that.
_ESCAPED = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")

_XML = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONS = f"{_SCHEMAS}/officeDocument/2006/relationships"
#: The styles of cells, by their places in `cellXfs`. In a text cell, `007` stays so even after an edit.
_HEADING, _DATE, _TEXT = 1, 2, 3
_STYLES = f"""<styleSheet {_MAIN}>
<numFmts count="1"><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill>
<fill><patternFill patternType="gray125"/></fill></fills>
<borders count="2"><border><left/><right/><top/><bottom/><diagonal/></border>
<border><left/><right/><top/><bottom style="thin"><color auto="1"/></bottom><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="4"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="1" fillId="0" borderId="1" xfId="0" applyFont="1" applyBorder="1"/>
<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="49" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>"""
_FROZEN_HEADINGS = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


def _cell(value: Any) -> str:
    """What follows the address in a cell's element."""
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v></c>'
    if isinstance(value, float) and math.isfinite(value):
        return f"><v>{float(value)!r}</v></c>"
    if isinstance(value, int) and abs(value) < _INEXACT:
        return f"><v>{value}</v></c>"
    if type(value) is datetime.date and value >= _FIRST_DATE:
        return f' s="{_DATE}"><v>{(value - _DAY_ZERO).days}</v></c>'
    return "/>" if value is None or value != value else _text_cell(str(value), _TEXT)


def _text_cell(text: str, style: int) -> str:
    if len(text) > _LONGEST_TEXT:
        message = f'the label "{text[:30]}..." is longer than a cell of a workbook can be'
        raise ModelError(message, None, "write CSV or JSON")
    space = "" if text == text.strip() else ' xml:space="preserve"'
    return f' s="{style}" t="inlineStr"><is><t{space}>{_escaped(text)}</t></is></c>'


def _escaped(text: str) -> str:
    return html.escape(_ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text))


CELLS = Spelling(_cell, "><v>", "</v></c>", _INEXACT)


class Sheet:
    def __init__(self, name: str, headings: Sequence[str], scratch: Path) -> None:
        self.name, self.headings, self._scratch = name, headings, scratch
        self._letters = list(map(column_letters, range(len(headings))))
        self._widths = [10] * len(headings)
        #: Rows below the headings.
        self.height = -1
        self.extend([[_text_cell(str(heading), _HEADING)] for heading in headings])

    def extend(self, columns: Sequence[list[str]]) -> None:
        """Adds rows, given as columns that `CELLS` has spelt."""
        if not columns or not columns[0]:
            return
        if self.height <= 0:
            self._widths = list(map(max, self._widths, map(_longest_text, columns)))
        numbers = Spelling(str).cells(np.arange(len(columns[0])) + self.height + 2)
        around, slots = ['<row r="'], [numbers]
        for letters, cells in zip(self._letters, columns, strict=True):
            around += ['">' * (letters == "A") + f'<c r="{letters}', '"']
            slots += [numbers, cells]
        with self._scratch.open("ab") as file:
            file.write(rows_text([*around, "</row>"], slots).encode())
        self.height += len(numbers)

    def pack(self, archive: zipfile.ZipFile, member: str) -> None:
        widths = "".join(
            f'<col min="{number}" max="{number}" width="{min(60, width + 2)}" customWidth="1"/>'
            for number, width in enumerate(self._widths, 1)
        )
        start = f'{_XML}<worksheet {_MAIN}><dimension ref="A1:{self._letters[-1]}{self.height + 1}"/>'
        vast = self._scratch.stat().st_size > zipfile.ZIP64_LIMIT * 0.9
        with archive.open(member, "w", force_zip64=vast) as packed, self._scratch.open("rb") as rows:
            packed.write(f"{start}{_FROZEN_HEADINGS}<cols>{widths}</cols><sheetData>".encode())
            shutil.copyfileobj(rows, packed)
            packed.write(b"</sheetData></worksheet>")


def _longest_text(cells: list[str]) -> int:
    return max(map(len, re.findall(">([^<]*)</t>", "".join(cells[:100]))), default=0)


class Workbook:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._sheets: list[Sheet] = []

    def add(self, name: str, headings: Sequence[str]) -> Sheet:
        self._sheets.append(Sheet(name, headings, self._scratch / str(len(self._sheets))))
        return self._sheets[-1]

    def pack(self, archive: zipfile.ZipFile) -> None:
        sheets = {f"worksheets/sheet{number}.xml": sheet for number, sheet in enumerate(self._sheets, 1)}
        parts = dict.fromkeys(sheets, "worksheet") | {"styles.xml": "styles"}
        types = "".join(
            f'<Override PartName="/xl/{part}" '
            f'ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.{kind}+xml"/>'
            for part, kind in (parts | {"workbook.xml": "sheet.main"}).items()
        )
        listed = "".join(
            f'<sheet name="{_escaped(sheet.name)}" sheetId="{number}" r:id="rId{number}"/>'
            for number, sheet in enumerate(self._sheets, 1)
        )
        for member, text in {
            "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            '<Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>',
            "_rels/.rels": _relations({"xl/workbook.xml": "officeDocument"}),
            "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}">'
            f"<bookViews><workbookView/></bookViews><sheets>{listed}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": _relations(parts),
            "xl/styles.xml": _STYLES,
        }.items():
            archive.writestr(member, _XML + text)
        for part, sheet in sheets.items():
            sheet.pack(archive, f"xl/{part}")


def _relations(kinds: dict[str, str]) -> str:
    listed = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONS}/{kind}" Target="{part}"/>'
        for number, (part, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'


@contextmanager
def opened(path: Path) -> Iterator[Workbook]:
    """A workbook that is saved at `path` if all goes well."""
    with tempfile.TemporaryDirectory() as scratch:
        yield (book := Workbook(Path(scratch)))
        # Packing is most of the time, even at the quickest level.
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            book.pack(archive)
