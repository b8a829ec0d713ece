"""A damaged TSPLIB file or saved classifier is refused, or else it can be used."""

import numpy as np
import pytest
from fuzzing import check_reader, damaging, texts, values

import lpdsl
from lpdsl_plugins.svm import Classifier
from lpdsl_plugins.tsp.tsplib import read_tour, read_tsplib, tour_text

PLACES = "1 0 0\n2 3.5 0\n3 3 4\n4 0 4.2\n5 1 7\n"
EXPLICIT = "EXPLICIT\nEDGE_WEIGHT_FORMAT: "
PROBLEMS = [
    ("TSP", f"EUC_2D\nNODE_COORD_SECTION\n{PLACES}FIXED_EDGES_SECTION\n1 3\n-1"),
    ("TSP", f"GEO\nNODE_COORD_SECTION\n{PLACES}"),
    (
        "TSP",
        f"{EXPLICIT}UPPER_ROW\nEDGE_WEIGHT_SECTION\n3 4 5\n6 7 8 9 2\n1 4\nDISPLAY_DATA_SECTION\n{PLACES}",
    ),
    ("ATSP", f"{EXPLICIT}FULL_MATRIX\nEDGE_WEIGHT_SECTION\n{' '.join(str(n * n % 11) for n in range(25))}"),
    (
        "TSP",
        f"ATT\nEDGE_DATA_FORMAT: ADJ_LIST\nNODE_COORD_SECTION\n{PLACES}"
        "EDGE_DATA_SECTION\n1 2 3 5 -1\n3 2 4 -1\n4 5 -1\n-1",
    ),
]


def problems(folder):
    def read(path):
        instance = read_tsplib(path)
        result = lpdsl.solve(text=f'use trip = tsp("{path.as_posix()}")', method="held_karp")
        if result.status != "infeasible":
            order = np.array(list(result["trip.tour"].values())) - 1
            assert sorted(order) == list(range(instance.size))
            assert result.objective == pytest.approx(instance.length(order))

    files = [
        f"NAME: five\nTYPE: {kind}\nDIMENSION: 5\nEDGE_WEIGHT_TYPE: {rest}\nEOF\n" for kind, rest in PROBLEMS
    ]
    return damaging([(".tsp", text.encode()) for text in files]), read


def tours(folder):
    def read(path):
        order = read_tour(path)
        assert sorted(order) == list(range(1, len(order) + 1))

    return damaging([(".tour", tour_text([1, 4, 2, 5, 3], "five", "length 20").encode())]), read


@pytest.mark.parametrize("reader", [problems, tours])
def test_a_damaged_tsplib_file_gets_a_clear_error(reader, tmp_path):
    check_reader(reader, tmp_path)


@pytest.mark.parametrize("damage", [texts, values])
def test_a_damaged_classifier_gets_a_clear_error_or_finite_scores(damage, tmp_path):
    table = {"x": [1, 2, 2, 4, 3, 5], "y": [2, 1, 3, 3, 5, 2], "two": list("aaabbb"), "three": list("aabbcc")}
    samples = []
    for more in ('"two"', '"three", scale = true', '"two", kernel = "rbf"', '"three", kernel = "poly"'):
        result = lpdsl.solve(text=f"table t use m = svm(t, {more})", data={"t": table})
        Classifier.of(result).save(tmp_path / "sample.json")
        samples.append((tmp_path / "sample.json").read_bytes())
    rows = lpdsl.read_table(table)

    def read(path):
        classifier = Classifier.load(path)
        assert np.isfinite(classifier.scores(rows)).all()
        assert 0 <= classifier.evaluate(rows).accuracy <= 1

    check_reader(lambda folder: (damage(samples), read), tmp_path)
