import datetime
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.data.files import FileSource
from lpdsl.data.params import load_param
from lpdsl.data.tables import load_table, read_table


@pytest.fixture
def book(save):
    def write(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "dd/mm/yyyy"}) as workbook:
            clock = workbook.add_format({"num_format": "hh:mm"})
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for row, cells in enumerate(rows, corner[0]):
                    for column, cell in enumerate(cells, corner[1]):
                        if isinstance(cell, tuple):
                            sheet.write_formula(row, column, cell[0], None, cell[1])
                        else:
                            sheet.write(row, column, cell, clock if isinstance(cell, datetime.time) else None)
        return Path("book.xlsx")

    return write


def test_cells_keep_their_meaning(book):
    day = datetime.date(2027, 3, 4)
    keys = [7.0, "007", "NA", day, True, datetime.time(8, 30)]
    numbers = [1 / 3, 1e-12, 1.234, "2,5", ("=1+1", 2), "1,234"]
    rows = [
        ["Title"],
        [],
        ["Key", "Mixed", "Plain"],
        *([k, n, 0.1234567890123] for k, n in zip(keys, numbers, strict=True)),
    ]
    table = read_table(book((1, 2), Data=rows), ["key"])
    assert repr(table.keys()) == repr([7, "007", "NA", day, True, datetime.timedelta(hours=8.5)])
    assert table.numbers("mixed").tolist() == [1 / 3, 1e-12, 1.234, 2.5, 2, 1.234]
    assert table.numbers("plain").tolist() == [0.1234567890123] * 6
    assert table.column("plain").place(0) == 'book.xlsx, sheet "Data", row 5, column "Plain"'


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (("=NA()", "#N/A"), "spreadsheet error #N/A"),
        (("=1+1", ""), "saved without its result"),
        (("=1+1", 0), "saved without its result"),
        ("1,234", "could be 1234 or 1.234"),
        (True, '"true" is not a number'),
    ],
)
def test_a_faulty_cell_is_not_an_empty_one(book, cell, message):
    table = read_table(book(Data=[["k", "w", "v"], ["a", 1.5, 2.5], ["b", 2, cell]]), ["k"])
    assert table.column("v").present is None
    assert table.numbers("w").tolist() == [1.5, 2]
    with pytest.raises(ModelError, match=f'{message}\n.*row 3, column "v"'):
        table.numbers("v")


def test_an_error_that_no_formula_made(save):
    openpyxl = pytest.importorskip("openpyxl")
    workbook = openpyxl.Workbook()
    for row in [["k", "v", "w"], ["a", "#N/A", "=1+1"]]:
        workbook.active.append(row)
    workbook.save("book.xlsx")
    for heading, message in [("v", "#N/A"), ("w", "without its result")]:
        with pytest.raises(ModelError, match=message):
            read_table("book.xlsx", ["k"]).numbers(heading)


def test_choosing_a_sheet(book):
    path = book(
        Notes=[["Read me"], ["Some words"]],
        Plants=[["plant", "size"], ["a", 1]],
        Closed=[["plant", "size"], ["z", 0]],
        Markets=[["market", "size"], ["m", 2]],
        Blank=[],
    )
    assert read_table(FileSource(path, "closed"), ["plant"]).keys() == ["z"]
    assert read_table(path, ["market"]).keys() == ["m"]
    assert load_table("plants", path, [("plant", None)], Index.scalar().words).keys() == ["a"]
    with pytest.raises(ModelError, match=r'could be meant: "Plants", "Closed"\n'):
        read_table(path, ["plant"])
    with pytest.raises(ModelError, match='did you mean "Plants"'):
        read_table(FileSource(path, "Plnts"))
    with pytest.raises(ModelError, match='sheet "Blank" is empty'):
        read_table(FileSource(path, "Blank"))


def test_a_matrix_with_dates_across(book):
    days = [datetime.date(2027, 3, 4), datetime.date(2027, 3, 5)]
    index = Index.of([1, 2]).cross(Index.of(days))
    path = book(Data=[["Demand"], [None, *days[::-1]], [2, 4, 3], [1, 2, 1.5]])
    assert load_param("d", path, index, index.words).numbers().tolist() == [1.5, 2, 3, 4]


def test_a_stray_cell_in_the_far_corner_is_refused_at_once(save):
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "k")
        sheet.write("CZ1000000", "x")
    with pytest.raises(ModelError, match="reaches to CZ1000000"):
        read_table("book.xlsx")


@pytest.mark.parametrize(("old", "new"), [(b"<sheetData>", b"<sheetDatx>"), (b'"UTF-8"', b'"UxF-8"')])
def test_a_damaged_workbook_prints_only_its_error(book, old, new):
    book(only=[["k", "v"], ["a", 1]])
    with zipfile.ZipFile("book.xlsx") as sound, zipfile.ZipFile("bad.xlsx", "w") as bad:
        for name in sound.namelist():
            bad.writestr(name, sound.read(name).replace(old, new))
    # In this process, pytest would catch what is logged.
    code = "import lpdsl\ntry: lpdsl.read_table('bad.xlsx')\nexcept lpdsl.ModelError as e: print(e.message)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout.startswith("bad.xlsx"), done.stderr) == (True, "")
