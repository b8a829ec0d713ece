import datetime
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.values import Values
from lpdsl.data.columns import filled_cells
from lpdsl.data.params import load_param

PLANTS = Index.of(["a", "b"])
MARKETS = Index.of(["x", "y", "z"])
ROUTES = PLANTS.cross(MARKETS)
LANES = Index.of([("a", "x"), ("b", "y"), ("a", "y")])
MATRIX = np.array([[1, 2, 3], [4, 5, 6.5]])
BY_KEY = dict(zip(ROUTES, MATRIX.ravel().tolist(), strict=True))


def values(source, index):
    column = load_param("p", source, index, index.words)
    return np.where(filled_cells(column), column.numbers(), None).tolist()


@pytest.mark.parametrize(
    "text",
    [
        ",x,y,z\na,1,2,3\nb,4,5,6.5\n",
        "plant,Z,X,Y\nB,6.5,4,5\nA,3,1,2\n",
        "Miles;;;\n;;;\n;x;y;z;\na;1;2;3;\n\nb;4;5;6,5;\n",
        "Miles\n,x,y,z\na,1,2,3\nb,4,5,6.5\n",
    ],
)
def test_a_matrix_is_matched_by_label(save, text):
    assert values(save(text), ROUTES) == [1, 2, 3, 4, 5, 6.5]


@pytest.mark.parametrize(
    ("text", "index", "wanted"),
    [
        (",z,x\nb,1,\n", ROUTES, [None] * 5 + [1]),
        (",x\na,1\nb,2\n", ROUTES, [1, None, None, 2, None, None]),
        (",x,y,z\na,,,3\nb,,,\n", ROUTES, [None, None, 3, None, None, None]),
        ("plant,size\nb,2\na,1\n", PLANTS, [1, 2]),
        ("Sizes\n\nplant,2027\nb,2\na,1\n", PLANTS, [1, 2]),
        ("plant,note,P\nb,x,2\na,y,1\n", PLANTS, [1, 2]),
        ("key,value\n7,1\n1.0,2\n", Index.of(["1.0", "7"]), [2, 1]),
        (",x,y,z\na,1,3,0\nb,-,2,\n", LANES, [1, 2, 3]),
        ("from,to,cost\na,y,3\na,x,1\n", LANES, [1, None, 3]),
        (",,2,1\na,y,6,5\nb,y,4,3\n", LANES.cross(Index.range(1, 2)), [None, None, 3, 4, 5, 6]),
        (
            ",04/03/2027,15/03/2027\na,1,2\n",
            Index.of(["a"]).cross(Index.of(["2027-03-15", "2027-03-04"])),
            [2, 1],
        ),
        (",1,2,3\n\na,2,,\nb,,,1\n", PLANTS.cross(Index.range(1, 3)), [2, None, None, None, None, 1]),
        ("0.09\n", Index.scalar(), [0.09]),
        ("rate\n0,09\n", Index.scalar(), [0.09]),
    ],
)
def test_other_layouts(save, text, index, wanted):
    assert values(save(text), index) == wanted


def test_dashes_outside_a_sparse_index_leave_it_numeric(save):
    assert load_param("p", save(",x,y\na,1,3\nb,-,2\n"), LANES, LANES.words).kind == "number"


@pytest.mark.parametrize(
    ("text", "index", "message"),
    [
        (
            ",x,yy\na,1,2\n",
            ROUTES,
            '"yy" is not in the index of `p`\n.*row 1, column "yy"\n.*did you mean "y"',
        ),
        (",x,y\na,1,2\nc,,\n", ROUTES, '"c" is not in the index of `p`\n.*row 3, column A'),
        (",a,b\nx,1,2\n", ROUTES, "transposed"),
        (",x,X\na,1,2\n", ROUTES, 'the key "x" appears twice, in column "x" and column "X"'),
        (",x\na,1\nA,2\n", ROUTES, "in row 2 and row 3"),
        (",x,\na,1,2\nb,3,4\n", ROUTES, "column C"),
        ("from,to,miles,km\na,x,1,2\n", ROUTES, 'head the column of values "p"'),
        ("a,1\nb,2\n", PLANTS, "holds data, not headings"),
        ("a,red\nb,blue\n", PLANTS, "holds data, not headings"),
        ("k,u,v\na,1,2\n", PLANTS, "two columns, key and value"),
        (",x,y\nb,9,2\n", LANES, 'the key "b", "x" is not in the index of `p`\n.*row 2, column "x"'),
        (",x,q\na,9,2\n", LANES, '"q" is not in the index'),
        ("k,v\n7,1\n", Index.of(["007"]), "leading zeros"),
        ("k,v\nAb,1\n", Index.of(["ab", "AB"]), 'differs only in case from "ab" and "AB"'),
        ("k,v\na,1\n", Index.scalar(), "`p` is one value"),
        ("rate\n1\n2\n", Index.scalar(), "`p` is one value"),
    ],
)
def test_faults_in_files(save, text, index, message):
    with pytest.raises(ModelError, match=message):
        values(save(text), index)


