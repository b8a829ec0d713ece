"""Models with CSV data of any size, for features.py. None of them is used by another benchmark."""

from __future__ import annotations

import numpy as np
import polars as pl


def write(folder, model, **tables):
    (folder / "m.lpm").write_text(model)
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(folder / f"{name}.csv", float_precision=6)


def named(prefix, numbers):
    return prefix + pl.Series(numbers).cast(pl.String)


def _deliveries(folder, size, rng, rest):
    """`size` routes: each shop can be served by five depots of its region."""
    shops, depots = size // 5, max(5, size // 500)
    shop = np.arange(shops).repeat(5)
    depot = (shop * depots // shops + np.tile(np.arange(5), shops)) % depots
    model = """
        table shops[shop] = read("shops.csv")
        table depots[depot] = read("depots.csv")
        table routes[depot in depots, shop in shops] = read("routes.csv")
        param growth = 1
        var send[routes] >= 0
        let out[d in depots] = sum(send[d, s] for (d, s) in routes)
        let freight = sum(routes.cost[r] * send[r] for r in routes)
        subject to served[s in shops]: sum(send[d, s] for (d, s) in routes) == growth * shops.need[s]
        subject to room[d in depots]: out[d] <= depots.room[d]
    """
    write(
        folder,
        model + rest,
        shops={"shop": named("shop ", np.arange(shops)), "need": rng.integers(1, 20, shops)},
        depots={"depot": named("depot ", np.arange(depots)), "room": np.full(depots, 14 * shops // depots)},
        routes={
            "depot": named("depot ", depot),
            "shop": named("shop ", shop),
            "cost": 1 + rng.random(len(shop)),
        },
    )


def deliveries(folder, size, rng):
    _deliveries(folder, size, rng, "minimize cost: freight")


def short_deliveries(folder, size, rng):
    closed = 'subject to closed: sum(send[d, "shop 3"] for (d, "shop 3") in routes) <= 0.5'
    _deliveries(folder, size, rng, f"minimize cost: freight {closed}")


def congested_deliveries(folder, size, rng):
    _deliveries(folder, size, rng, "minimize cost: freight + 0.01 * sum(send[r]^2 for r in routes)")


def balanced_deliveries(folder, size, rng):
    uneven = "sum(abs(out[d] - 0.7 * depots.room[d]) for d in depots)"
    _deliveries(folder, size, rng, f"minimize cost: freight + 0.02 * {uneven}")


def exported_deliveries(folder, size, rng):
    import lpdsl.files

    deliveries(folder, size, rng)
    lpdsl.files.write_problem(lpdsl.compile(folder / "m.lpm"), folder / "given.mps")


def scenarios(folder, size, rng):
    """`size` scenarios of a model with 200 routes."""
    deliveries(folder, 200, rng)
    pl.DataFrame({"growth": rng.uniform(0.8, 1.1, size)}).write_csv(folder / "scenarios.csv")


def orders(folder, size, rng):
    """A MIP: each part is ordered in bulk or not at all, and each of its groups must meet a need."""
    model = """
        table parts[group, part] = read("parts.csv")
        var order[parts] >= 0, <= 100
        minimize cost: sum(parts.price[p] * order[p] for p in parts)
        subject to bulk[p in parts]: order[p] == 0 or order[p] >= parts.least[p]
        subject to need[g in {g for (g, p) in parts}]: sum(order[g, p] for (g, p) in parts) >= 130
    """
    keys = dict(zip(["group", "part"], np.divmod(np.arange(size), 5), strict=True))
    write(folder, model, parts=keys | {"price": rng.uniform(1, 3, size), "least": rng.integers(20, 60, size)})


def readings(folder, size, rng):
    model = """
        table readings = read("readings.csv")
        var w[0..4] var worst
        minimize error: worst
        subject to lazy fit[i in readings]:
            -worst <= sum(w[k] * readings.t[i]^k for k in 0..4) - readings.y[i] <= worst
    """
    t = rng.uniform(-1, 1, size)
    write(folder, model, readings={"t": t, "y": np.tanh(3 * t) + rng.uniform(-0.1, 0.1, size)})


def process(folder, size, rng):
    """`size` states on a ring, with three speeds."""
    state, action, slip = (part.ravel() for part in np.indices((size, 3, 3)))
    moves = {"state": state, "action": action, "next": (state + action * 7 + slip) % size}
    moves |= {
        "probability": np.array([0.5, 0.3, 0.2])[slip],
        "reward": rng.random(size)[state] - 0.1 * action,
    }
    write(
        folder, 'table moves[state, action, next] = read("moves.csv") use m = mdp(moves, 0.95)', moves=moves
    )


def clouds(folder, size, rng):
    tables = {
        name: dict(zip("xyz", rng.gamma(k, size=(3, size)), strict=True)) for name, k in (("a", 2), ("b", 3))
    }
    write(folder, 'use move = wasserstein(read("a.csv"), read("b.csv"))', **tables)


def samples(folder, size, rng):
    features = rng.standard_t(5, (12, size))
    labels = np.where(features[:4].sum(axis=0) + rng.normal(size=size) > 0.5, "late", "on time")
    columns = {f"f{number}": values for number, values in enumerate(features)}
    write(folder, 'use m = svm(read("samples.csv"))', samples=columns | {"label": labels})


def towns(folder, size, rng):
    x, y = rng.random((2, 12))[:, rng.integers(0, 12, size)] + rng.normal(0, 0.08, (2, size))
    write(folder, 'use trip = tsp(read("towns.csv"))', towns={"x": x, "y": y})
