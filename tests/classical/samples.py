"""Problems that the tests and the benchmark share."""

import csv

import numpy as np
import scipy.sparse

import lpdsl


def random_lp(seed, spread=0):
    """A small LP with every kind of limit, and the same one in odd units, up to 10^spread."""
    random = np.random.default_rng(seed)
    width, height = random.integers(1, 8), random.integers(0, 9)
    matrix = random.integers(-4, 5, (height, width)) * (random.random((height, width)) < 0.7)
    point = random.integers(-3, 4, width)

    def limits(around):
        lower, upper = around + random.integers(0, 4, (2, len(around))) * np.array([[-1.0], [1.0]])
        kind = random.integers(0, 7, len(around))
        return np.where(np.isin(kind, (0, 1, 4)), -np.inf, lower), np.where(
            np.isin(kind, (2, 3, 4)), np.inf, upper
        )

    low, high = limits(matrix @ point + (random.integers(-4, 5, height) if seed % 3 == 0 else 0))
    (lower, upper), cost = limits(point), random.integers(-3, 4, width)

    def scaled(rows, columns):
        arrays = cost * columns, matrix * rows[:, None] * columns, low * rows, high * rows
        return lpdsl.Problem.from_arrays(
            *arrays, lower / columns, upper / columns, maximize=bool(seed % 2), offset=7
        )

    odd = scaled(*(10 ** random.uniform(-spread, spread, size) for size in (height, width)))
    lazy = tuple(family._replace(lazy=seed % 5 < 2) for family in odd.constraints)
    return scaled(np.ones(height), np.ones(width)), odd.replace(constraints=lazy)


def covering(height, width, density, seed):
    random = np.random.default_rng(seed)
    some = scipy.sparse.random_array((height, width), density=density, rng=random)
    one_each = scipy.sparse.csr_array(
        (np.ones(height), (np.arange(height), random.integers(width, size=height))), (height, width)
    )
    return lpdsl.Problem.from_arrays(
        random.integers(1, 101, width), 1.0 * (some + one_each > 0), 1, np.inf, 0
    )


def netlib_optima(folder):
    with (folder / "netlib" / "optima.csv").open() as file:
        return {row["name"]: float(row["optimum"]) for row in csv.DictReader(file)}


class Hinge(lpdsl.Block):
    """½|w|² + Σ max(0, 1 - y·(w·x + b)), with each weight at least `floor`."""

    objective = "loss"

    def __init__(self, count, width, units=1.0, floor=-np.inf):
        random = np.random.default_rng(1)
        points = random.normal(size=(count, width))
        scores = points @ random.normal(size=width) / width**0.5 + 0.5 + 0.4 * random.normal(size=count)
        self.signed = np.sign(scores)[:, None] * np.column_stack([points * units, np.ones(count)])
        self.ridge = np.append(np.ones(width), 0)
        self.floor = np.append(np.full(width, floor), -np.inf)
        self.variables = {"w": lpdsl.Index.range(1, width + 1)}
        self.expressions = {"loss": lpdsl.Index.scalar()}
        self.rows_read = 0

    def formulate(self, mentioned, whole):
        raise AssertionError("the descent must not build the formulation")

    def evaluate(self, point, batch=None):
        rows = self.signed if batch is None else self.signed[batch]
        self.rows_read += len(rows)
        short, weight = np.maximum(1 - rows @ point, 0), len(self.signed) / len(rows)
        slope = self.ridge * point - weight * ((short > 0) @ rows)
        return self.ridge @ point**2 / 2 + weight * short.sum(), slope

    def check(self, answer):
        point = answer.variables["w"].to_numpy()
        return lpdsl.Check(max(0, (self.floor - point).max()), {"loss": self.evaluate(point)[0]})

    def descent(self):
        return lpdsl.Descent(
            np.zeros(len(self.ridge)),
            self.evaluate,
            lambda point: lpdsl.Answer({"w": lpdsl.Values("w", self.variables["w"], point)}),
            len(self.signed),
            (lambda point: np.maximum(point, self.floor)) if np.isfinite(self.floor).any() else None,
        )

    def lower_bound(self):
        """The minimum of a smooth function that lies just under the loss, by L-BFGS."""
        from scipy.optimize import minimize

        units, width = np.maximum(np.abs(self.signed[:1000]).mean(axis=0), 0.01), 0.01

        def smooth(scaled):
            point = scaled / units
            short = 1 - self.signed @ point
            share = np.clip(short / width, 0, 1)
            value = self.ridge @ point**2 / 2 + share @ (short - width * share / 2)
            return value, (self.ridge * point - share @ self.signed) / units

        bounds = [(floor, np.inf) for floor in self.floor * units]
        return minimize(smooth, 0 * units, jac=True, bounds=bounds, options={"ftol": 1e-11}).fun

    def solve(self, method="subgradient", **options):
        with lpdsl.register(builders={"hinge": lambda: self}):
            return lpdsl.solve(text="use fit = hinge()", method=method, **options)
