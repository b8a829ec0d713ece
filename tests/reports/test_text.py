import numpy as np
import pytest

from lpdsl import Index
from lpdsl.reports.as_text import report
from lpdsl.reports.layout import number, width_of

SCALAR = Index.scalar()


def body(result, **how):
    return [line.text for line in report(result, **how)][3:]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-0.0, "0"),
        (153675.0, "153675"),
        (1e10, "10000000000"),
        (1234567.891, "1234567.89"),
        (0.1 + 0.2, "0.3"),
        (299.99999999997, "300"),
        (1 / 3, "0.333333"),
        (2.5e-7, "2.5e-07"),
        (1e20, "1e+20"),
        (float("-inf"), "-inf"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text


def test_two_indices_read_as_a_matrix(result_of):
    keys = Index.of(["Seattle", "San Diego"]).cross(Index.of(["New York", "Chicago", "Topeka"]))
    assert body(result_of({"ship": (keys, [50, 300, 0, 275.5, 0, 275])})) == [
        "ship",
        "             New York  Chicago  Topeka",
        "  Seattle        50        300       .",
        "  San Diego     275.5        .     275",
    ]


def test_a_matrix_too_wide_is_turned(result_of):
    keys = Index.of(["coal", "gas"]).cross(Index.range(1, 24))
    lines = body(result_of({"power": (keys, np.full(48, 100.25))}), width=80)
    assert lines[1].split() == ["coal", "gas"]
    assert len(lines) == 26


def test_a_sparse_matrix_is_a_list(result_of):
    keys = Index.range(1, 500, "i").cross(Index.range(1, 500, "j"))
    values = np.zeros((500, 500))
    values[range(0, 500, 25), range(0, 500, 25)] = 1
    lines = body(result_of({"x": (keys, values)}))
    assert lines[0] == "x (20 of 250,000 nonzero)"
    assert [line.split() for line in lines[1:4]] == [["i", "j"], ["1", "1", "1"], ["26", "26", "1"]]


def test_scalars_share_a_table_and_zeros_are_named(result_of):
    result = result_of({"a": (SCALAR, 1.5), "none": ([1, 2], [0, 1e-13]), "bb": (SCALAR, -20)})
    assert body(result) == ["a     1.5", "bb  -20", "", "Zero: none"]


def test_small_values_are_not_mistaken_for_zero(result_of):
    assert "3e-12" in str(result_of({"x": ([1, 2], [3e-12, 0])}))
    assert "1e-05" in str(result_of({"x": ([1, 2], [1e12, 1e-5])}))


@pytest.mark.parametrize(("declarations", "size"), [(1, 5000), (5, 100), (500, 10), (500, 1)])
def test_any_result_fits_a_screen_and_says_what_is_left_out(result_of, declarations, size):
    keys = Index.range(1, size) if size > 1 else SCALAR
    result = result_of({f"x{n}": (keys, np.full(size, 7)) for n in range(declarations)})
    lines = [line.text for line in report(result, how_to_see_all="Ask for more.")]
    assert 25 < len(lines) <= 50
    assert max(map(len, lines)) <= 100
    assert lines[-1] == "Ask for more."
    assert sum(line.endswith(" 7") for line in body(result, height=None)) == declarations * size


def test_control_characters_are_escaped(result_of):
    text = "\n".join(body(result_of({"x": (["\x1b[2J", "two\nlines", "\u202eoff", "\x9b1m"], [1] * 4)})))
    assert text.split()[1::2] == [r"\x1b[2J", r"two\nlines", r"\u202eoff", r"\x9b1m"]


def test_wide_and_combining_characters_align(result_of):
    lines = body(result_of({"x": (["東京", "Gene\u0300ve", "Rome"], [1, 2, 3])}))[1:]
    assert [width_of(line) for line in lines] == [11] * 3


def test_long_labels_are_cut_only_while_they_stay_distinct(result_of):
    assert max(map(len, body(result_of({"x": (["a" * 500, "b" * 500], [1, 2])})))) < 60
    alike = ["a" * 50 + middle + "a" * 50 for middle in "xy"]
    assert [line.split()[0] for line in body(result_of({"x": (alike, [1, 2])}))[1:]] == alike