def test_a_cell_keeps_its_place(save):
    column = load_param("p", save(",y,x\nb,1,oops\n"), ROUTES, ROUTES.words)
    assert (column.place(3), column.written(3), column.place(0)) == (
        'data.csv, row 2, column "x"',
        "oops",
        "data.csv",
    )


FRAME = pd.DataFrame(MATRIX, index=["a", "b"], columns=["x", "y", "z"])


@pytest.mark.parametrize(
    "data",
    [
        MATRIX,
        np.asfortranarray(MATRIX),
        MATRIX.astype(np.float32),
        MATRIX.ravel(),
        MATRIX.tolist(),
        list(MATRIX),
        [[Fraction(value) for value in row] for row in MATRIX.tolist()],
        dict(reversed(BY_KEY.items())),
        FRAME.T.to_dict(),
        FRAME.iloc[::-1, ::-1],
        FRAME.rename_axis("plant"),
        FRAME.reset_index(),
        FRAME.stack().iloc[::-1],
        pl.DataFrame(FRAME.reset_index().to_dict("list")),
        pl.Series(MATRIX.ravel()),
        Values("v", Index.of(["b", "a"]).cross(MARKETS), MATRIX[::-1].ravel()),
    ],
)
def test_python_data(data):
    assert values(data, ROUTES) == [1, 2, 3, 4, 5, 6.5]


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        (3, [3, 3]),
        (np.array(3), [3, 3]),
        (range(2), [0, 1]),
        ([1, None], [1, None]),
        (np.array([np.nan, 2]), [None, 2]),
        (np.ma.array([1, 2], mask=[True, False]), [None, 2]),
        ({"B": 2}, [None, 2]),
        ({}, [None, None]),
        (pd.Series([2, None], index=["b", "a"], dtype="Int64"), [None, 2]),
        (pd.DataFrame({"v": [2, 1]}, index=["b", "a"]), [1, 2]),
        (pl.Series([1, None]), [1, None]),
        ([{"plant": "b", "size": 2}], [None, 2]),
    ],
)
def test_python_data_for_one_index(data, wanted):
    assert values(data, PLANTS) == wanted


@pytest.mark.parametrize(
    ("data", "index", "message"),
    [
        (MATRIX.T, ROUTES, "shape 3 × 2, but its index has the shape 2 × 3\n.*transpose"),
        ([1, 2, 3], PLANTS, "3 values, but its index has 2 keys"),
        ([[1, 2, 3], [4]], ROUTES, "do not form an array"),
        ([1, [2]], PLANTS, "mixes single values and lists"),
        ({"a": 1}, ROUTES, "keys of 2 labels"),
        ({"a": [1, 2, 3]}, ROUTES, "one value or a dict"),
        ({("a", "x"): 1, "b": 2}, ROUTES, "different lengths"),
        ({("b", "x"): 1}, LANES, 'the key "b", "x" is not in'),
        ({"c": 1}, PLANTS, "the entry 'c'"),
        (pd.Series([1, 2]), Index.range(1, 2), "to_numpy"),
        ({1, 2}, PLANTS, "is a param"),
        (None, PLANTS, "is a param"),
    ],
)
def test_faults_in_python_data(data, index, message):
    with pytest.raises(ModelError, match=message):
        values(data, index)


def test_labels_and_truths_as_values():
    day = datetime.date(2027, 3, 4)
    column = load_param("p", {"a": np.datetime64(day), "b": "x"}, PLANTS, PLANTS.words)
    assert PLANTS.words.decode(column.labels(PLANTS.words)).tolist() == [day, "x"]
    assert load_param("p", np.array([True, False]), PLANTS, PLANTS.words).kind == "truth"


def test_json_holds_what_python_would(save):
    assert values(save('{"b": {"y": 2}}', "p.json"), LANES) == [None, 2, None]
    assert values(save('{"2": 5, "1": 4}', "p.json"), Index.range(1, 2)) == [4, 5]
