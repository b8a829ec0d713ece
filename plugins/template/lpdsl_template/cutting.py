"""Cutting stock by column generation (Gilmore and Gomory, 1961).

    minimise    rolls = Σ cuts[p]                over the patterns p that fit on a roll
    subject to  Σ p[i]·cuts[p] = made[i]         for each order i
                made[i] ≥ demand[i],  cuts[p] ≥ 0 and whole

There are too many patterns to list, so a pricer finds the ones worth having.
"""

from collections.abc import Mapping
from functools import partial
from itertools import islice

import numpy as np

import lpdsl
from lpdsl_template.patterns import Floats, Ints, Pattern, all_patterns, count_patterns, patterns_worth

MAX_ROLL_WIDTH = 20_000


def cutting_stock(orders: lpdsl.Table, roll_width: int) -> lpdsl.Block:
    """Cut the fewest rolls into the pieces ordered. `orders` has the columns `width` and `demand`."""
    widths, demand = orders.numbers("width"), orders.numbers("demand")
    if not 0 < roll_width <= MAX_ROLL_WIDTH:
        raise lpdsl.ModelError(f"`roll_width` must be from 1 to {MAX_ROLL_WIDTH:,}")
    if not len(orders):
        raise lpdsl.ModelError("`orders` has no rows")
    unfit = (widths < 1) | (widths > roll_width) | (widths % 1 != 0)
    if unfit.any():
        message = f"each width in `orders` must be a whole number from 1 to {roll_width}"
        raise lpdsl.ModelError(message, None, orders.column("width").place(int(unfit.argmax())))
    return CuttingStock(orders.index, widths.astype(np.int64), demand, roll_width)


class CuttingStock(lpdsl.Block):
    objective = "rolls"

    def __init__(self, orders: lpdsl.Index, widths: Ints, demand: Floats, roll_width: int) -> None:
        self.orders, self.widths, self.demand, self.roll_width = orders, widths, demand, roll_width
        self.sets = {"orders": orders}
        self.variables = {"made": orders}
        self.expressions = {"rolls": lpdsl.Index.scalar(), "waste": lpdsl.Index.scalar()}

    def waste(self, patterns: Ints) -> Ints:
        return self.roll_width - patterns @ self.widths

    def whole_size(self) -> float:
        return count_patterns(self.widths, self.roll_width)

    def formulate(self, mentioned: Mapping[str, object], whole: bool) -> lpdsl.Formulation:
        single = np.eye(len(self.orders), dtype=np.int64)
        patterns = all_patterns(self.widths, self.roll_width) if whole else single
        none = np.zeros(len(self.orders))
        problem = lpdsl.Problem.from_arrays(
            cost=np.append(none, np.ones(len(patterns))),
            matrix=np.hstack([-np.eye(len(self.orders)), patterns.T]),
            row_lower=0,
            row_upper=0,
            lower=np.append(self.demand, np.zeros(len(patterns))),
            integer=True,
            variables={"made": self.orders, "cuts": lpdsl.Index.of(patterns)},
            constraints={"pieces": self.orders},
        )
        waste = lpdsl.Linear.of_matrix(lpdsl.Matrix.of(np.append(none, self.waste(patterns))))
        problem = problem.replace(expressions=(lpdsl.Expression("waste", lpdsl.Index.scalar(), waste),))
        pricer = None if whole else partial(self.price, set(map(tuple, single.tolist())))
        return lpdsl.Formulation(problem, pricer)

    def price(self, known: set[Pattern], duals: Floats, weights: Mapping[str, Floats]) -> lpdsl.Priced | None:
        per_roll, per_waste = weights["rolls"][0], weights["waste"][0]
        # An uncut roll is all waste. Each piece saves its width of that, and earns its dual.
        uncut, worth = per_roll + per_waste * self.roll_width, duals + per_waste * self.widths
        wanted = patterns_worth(uncut + 1e-9, worth, self.widths, self.roll_width)
        new = list(islice((pattern for pattern in wanted if pattern not in known), 5))
        if not new:
            return None
        known.update(new)
        patterns = np.array(new)
        counted = {"rolls": 1, "waste": self.waste(patterns)}
        keys = lpdsl.Index.of(patterns)
        return lpdsl.Priced("cuts", keys, patterns, counted, integer=True, whole_numbers=True)

    def check(self, answer: lpdsl.Answer) -> lpdsl.Check:
        (patterns, cuts), made = self.plan(answer), answer.variables["made"].to_numpy().ravel()
        misses = {
            "the count of pieces": np.abs(cuts @ patterns - made),
            "a demand": self.demand - made,
            "the width of a roll": -self.waste(patterns),
            "a whole number of rolls": np.abs(cuts - np.maximum(cuts, 0).round()),
        }
        violation, worst = max((float(miss.max(initial=0)), name) for name, miss in misses.items())
        totals = {"rolls": float(cuts.sum()), "waste": float(cuts @ self.waste(patterns))}
        return lpdsl.Check(violation, totals, worst)

    def plan(self, answer: lpdsl.Answer) -> tuple[Ints, Floats]:
        """The patterns in use, and how many rolls are cut by each."""
        cuts = answer.variables["cuts"]
        used = np.flatnonzero(cuts.to_numpy())
        return np.column_stack(cuts.index.labels(used)), cuts.at(used)

    def outputs(self, answer: lpdsl.Answer) -> dict[str, lpdsl.Values]:
        patterns, cuts = self.plan(answer)
        names = [
            " + ".join(f"{count} × {order}" for count, order in zip(row, self.orders, strict=True) if count)
            for row in patterns
        ]
        index = lpdsl.Index.of([name or "uncut" for name in names], ["pattern"])
        return {"plan": lpdsl.Values("plan", index, cuts)}
