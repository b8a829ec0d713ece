from pathlib import Path

import pytest
from lpdsl_template import cutting_stock, rescale

import lpdsl
import lpdsl.testing

PAPER = Path(__file__).parents[1] / "examples" / "paper.lpm"
ORDERS = {"product": ["wide", "medium", "narrow"], "width": [7, 5, 3], "demand": [4, 5, 7]}


def test_the_example_needs_453_rolls():
    result = lpdsl.solve(PAPER)
    assert result.objective == pytest.approx(453)
    assert sum(result["mill.plan"].values()) == pytest.approx(453)


def test_a_piece_wider_than_the_roll_is_an_error():
    with pytest.raises(lpdsl.ModelError, match="from 1 to 6"):
        cutting_stock(lpdsl.read_table(ORDERS, ["product"]), roll_width=6)


def test_the_builder_conforms():
    lpdsl.testing.check_builder(cutting_stock, lpdsl.read_table(ORDERS, ["product"]), roll_width=16)


def test_the_transform_conforms():
    solutions = lpdsl.testing.check_transform(rescale)
    assert solutions["a covering LP"].status == "optimal"
