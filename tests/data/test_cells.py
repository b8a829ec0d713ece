"""What a cell means."""

import datetime
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lpdsl.core.errors import ModelError
from lpdsl.core.labels import Words
from lpdsl.data.columns import Place, filled_cells, text_cells
from lpdsl.data.numerals import Notation
from lpdsl.data.series import TextCells
from lpdsl.data.tables import read_table

MARCH_4, MARCH_15 = datetime.date(2027, 3, 4), datetime.date(2027, 3, 15)


@pytest.fixture
def table(save):
    def read(cells, separator=",", other="x"):
        rows = [f'r{n}{separator}"{cell}"{separator}"{other}"' for n, cell in enumerate(cells)]
        return read_table(save("\n".join([separator.join("kvw"), *rows])), ["k"])

    return read


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("7", 7),
        ("007", 7),
        ("1E3", 1000),
        (" +2.5 ", 2.5),
        ("2,5", 2.5),
        ("0,125", 0.125),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("1\u202f234,5", 1234.5),
        ("1\xa0234", 1234),
        ("1'234.5", 1234.5),
        ("12,34,567", 1234567),
        ("1_000", 1000),
        ("0.7%", 0.007),
        ("12,5 %", 0.125),
        ("−65", -65),
        ("(65)", -65),
        ("65-", -65),
        ("-$1,200.50", -1200.5),
        ("($3)", -3),
        ("3,50 €", 3.5),
        ("２．５", 2.5),
        ("inf", math.inf),
        ("9007199254740993", 9007199254740993),
    ],
)
def test_numbers(table, text, number):
    assert table([text]).numbers("v").tolist() == [number]


@pytest.mark.parametrize(
    "text",
    ["NA", "nan", "2 kg", "1,23,4", "10²", "1 2", "--3", "(-3)", "-", "true", "1.2.3", "3$4", "%", "$"],
)
def test_text_is_no_number(table, text):
    with pytest.raises(ModelError, match="is not a number") as caught:
        table(["1", text]).numbers("v")
    assert caught.value.notes[0] == 'data.csv, row 3, column "v"'


@pytest.mark.parametrize(
    ("cells", "separator", "other", "first"),
    [
        (["1,234", "2.5"], ",", "x", 1234),
        (["1,234", "1,234,567"], ",", "x", 1234),
        (["1,234", "2,5"], ",", "x", 1.234),
        (["1,234"], ",", "2.5", 1234),
        (["1,234"], ";", "2,5", 1.234),
        (["1.234"], ",", "x", 1.234),
        (["1.234"], "\t", "x", 1.234),
        (["1.234"], ";", "2.5", 1.234),
        (["1.234"], ";", "2,5", 1234),
        (["1.234", "2,5"], ";", "x", 1234),
        (["1,234"], ",", "x", None),
        (["1,234"], ";", "x", None),
        (["1.234"], ";", "x", None),
        (["1,234"], ";", "2.5", None),
        (["1.234"], ",", "2,5", None),
        (["1,234", "2,5", "2.5"], ";", "x", None),
    ],
)
@pytest.mark.parametrize("padding", [0, 300])
def test_a_mark_that_could_go_either_way(table, cells, separator, other, first, padding):
    read = table([*cells, *["5"] * padding], separator, other)
    if first is None:
        with pytest.raises(ModelError, match=r'could be 1234 or 1\.234\n.*row 2, column "v"'):
            read.numbers("v")
    else:
        assert read.numbers("v")[0] == first


def test_currencies_do_not_mix(table):
    with pytest.raises(ModelError, match="another currency"):
        table(["$1", "2 €"]).numbers("v")


