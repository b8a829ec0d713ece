"""The `mdp` block beside QuantEcon, and with a budget beside HiGHS on the whole LP.

Each side starts from the same columns (state, action, next, probability, reward) and ends with the value of
every state to a relative 1e-8. lpdsl's time also covers compiling the model, the visits, the check of the
answer and its certificate. HiGHS is timed on its solve alone. Peers' slow methods are stopped once they have
lost, so a time with ">" is a lower limit.

    python benchmarks/mdp.py [free] [budget] [small] [--scale N]
"""

from __future__ import annotations

import argparse
import math
import subprocess
import sysconfig
import time
from pathlib import Path

import highspy
import numpy as np
import scipy.sparse
from harness import geometric_mean, print_heading, print_row, timed

import lpdsl

DISCOUNT = 0.99
FREE = f"table moves[state, action, next]\nuse m = mdp(moves, discount = {DISCOUNT})\n"
BUDGET = (
    FREE
    + """table effort[state, action]
param budget
subject to spend: sum(effort.amount[c] * m.visits[c] for c in m.choices) <= budget
"""
)
MODELS = Path(__file__).parent.parent / "models"


def table(following, chances, reward, allowed=None):
    """Long-form columns from arrays over (state, action, outcome), with repeated outcomes added up."""
    states, actions, width = following.shape
    rows = np.repeat(np.arange(states * actions), width)
    weights = np.broadcast_to(chances, following.shape) * (1 if allowed is None else allowed[:, :, None])
    merged = scipy.sparse.csr_array((weights.ravel(), (rows, following.ravel())))
    merged.eliminate_zeros()
    choice = np.repeat(np.arange(states * actions), np.diff(merged.indptr))
    return {
        "state": choice // actions,
        "action": choice % actions,
        "next": merged.indices.astype(np.int64),
        "probability": merged.data,
        "reward": np.broadcast_to(reward, (states, actions)).ravel()[choice],
    }


def random_graph(size, rng):
    """Four actions with five random outcomes each."""
    chances = rng.dirichlet(np.ones(5), (size, 4))
    return table(rng.integers(size, size=(size, 4, 5)), chances, rng.random((size, 4)))


def grid_world(size, rng):
    """A slippery grid with rough ground and one goal."""
    side = math.isqrt(size - 1) + 1
    row, column = np.divmod(np.arange(side * side), side)
    turns = (np.arange(4)[:, None] + [0, 1, 3]) % 4
    rows = np.clip(row[:, None, None] + np.array([-1, 0, 1, 0])[turns], 0, side - 1)
    columns = np.clip(column[:, None, None] + np.array([0, 1, 0, -1])[turns], 0, side - 1)
    following, reward = rows * side + columns, -rng.uniform(0.5, 1.5, (side * side, 1))
    goal = side * (side // 3) + side // 4
    following[goal], reward[goal] = goal, 0
    return table(following, np.array([0.8, 0.1, 0.1]), reward)


def tandem_queues(size, rng):
    """Two queues in a row, each with a slow and a fast server."""
    side = math.isqrt(size - 1) + 1
    first, second = np.divmod(np.arange(side * side), side)
    passes = (first > 0) & (second < side - 1)
    here = first * side + second
    events = [here + side * (first < side - 1), here + passes * (1 - side), here - (second > 0), here]
    following = np.repeat(np.stack(events, axis=1)[:, None], 4, axis=1)
    chances = np.array([[0.25, one, two, 0.75 - one - two] for one in (0.2, 0.35) for two in (0.2, 0.35)])
    return table(following, chances, -(first + 2 * second)[:, None] / 10 - np.array([0, 2, 1, 3]))


def inventory(size, rng):
    """Stock of 0 to 99 under a wandering price, with six order sizes and random demand."""
    levels = size // 100
    price, stock = np.divmod(np.arange(levels * 100), 100)
    orders, demand = np.arange(0, 30, 5), np.array([0, 3, 6, 12])
    held = stock[:, None] + orders
    left = np.clip(held[:, :, None] - demand, 0, 99)
    prices = np.clip(price[:, None] + [-1, 1], 0, levels - 1)
    following = (prices[:, None, :, None] * 100 + left[:, :, None, :]).reshape(len(stock), 6, 8)
    sold = np.minimum(held[:, :, None], demand).mean(axis=2)
    unit = 2 + np.sin(price / 7)
    reward = 5 * sold - unit[:, None] * orders - 8 * (orders > 0) - 0.05 * held
    return table(following, 1 / 8, reward, held < 100)


def machine_wear(size, rng):
    """Three parts that wear out. Replacing any of them stops the machine."""
    side = math.ceil(size ** (1 / 3))
    wear = np.stack(np.unravel_index(np.arange(side**3), (side,) * 3), axis=1)
    replaced = (np.arange(8)[:, None] >> np.arange(3)) & 1
    after = wear[:, None, :] * (1 - replaced)
    worn = np.minimum(after[:, :, None, :] + np.eye(4, 3, dtype=int), side - 1)
    reward = -10 * ((after / side) ** 2) @ [1, 1.5, 2] - replaced @ [20, 30, 45] - 25 * replaced.any(axis=1)
    return table(worn @ [side * side, side, 1], np.array([0.3, 0.25, 0.2, 0.25]), reward)


KINDS = [random_graph, grid_world, tandem_queues, inventory, machine_wear]


def heads_of(moves):
    state, action = moves["state"], moves["action"]
    return np.flatnonzero(np.append(True, (state[1:] != state[:-1]) | (action[1:] != action[:-1])))


def by_quantecon(moves, method, **settings):
    from quantecon.markov import DiscreteDP

    heads, chances = heads_of(moves), moves["probability"]
    shape = len(heads), moves["state"][-1] + 1
    matrix = scipy.sparse.csr_matrix((chances, moves["next"], np.append(heads, len(chances))), shape)
    reward = np.add.reduceat(chances * moves["reward"], heads)
    process = DiscreteDP(reward, matrix, DISCOUNT, moves["state"][heads], moves["action"][heads])
    return process.solve(method, **settings)


def fastest_quantecon(moves, values, factorable):
    """Tries value iteration, policy iteration, and modified policy iteration with several depths."""
    error = 1e-8 * min(np.median(np.abs(values)), abs(values.mean()))
    times = {}
    for depth in (5, 10, 20, 50, 100):
        settings = {"epsilon": 2 * error, "max_iter": 10**6, "k": depth}
        seconds, found = timed(lambda settings=settings: by_quantecon(moves, "mpi", **settings), budget=1.0)
        assert np.abs(found.v - values).max() <= 3 * error
        times[f"modified policy iteration, k = {depth}"] = seconds
    # A few steps show whether these two can win. On a random graph one LU alone takes minutes.
    for name, method, steps in (("value iteration", "vi", 100), ("policy iteration", "pi", 1))[
        : 1 + factorable
    ]:
        while True:
            settings = {"epsilon": 2 * error, "max_iter": steps}
            seconds, found = timed(lambda m=method, s=settings: by_quantecon(moves, m, **s), repeats=1)
            if np.abs(found.v - values).max() <= 3 * error:
                times[name] = seconds
            if name in times or seconds > min(times.values()):
                break
            steps *= 3
    return min(times.items(), key=lambda pair: pair[1])


def free(scale):
    print_heading(
        ["Process", "States", "Transitions", "lpdsl, s", "QuantEcon, s", "Its fastest method", "Ratio"]
    )
    by_quantecon(grid_world(100, np.random.default_rng(0)), "mpi")
    lpdsl.solve(text=FREE, data={"moves": grid_world(5_000, np.random.default_rng(0))})
    ratios = []
    for kind in KINDS:
        moves = kind(50_000 * scale, np.random.default_rng(1))
        ours, result = timed(lambda moves=moves: lpdsl.solve(text=FREE, data={"moves": moves}), repeats=5)
        assert result.status == "optimal"
        values = result["m.value"].to_numpy()
        method, theirs = fastest_quantecon(moves, values, kind is not random_graph)
        ratios.append(theirs / ours)
        print_row(kind.__name__, len(values), len(moves["next"]), ours, theirs, method, ratios[-1])
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f}")


