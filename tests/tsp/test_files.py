import csv
import itertools
import math

import numpy as np
import pytest
from click.testing import CliRunner
from tsp.tours import distances, every_tour, totals

import lpdsl
from lpdsl_plugins.tsp.commands import group
from lpdsl_plugins.tsp.tsplib import read_tour, read_tsplib

SQUARE = """NAME : five
TYPE : TSP
DIMENSION : 5
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 30 40
3 30 0
4 0 40
5 15.5 -1e1
EOF
"""


@pytest.fixture
def write(tmp_path):
    def written(text, name="it.tsp"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / name

    return written


def explicit(kind, layout, size, numbers, extra=""):
    heading = f"TYPE: {kind}\nDIMENSION: {size}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
    return f"{heading}{extra}EDGE_WEIGHT_SECTION\n{numbers}\nEOF\n"


def solved(path, extra="", **options):
    return lpdsl.solve(text=f'use trip = tsp("{path.as_posix()}") {extra}', **options)


@pytest.mark.parametrize(
    ("metric", "first", "second", "length"),
    [
        ("EUC_2D", "0 0", "1.5 2", 3),
        ("EUC_2D", "0 0", "1 1", 1),
        ("CEIL_2D", "0 0", "1 1", 2),
        ("CEIL_2D", "0 0", "3 4", 5),
        ("ATT", "0 0", "10 10", 5),
        ("ATT", "0 0", "10 30", 10),
        ("MAN_2D", "0 0", "1.2 -1.3", 3),
        ("MAX_2D", "0 0", "1.2 -2.5", 3),
        ("EUC_3D", "0 0 0", "2 3 6", 7),
        ("MAN_3D", "0 0 0", "2 3 6", 11),
        ("MAX_3D", "0 0 0", "2 3 6", 6),
        # Half a degree either side of the equator, on a sphere of radius 6378.388, plus 1.
        ("GEO", "-0.30 7", "0.30 7", 112),
        ("GEO", "5 5", "5 5", 1),
    ],
)
def test_each_metric_rounds_as_the_format_says(write, metric, first, second, length):
    text = f"DIMENSION: 2\nEDGE_WEIGHT_TYPE: {metric}\nNODE_COORD_SECTION\n2 {second}\n1 {first}\n"
    assert read_tsplib(write(text)).matrix.tolist() == [[0, length], [length, 0]]


@pytest.mark.parametrize(
    ("half", "diagonal", "order"), list(itertools.product(["UPPER", "LOWER"], ["", "DIAG_"], ["ROW", "COL"]))
)
@pytest.mark.parametrize("wrap", [1, 4, 100])
def test_every_triangle_however_it_wraps(write, half, diagonal, order, wrap):
    matrix, cells = distances("symmetric", 6, 0), itertools.product(range(6), repeat=2)
    cells = [(i, j) if order == "ROW" else (j, i) for i, j in cells]
    words = [f"{matrix[i, j]:g}" for i, j in cells if (diagonal if i == j else (i < j) == (half == "UPPER"))]
    numbers = "\n".join(" ".join(words[at : at + wrap]) for at in range(0, len(words), wrap))
    path = write(explicit("TSP", f"{half}_{diagonal}{order}", 6, numbers))
    assert np.array_equal(read_tsplib(path).matrix, matrix)


@pytest.mark.parametrize(
    ("kind", "data"), [("TSP", "symmetric"), ("ATSP", "asymmetric"), ("ATSP", "symmetric")]
)
@pytest.mark.parametrize("method", [None, "held_karp", "local_search", "greedy", "highs"])
def test_fixed_edges(write, kind, data, method):
    matrix, tours = distances(data, 8, 3), every_tour(8)
    numbers = " ".join(f"{number:g}" for number in (matrix + 9999 * np.eye(8)).ravel())
    path = write(explicit(kind, "FULL_MATRIX", 8, numbers, "FIXED_EDGES_SECTION\n5 2\n2 7\n4 3\n-1\n"))
    following = np.take_along_axis(np.roll(tours, -1, axis=1), np.argsort(tours), axis=1)
    allowed = np.ones(len(tours), bool)
    for a, b in ((4, 1), (1, 6), (3, 2)):
        allowed &= (following[:, a] == b) | ((following[:, b] == a) & (kind == "TSP"))
    lengths, result = totals(matrix, tours), solved(path, method=method)
    assert result.objective in lengths[allowed]
    assert method == "greedy" or result.objective == lengths[allowed].min()
    if method is None:
        best = lengths[allowed & (following[:, 2] == 0)].min()
        for options in ({}, {"solver": "highs"}):
            assert solved(path, "subject to c: trip.leg[3, 1] == 1", **options).objective == best


@pytest.mark.parametrize(
    ("layout", "edges"),
    [("EDGE_LIST", "1 2\n2 3\n3 4\n4 5\n5 1\n1 3\n-1"), ("ADJ_LIST", "1 2 5 3 -1\n3 2 4 -1\n4 5 -1\n-1")],
)
def test_a_graph_with_only_some_edges(write, layout, edges):
    path = write(SQUARE.replace("EOF", f"EDGE_DATA_FORMAT: {layout}\nEDGE_DATA_SECTION\n{edges}\nEOF"))
    assert solved(path).objective == 50 + 40 + 50 + 52 + 18


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: "\ufeff" + text.lower(),
        lambda text: text.replace(" ", "\t").replace("\n", " \n\n  "),
        lambda text: text.replace("EOF\n", ""),
        lambda text: text.replace("SECTION", "SECTION :").replace(" : ", " "),
        lambda text: text.replace("TYPE : TSP", "COMMENT : é\nCOMMENT : 12\nTYPE : TSP (mine)").encode(
            "cp1252"
        ),
    ],
)
def test_a_file_as_people_save_it(write, change):
    assert solved(write(change(SQUARE))).objective == 40 + 30 + 40 + 18 + 18


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "5 15.5 -1e1\nEOF\n",
            "",
            "line 9: NODE_COORD_SECTION ends after 12 numbers, but DIMENSION 5 needs 15",
        ),
        ("-1e1\nEOF\n", "-1", "line 10: the file stops within this line"),
        ("EOF", "6 1 1", "line 11: NODE_COORD_SECTION has 18 numbers"),
        ("3 30 0", "3 30", "line 8: a city needs its number and 2 coordinates"),
        ("3 30 0", "2 30 0", "line 8: city 2 appears a second time"),
        ("1 0 0", "0 0 0", "line 6: there is no city 0"),
        ("15.5", "15,5", 'line 10: "15,5" is not a number'),
        ("15.5", "nan", 'line 10: "nan" is not a number'),
        ("3 30 0", "3 3_0 0", 'line 8: "3_0" is not a number'),
        ("15.5", "\uff11\uff15", 'line 10: ".." is not a number'),
        ("15.5", "Infinity", 'line 10: "Infinity" is not a number'),
        (": 5", ": \u0665", "line 3: DIMENSION must be a number"),
        ("EOF", "FIXED_EDGES_SECTION\n1 0_2\n-1", 'line 12: "0_2" is not a number'),
        ("15.5", "1e99", "line 10: .* is not below"),
        (": 5", ": five", "line 3: DIMENSION must be a number"),
        (": 5", ": 999999999", "line 10: NODE_COORD_SECTION ends after 15"),
        ("DIMENSION : 5\n", "", "line 9: the file ends with no DIMENSION"),
        ("DIMENSION", "DIMENSIONS", "(?s)line 3: .*did you mean DIMENSION"),
        ("NAME : five", "DIMENSION : 4", "line 3: DIMENSION is given again, after line 1"),
        ("EUC_2D", "XRAY1", 'line 4: EDGE_WEIGHT_TYPE cannot be "XRAY1"'),
        (": TSP", ": CVRP", 'line 2: TYPE cannot be "CVRP"'),
        ("NODE_COORD_SECTION\n", "", "line 5: .* stands where a TSPLIB keyword should"),
        ("EOF", "EOF\n6 1 1", "line 12: there is more after EOF"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2", "line 12: FIXED_EDGES_SECTION does not end with -1"),
        ("EOF", "FIXED_EDGES_SECTION\n1 6\n-1", "line 12: there is no city 6"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n2 3\n3 1\n-1", "line 14: no tour can have the fixed edge 3 1"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n1 3\n1 4\n-1", "line 14: no tour can have the fixed edge 1 4"),
        (SQUARE, "", "line 1: the file is empty"),
        (SQUARE, "city,x,y\nA,1,2\n", "(?s)line 1: .*declare it first"),
        (SQUARE, explicit("TSP", "UPPER_ROW", 4, "1 2 3\n4 5"), "line 7: .* ends after 5 numbers"),
        (
            SQUARE,
            explicit("TSP", "FULL_MATRIX", 2, "0 1\n2 0"),
            "line 7: from 2 to 1 is 2, but the way back is 1",
        ),
    ],
)
def test_a_faulty_file_is_an_error_with_its_line(write, old, new, message):
    with pytest.raises(lpdsl.ModelError, match=message):
        solved(write(SQUARE.replace(old, new)))


