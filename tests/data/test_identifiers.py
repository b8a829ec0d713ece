"""A long column of distinct texts is coded in bulk, which must not change what any label means."""

import pickle

import polars as pl
import pytest

import lpdsl

NAMES = [f"ORD-{number}" for number in range(5000)]
MODEL = """
set urgent = {"ORD-17", "none"}
table orders[order]
table notes[order in orders]
var ship[o in orders] >= 0, <= orders.size[o]
maximize most: ship["ORD-40"] + sum(ship[o] for o in urgent intersect orders) + sum(ship[o] for o in notes)
"""


@pytest.mark.parametrize("noted", [3, 3000])
def test_identifiers_match_the_same_text_from_elsewhere(noted):
    orders = pl.DataFrame({"order": NAMES, "size": range(5000)})
    notes = pl.DataFrame({"order": NAMES[::-1][:noted]})
    result = pickle.loads(pickle.dumps(lpdsl.solve(text=MODEL, data={"orders": orders, "notes": notes})))
    assert result.objective == 40 + 17 + sum(range(5000 - noted, 5000))
    assert list(result["ship"]) == NAMES
    assert result["ship"]["ORD-17"] == 17
