"""Bad input gets an error that names the cause."""

import re

import numpy as np
import pytest
from scipy.optimize import linprog
from svm.oracles import blobs, model

import lpdsl

ROWS = "| x | y | n | label |\n| 1 | 2 | 1 | a |\n| 2 | 1 | 1 | a |\n| 4 | 4 | 0 | b |\n| 5 | 3 | 0 | b |\n"


def build(rows=ROWS, arguments="", more=""):
    return lpdsl.solve(
        text=f'table t =\n{rows}\nparam price[{{"a", "b"}}] = [1, 0]\nuse m = svm(t{arguments})\n{more}'
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("| b |", "| a |", 'only one class, "a"'),
        ("| 4 | 4 |", "| 4 |  |", r"t.y\[3\] is empty"),
        ("| 4 | 4 |", "| 4 | tall |", '"tall" is not a number'),
        ("| 4 | 4 |", "| 4 | inf |", "too large for a feature"),
        ("| 0 | b |\n| 5", "| 0 |  |\n| 5", "has no class"),
        ("label", "kind", 'no column "label"'),
    ],
)
def test_bad_cells(old, new, message):
    with pytest.raises(lpdsl.ModelError, match=message):
        build(ROWS.replace(old, new))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('weight = "n"', 'class "b" has `weight` 0'),
        ("class_weight = price", 'class "b" the weight 0'),
        ("C = 0", "`C` must be"),
        ("gamma = 1", "no effect on the linear kernel"),
        ('kernel = "rbf", gamma = -1', "`gamma` must be positive"),
        ('kernel = "poly", degree = 99', "`degree` must be"),
        ('kernel = "rbf", max_features = 1', "needs the linear kernel"),
        ("max_features = 0", "at least 1"),
        ("max_support_vectors = 1", "at least 2"),
        ("max_features = 1, sparsest = true", "choose one"),
        ('features = ["x", "z"]', "no column `z`"),
        ('features = ["x", "label"]', "already the label"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(lpdsl.ModelError, match=message):
        build(arguments=f", {arguments}")


def test_two_spellings_of_a_class():
    with pytest.raises(lpdsl.ModelError, match="spelt in two ways"):
        model(np.eye(3), ["ill", "Ill", "well"])


def test_names_and_dates_are_left_out_and_amounts_are_not():
    points, signs = blobs(4, 2)
    result = lpdsl.solve(model(points, signs, name=list("pqrs"), day=["2027-01-01"] * 4))
    assert list(result["m.w"]) == ["f0", "f1"] and "name, day" in result.notes[0]
    with pytest.raises(lpdsl.ModelError, match='"12 kg" is not a number'):
        model(points, signs, mass=["12 kg", "3 kg", "4 kg", "5 kg"])


def test_the_dual_cannot_constrain_the_bias():
    with pytest.raises(lpdsl.ModelError, match="cannot be used in a constraint"):
        build(arguments=', kernel = "rbf"', more="subject to c: m.b >= 1")
    result = build(arguments=', kernel = "rbf"', more="let twice = 2 * m.b  subject to c: m.alpha[1] <= 0.1")
    assert float(result["twice"]) == 2 * float(result["m.b"])


@pytest.mark.parametrize("count", [30, 20_000])
def test_the_named_points_are_not_separable(count):
    points, signs = blobs(count, 3, noise=0)
    points[-1], signs[-1] = points[signs > 0].mean(axis=0), -1
    with pytest.raises(lpdsl.ModelError, match="not separable") as caught:
        model(points, signs, "C = inf")
    rows = [int(number) - 1 for number in re.findall(r"t\[(\d+)\]", str(caught.value))]
    margins = np.c_[points[rows], np.ones(len(rows))] * signs[rows, None]
    assert len(rows) <= 5
    assert linprog(np.zeros(4), -margins, -np.ones(len(rows)), bounds=(None, None)).status == 2


def test_kernels_that_cannot_separate():
    points = np.array([[0.0], [1], [2], [3], [1]])
    with pytest.raises(lpdsl.ModelError, match=r"(?s)not separable.*t\[2\].*same features as t\[5\]"):
        model(points, [0, 0, 1, 0, 1], 'C = inf, kernel = "rbf"')
    with pytest.raises(lpdsl.ModelError, match="not separable"):
        model(points[:4], [0, 1, 0, 1], 'C = inf, kernel = "poly", degree = 2, coef0 = 1')
    assert (
        lpdsl.solve(model(points[:4], [0, 1, 0, 1], 'C = inf, kernel = "poly", coef0 = 1')).status
        == "optimal"
    )