def test_no_truncated_file_is_misread(write):
    right = read_tsplib(write(SQUARE)).matrix
    for end in range(len(SQUARE)):
        try:
            assert np.array_equal(read_tsplib(write(SQUARE[:end])).matrix, right)
        except lpdsl.ModelError as error:
            assert "line" in error.message


def test_the_command_writes_a_tour_that_it_can_measure(write, tmp_path):
    path, output, run = write(SQUARE, 'a "b".tsp'), tmp_path / "out.tour", CliRunner().invoke
    assert run(group, ["solve", str(path), "--output", str(output)]).output == "length 146, optimal\n"
    assert read_tour(output) == [1, 4, 2, 3, 5]
    assert run(group, ["length", str(path), str(output)]).output == "146\n"
    assert run(group, ["solve", str(path), "--output", str(path)]).exit_code == 2
    assert path.read_text() == SQUARE


def test_the_command_numbers_a_models_cities_by_position(write):
    table = "table t[name] =\n|name|x|y|\n|d|0|0|\n|c|1|1|\n|b|1|0|\n|a|0|1|\nuse trip = tsp(t)\n"
    printed = CliRunner().invoke(group, ["solve", str(write(table, "m.lpm"))]).output
    assert read_tour(write(printed, "m.tour")) == [1, 3, 2, 4]
    impossible = write(table + "subject to c: trip.length <= 1", "n.lpm")
    assert CliRunner().invoke(group, ["solve", str(impossible)]).exit_code == 3