def test_labels_stay_as_written(table):
    cells = ["7", "007", "1E3", "NA", "8.0", "1.10", "TRUE", " a b ", "Gene\u0300ve", "-3", "+3", "1" * 20]
    wanted = [7, "007", "1E3", "NA", 8, "1.10", True, "a b", "Genève", -3, "+3", "1" * 20]
    assert list(map(repr, table(cells).labels("v"))) == list(map(repr, wanted))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2.5", ""], "number"),
        (["1", "007"], "label"),
        (["1E3"], "label"),
        (["1E3", "1.5"], "number"),
        (["True", "FALSE"], "truth"),
    ],
)
def test_kinds(table, cells, kind):
    assert table(cells).column("v").kind == kind


@pytest.mark.parametrize(
    "cells",
    [
        ["2027-03-04", "2027-03-15"],
        ["2027-03-04 00:00:00", "2027-03-15T00:00"],
        ["2027/3/4", "2027/03/15"],
        ["04/03/2027", "15/03/2027"],
        ["3/4/2027", "3/15/2027"],
        ["3/4/27", "3/15/27"],
        ["4.3.2027", "15.03.2027"],
        ["4 Mar 2027", "15-MAR-27"],
        ["March 4, 2027", "15th March 2027"],
    ],
)
def test_dates(table, cells):
    assert table(cells).labels("v").tolist() == [MARCH_4, MARCH_15]


def test_another_column_decides_the_order_of_day_and_month(table):
    assert table(["04/03/2027"], other="15/03/2027").labels("v").tolist() == [MARCH_4]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["03/04/2027"], "could be 2027-03-04 or 2027-04-03"),
        (["03/04/2027", "15/03/2027", "03/16/2027"], "could be"),
        (["31/02/2027", "15/03/2027"], "not a day of the calendar"),
        (["#N/A"], "spreadsheet error #N/A"),
    ],
)
def test_faulty_labels(table, cells, message):
    with pytest.raises(ModelError, match=f"{message}.*\n.*row 2"):
        table(cells).labels("v")


@pytest.mark.parametrize("cells", [["10-11-2020", "A-1", "B-2"], ["2027-03-04 01:00 early", "06:00-14:00"]])
def test_what_only_looks_like_a_date_stays_text(table, cells):
    assert table(cells).labels("v").tolist() == cells


def test_an_unused_column_is_never_a_fault(table):
    assert table(["#N/A", "1,234", "03/04/2027"]).keys() == ["r0", "r1", "r2"]


SPELLINGS = [
    "1",
    "-4",
    "0",
    "007",
    "+7",
    "-0",
    "2.5",
    "2,5",
    "1.234",
    "1,234",
    "1,234.5",
    "1.234,5",
    "1E3",
    "5%",
]
SPELLINGS += ["1 234,5", "1,234 567.5", "-1.234.567,0"]
SPELLINGS += [" 3 ", " ", "", None, "nan", "inf", "x", "true", "7.0", "9007199254740993", "1" * 19, "1e-3"]


def meaning(cells):
    filled = filled_cells(cells)
    try:
        numbers = cells.numbers()
        read = numbers.dtype, repr((numbers[filled] + 0).tolist())
    except ModelError as error:
        read = str(error)
    words = Words()
    return filled.tolist(), cells.kind, read, repr(words.decode(cells.labels(words)[filled]).tolist())


@settings(max_examples=200)
@given(
    st.sampled_from(SPELLINGS),
    st.lists(st.sampled_from(SPELLINGS), max_size=3),
    st.booleans(),
    st.sampled_from(["", ".", ","]),
)
def test_reading_in_bulk_agrees_with_reading_each_cell(usual, others, others_first, mark):
    texts = [*others, *[usual] * 201] if others_first else [*[usual] * 201, *others]
    notation = Notation(usual_mark=mark)

    def locate(row):
        return Place("data", str(row))

    in_bulk = TextCells(pl.Series(texts, dtype=pl.String), locate, notation)
    assert meaning(in_bulk) == meaning(text_cells(texts, locate, notation))


def test_whole_floats_are_integers():
    assert read_table({"v": np.array([7.0, 8.0])}).numbers("v").dtype == np.int64
