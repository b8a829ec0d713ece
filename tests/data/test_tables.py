"""Tables and sets, written in place or given from Python."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from lpdsl.compiler import compile_text
from lpdsl.core.errors import ModelError
from lpdsl.core.index import Index
from lpdsl.core.labels import Words
from lpdsl.data.tables import load_set, load_table, read_table

COLUMNS = {"Item": ["a", "b"], "Unit Cost": [1.5, 2]}
FRAME = pd.DataFrame(COLUMNS)


@pytest.mark.parametrize(("heading", "typed"), [("Profits", "profits"), ("Profit ($)", '"Profit ($)"')])
def test_a_suggested_column_can_be_typed(heading, typed):
    text = f"table t[k] =\n | k | {heading} |\n | a | 4 |\nvar x >= t.COLUMN['a']".replace("'", '"')
    with pytest.raises(ModelError) as caught:
        compile_text(text.replace("COLUMN", "profit"))
    assert f"did you mean `{typed}`?" in caught.value.notes
    compile_text(text.replace("COLUMN", typed))


def test_an_inline_table(inline):
    text = """table t =
        | Item   | Unit Cost |  # a | b
        |:-------|----------:|
        | a\\|b  | 1.234     |  # a | b

        # between | rows
        | #2     | 2,5
        | "c d"  |           |
    """
    table = read_table(inline(text), ["item"])
    assert table.keys() == ["a|b", "#2", "c d"]
    assert table.column("unit_cost").numbers()[:2].tolist() == [1.234, 2.5]
    assert table.column("unit_cost").present.tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("text", "message", "marked", "line"),
    [
        ("| k | v |\n| a | 1 |\n| a | 2 |", "in line 2 and line 3", "a", 3),
        ("| k | v |\n  | a | one |", "not a number", "one", 2),
        ("| k | v |\n| a | 1,234 |", "could be", "1,234", 2),
        ("| k | v |\n| a |", "this row has 1 cell", "| a |", 2),
        ("| k | v |\n| a | 1 | 2 |", "this row has 3 cells", "| a | 1 | 2 |", 2),
        ("| v | kk |\n| a | 1 |", "no column `k`", "kk", 1),
        ("| v | k? |\n| a | 1 |", 'did you mean `"k\\?"`', "k?", 1),
    ],
)
def test_inline_faults_point_at_the_cell(inline, text, message, marked, line):
    with pytest.raises(ModelError, match=message) as caught:
        read_table(inline(text), ["k"]).numbers("v")
    assert (caught.value.span.text, caught.value.line) == (marked, line)


@pytest.mark.parametrize(
    "data",
    [
        COLUMNS,
        {name: np.array(column) for name, column in COLUMNS.items()},
        FRAME.to_dict("records"),
        {"a": {"unit_cost": 1.5}, "b": {"unit_cost": 2}},
        FRAME.to_records(index=False),
        FRAME,
        FRAME.astype({"Item": "category"}),
        FRAME.set_index("Item"),
        FRAME.set_index("Item", drop=False),
        FRAME.set_index("Item").rename_axis(None),
        FRAME.set_index("Item")["Unit Cost"],
        FRAME.set_axis([5, 9]),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS).cast({"Item": pl.Categorical}),
        read_table(COLUMNS),
    ],
)
def test_python_tables(data):
    assert dict(read_table(data, ["item"])["unit_cost"]) == {"a": 1.5, "b": 2}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"k": [1, 2], "v": [1]}, "differ in length"),
        ({"k": [1, 2], "v": 1}, "must be a list"),
        ({"k": np.array([1, 2, 1])}, "the key 1 appears twice, in row 1 and row 3"),
        ({"k": [1.0, np.nan]}, "a key is empty"),
        (np.eye(2), "is an array, so it has no column"),
        ([(1, 2)], "no named columns"),
        (FRAME, "no column `k`"),
        (FRAME.set_axis([5, 9]), "no column `k`"),
    ],
)
def test_faults_in_python_tables(data, message):
    with pytest.raises(ModelError, match=message):
        read_table(data, ["k"])


def test_a_key_takes_the_case_of_its_set():
    sites = Index.of(["Malmö", "Lyon"])
    table = load_table("lanes", {"origin": ["LYON", "malmö"]}, [("origin", sites)], Words())
    assert table.keys() == table.labels("origin").tolist() == ["Lyon", "Malmö"]
    with pytest.raises(ModelError, match=r'"Lyons" is not in the set.*\n.*row 2.*\n.*did you mean "Lyon"'):
        load_table("lanes", {"origin": ["lyon", "Lyons"]}, [("origin", sites)], Words())


DAY = datetime.date(2027, 3, 4)


@pytest.mark.parametrize(
    ("data", "members"),
    [
        (["b", " a ", "7", "007", 8.0], ["b", "a", 7, "007", 8]),
        ([1, True], [1, True]),
        ({"b", "c", "a"}, ["a", "b", "c"]),
        ({"b": 1, "a": 2}, ["b", "a"]),
        (range(2), [0, 1]),
        (np.array([2, 1], np.uint8), [2, 1]),
        (np.array([0.5, 1]), ["0.5", 1]),
        ([2**62, 1], [str(2**62), 1]),
        ([2**63 + 1, 1], [str(2**63 + 1), 1]),
        (np.array([[1, 2], [3, 4]]), [(1, 2), (3, 4)]),
        ([((1, "a"), 2), [3, "b", 4]], [(1, "a", 2), (3, "b", 4)]),
        ([datetime.datetime(2027, 3, 4)], [DAY]),
        (np.array(["2027-03-04"], "datetime64[ns]"), [DAY]),
        (pd.date_range("2027-03-04", periods=1, tz="Asia/Tokyo"), [DAY]),
        (
            pd.date_range("2027-03-04", periods=2, freq="h"),
            [datetime.datetime(2027, 3, 4, h) for h in (0, 1)],
        ),
        (pd.MultiIndex.from_tuples([(1, "a")]), [(1, "a")]),
        (pd.Series(["b", "a"]), ["b", "a"]),
        (pl.Series([DAY]), [DAY]),
        (pl.DataFrame({"i": [1], "j": ["a"]}), [(1, "a")]),
        (Index.of(["7"]), ["7"]),
        ([], []),
    ],
)
def test_sets(data, members):
    assert repr(list(load_set("S", data, Words()))) == repr(members)


def test_sets_from_files(save):
    assert list(load_set("S", save("from,to\na,b\nb,c\n"), Words())) == [("a", "b"), ("b", "c")]
    assert list(load_set("S", save('["a", 2]', "s.json"), Words())) == ["a", 2]
    with pytest.raises(ModelError, match="in row 2 and row 4"):
        load_set("S", save("site\na\nb\na\n"), Words())


def test_writing_into_an_array_afterwards_changes_nothing():
    keys, limits = np.array([1, 2]), np.array([1.5, 2.5])
    model = "table t[k]\nvar x[k in t] >= 0, <= t.limit[k]\nmaximize z: sum(x[k] for k in t)"
    problem = compile_text(model, {"t": {"k": keys, "limit": limits}})
    table = read_table({"k": keys, "limit": limits}, ["k"])
    keys += 5
    limits += 5
    assert list(problem.to_highs().getLp().col_upper_) == [1.5, 2.5]
    assert dict(table["limit"]) == {1: 1.5, 2: 2.5}


def test_only_files_pay_for_heavy_imports(save):
    save('table t[k] =\n| k | v |\n| a | 1 |\nparam p[t]\ntable u[k]\ncheck c: t.v["a"] == p["a"]', "m.lpm")
    code = (
        "import sys, numpy; import lpdsl;"
        "lpdsl.compile('m.lpm', {'p': {'a': 1}, 'u': {'k': numpy.arange(2)}});"
        "print(sorted({'polars', 'pandas', 'bs4', 'numpy.ma'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    "text",
    [
        "Seattle\nSan Diego\n",
        "P1\nP2\n",
        "Plant A\nPlant B\n",
        "red\nblue\n",
        "USA\nFrance\n",
        "Seattle\nSD\nLA\n",
        "Bern,Rome\nOslo,Riga\n",
        "Oslo\n",
        "depot\nC1\nC2\n",
        "depot\n1\n2\n",
        "food\nwater\n",
        "id\nage\n",
        "Foundry\nMill\n",
        "source,target\na,b\n",
    ],
)
def test_a_set_without_a_header_does_not_lose_its_first_member(save, text):
    with pytest.raises(ModelError, match="could be the heading of `plants` or its first member"):
        load_set("plants", save(text, "foundries.csv"), Words())


def test_a_set_in_the_model_needs_a_heading_too():
    with pytest.raises(ModelError, match="could be the heading of `S` or its first member"):
        compile_text("set S =\n| a |\n| b |\nvar x[S]")
    assert list(compile_text("set S =\n| a |\n|---|\n| b |\nvar x[S]").variable("x").keys) == ["b"]


def test_any_other_heading_is_named_in_a_table(save):
    path = save("Home Town\nBern\nRome\n")
    with pytest.raises(ModelError, match=r"`table plants\[home_town\]`"):
        load_set("plants", path, Words())
    problem = compile_text("table plants[home_town]  var x[plants]", {"plants": path})
    assert list(problem.variable("x").keys) == ["Bern", "Rome"]


@pytest.mark.parametrize("heading", ["plants", "Plant", "Plant Name", "plant_id", "PLANT CODES"])
def test_a_heading_that_shows_itself(save, heading):
    path = save(f"{heading}\nSeattle\nSan Diego\n")
    assert list(load_set("plants", path, Words())) == ["Seattle", "San Diego"]