@pytest.mark.parametrize(
    ("cities", "message"),
    [("1 2 2 -1", "city 2 appears"), ("1 2 -1", "has 2 cities"), ("1 2 3", "end with -1")],
)
def test_a_faulty_tour(write, cities, message):
    with pytest.raises(lpdsl.ModelError, match=f"line 3: .*{message}"):
        read_tour(write(f"DIMENSION: 3\nTOUR_SECTION\n{cities}\n"))


def test_every_public_file_loads_and_its_tour_has_the_published_length(public_data):
    with (public_data / "tsplib/optima.csv").open() as file:
        optima = {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}
    instances = {path.stem: read_tsplib(path) for path in (public_data / "tsplib").glob("*.*tsp")}
    assert instances.keys() == optima.keys()
    for path in (public_data / "tsplib").glob("*.opt.tour"):
        name = path.name.removesuffix(".opt.tour")
        assert instances[name].length(np.array(read_tour(path)) - 1) == optima[name]


def from_table(**columns):
    return lpdsl.solve(text="table t use trip = tsp(t)", data={"t": columns})


def test_tables_of_coordinates():
    assert from_table(X=[0, 1], Y=[0, 1]).objective == pytest.approx(2 * 2**0.5)
    assert from_table(x=[0, 2], y=[0, 3], z=[0, 6]).objective == 14
    equator = from_table(Latitude=[0, 0, 0, 0], Longitude=[179, -1, 89, -91])
    assert equator.objective == pytest.approx(2 * math.pi * 6371.0088)
    assert from_table(lat=[0, 0], lon=[179.5, -179.5]).objective == pytest.approx(2 * 111.195, rel=1e-5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [1, 2]}, "needs the columns x and y, or latitude and longitude"),
        ({"x": [1], "y": [1], "lat": [1], "lon": [1]}, "has both"),
        (
            {"latitude": [1, 120], "longitude": [1, 2]},
            r"t.latitude\[2\] is 120, but must lie between -90 and 90",
        ),
        ({"x": [1, None], "y": [1, 2]}, r"t.x\[2\] is empty"),
        ({"x": [1, math.inf], "y": [1, 2]}, r"t.x\[2\] is inf"),
    ],
)
def test_a_faulty_table(columns, message):
    with pytest.raises(lpdsl.ModelError, match=message):
        from_table(**columns)


def test_distances_in_long_form():
    text = "table roads[a, b] use trip = tsp(roads.km)"
    one_way = {"a": list("pqrsp"), "b": list("qrspr"), "km": [1, 2, 3, 4, 0]}
    result = lpdsl.solve(text=text, data={"roads": one_way})
    assert (result.objective, list(result["trip.tour"].values())) == (10, list("pqrs"))
    triangle = {"a": list("pppqqr"), "b": list("qrsrss"), "km": [1, 9, 2, 3, 9, 4]}
    assert lpdsl.solve(text=text, data={"roads": triangle}).objective == 10


def test_the_columns_of_a_matrix_are_matched_by_label():
    text = 'set A = {"p", "q", "r"} set B = {"r", "p", "q"} param d[A, B] use trip = tsp(d)'
    assert lpdsl.solve(text=text, data={"d": [[9, 0, 1], [1, 9, 0], [0, 1, 9]]}).objective == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("param d[i in 1..3] = i", "need two indices"),
        ("param d[i in 1..3, j in 1..4] = i", "the city 4 is only in the second index"),
        ("param d[i in 1..3, j in 1..3] = -inf", r"d\[1, 2\] is -inf"),
        ('param d[i in 1..3, j in 1..3] = "far"', "must all be numbers"),
    ],
)
def test_faulty_distances(text, message):
    with pytest.raises(lpdsl.ModelError, match=message):
        lpdsl.solve(text=f"{text} use trip = tsp(d)")