def with_budget(moves, rng):
    """Data with an effort for each choice, and a budget halfway from the least to the free optimum's."""
    heads = heads_of(moves)
    state, action = moves["state"][heads], moves["action"][heads]
    amount = action + rng.random(len(heads))
    spent = lpdsl.solve(text=FREE, data={"moves": moves})["m.visits"].to_numpy() @ amount
    thrifty = moves | {"reward": -np.repeat(amount, np.diff(heads, append=len(moves["next"])))}
    least = -lpdsl.solve(text=FREE, data={"moves": thrifty}).objective
    effort = {"state": state, "action": action, "amount": amount}
    return {"moves": moves, "effort": effort, "budget": (least + spent) / 2}


def fastest_highs(problem, objective, limit):
    """Each method may take as long as the best so far, and `limit` at most."""
    winner, cut_short = None, math.inf
    methods = {
        "interior point (IPX)": {"solver": "ipx", "run_crossover": "off"},
        "interior point (HiPO)": {"solver": "hipo", "run_crossover": "off"},
        "dual simplex": {"solver": "simplex"},
        "primal simplex": {"solver": "simplex", "simplex_strategy": 4},
    }
    for name, settings in methods.items():
        highs = problem.to_highs()
        for option, value in (settings | {"time_limit": limit, "output_flag": False}).items():
            assert highs.setOptionValue(option, value) == highspy.HighsStatus.kOk
        seconds = timed(highs.run, repeats=1)[0]
        if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal and seconds < limit:
            assert math.isclose(highs.getObjectiveValue(), objective, rel_tol=1e-5)
            winner, limit = name, seconds
        elif highs.getModelStatus() == highspy.HighsModelStatus.kTimeLimit:
            cut_short = min(cut_short, seconds)
    return winner, limit if winner else min(limit, cut_short)


def budget(scale):
    print_heading(["Process with a budget", "States", "lpdsl, s", "HiGHS, s", "Its fastest method", "Ratio"])
    for kind in KINDS:
        rng = np.random.default_rng(2)
        data = with_budget(kind(10_000 * scale, rng), rng)
        ours, result = timed(lambda data=data: lpdsl.solve(text=BUDGET, data=data))
        assert result.status == "optimal"
        assert result.dual("spend")[()] > 0
        method, theirs = fastest_highs(lpdsl.compile(text=BUDGET, data=data), result.objective, 15 * ours)
        shown = [f"{'' if method else '> '}{number:.3g}" for number in (theirs, theirs / ours)]
        print_row(kind.__name__, len(result["m.value"]), ours, shown[0], method or "none finished", shown[1])


def small(scale):
    print_heading(["Whole command", "Median, s"])
    for name in ("grid_world", "inventory_control", "machine_repair"):
        command = [Path(sysconfig.get_path("scripts"), "lpdsl"), "solve", MODELS / f"{name}.lpm"]
        times = []
        for _ in range(5):
            started = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            times.append(time.perf_counter() - started)
        print_row(f"lpdsl solve {name}.lpm", float(np.median(times)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (free, budget, small)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of states")
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.scale)
