"""Integers beside a block that prices its columns."""

import numpy as np
from pytest import approx

import lpdsl


def test_an_either_or_constraint_gets_the_true_optimum():
    rng = np.random.default_rng(0)
    masses = {"k": np.repeat([1, 2, 3], 40), "i": np.tile(np.arange(40), 3)}
    masses |= {"x": rng.random(120), "y": rng.random(120)}
    data = {"masses": masses, "sites": {"x": rng.random(60), "y": rng.random(60)}}
    text = "table masses[k, i]\ntable sites\nuse b = barycenter(masses, sites)\nsubject to c: "
    limits = ["b.mass[1] >= 0.3", "b.mass[2] >= 0.3"]
    either, *each = (lpdsl.solve(text=text + limit, data=data) for limit in (" or ".join(limits), *limits))
    assert either.status == "optimal"
    assert either.objective == approx(min(result.objective for result in each))
