"""Random processes, and answers for them that owe nothing to the plugin."""

import itertools

import numpy as np

import lpdsl

COLUMNS = ("state", "action", "next", "probability")


def table(rows, payoff="reward"):
    return dict(zip((*COLUMNS, payoff), map(list, zip(*rows, strict=True)), strict=True))


def model(arguments, more=""):
    return f"table moves[state, action, next]\nuse m = mdp(moves, {arguments})\n{more}"


def solve(rows, arguments, more="", payoff="reward", **keywords):
    return lpdsl.solve(text=model(arguments, more), data={"moves": table(rows, payoff)}, **keywords)


def random_rows(seed, size, *, outcomes=3, ends=0, reach=None, rewards=(-5, 5), stop=0.0):
    """States 0 to size - 1, each with some of four actions, and `ends` terminal states after them.

    With `reach`, moves are that short, so the process mixes slowly. Every choice ends with chance `stop`.
    """
    rng, rows = np.random.default_rng(seed), []
    for state in range(size):
        for action in rng.permutation(4)[: rng.integers(1, 4)].tolist():
            low, high = (0, size + ends) if reach is None else (state - reach, state + reach + 1)
            targets = np.unique(rng.integers(low, high, outcomes).clip(0, size + ends - 1)).tolist()
            chances = dict(zip(targets, (1 - stop) * rng.dirichlet(np.ones(len(targets))), strict=True))
            if stop:
                chances[size] = chances.get(size, 0) + stop
            rows += [(state, action, t, float(p), rng.uniform(*rewards)) for t, p in chances.items()]
    return rows


def arrays(rows):
    """The states, the choices, and each choice's probabilities and expected reward."""
    states = sorted({row[0] for row in rows} | {row[2] for row in rows})
    choices = sorted({row[:2] for row in rows})
    moves, reward = np.zeros((len(choices), len(states))), np.zeros(len(choices))
    for state, action, following, chance, payoff in rows:
        moves[choices.index((state, action)), states.index(following)] = chance
        reward[choices.index((state, action))] += chance * payoff
    return states, choices, moves, reward


def evaluate(rows, policy, discount, start=None):
    """The values and visits of a policy {(state, action): probability}. No discount means the average."""
    states, choices, moves, reward = arrays(rows)
    mix = np.array([[policy.get(c, 0) * (c[0] == state) for c in choices] for state in states])
    chain = mix @ moves
    if discount is None:
        occupancy = (np.eye(len(states)) + chain + np.diag(mix.sum(axis=1) == 0)) / 2
        for _ in range(60):
            occupancy = occupancy @ occupancy
            occupancy /= occupancy.sum(axis=1, keepdims=True)
    else:
        occupancy = np.linalg.inv(np.eye(len(states)) - discount * chain)
    present = occupancy.mean(axis=0) if start is None else occupancy[states.index(start)]
    values = dict(zip(states, occupancy @ mix @ reward, strict=True))
    return values, dict(zip(choices, present @ mix, strict=True))


def brute_force(rows, discount, best=max):
    """The best value of each state over every deterministic policy."""
    groups = [list(group) for _, group in itertools.groupby(arrays(rows)[1], lambda choice: choice[0])]
    every = [evaluate(rows, dict.fromkeys(pick, 1), discount)[0] for pick in itertools.product(*groups)]
    return {state: best(values[state] for values in every) for state in every[0]}


def by_recursion(rows, discount, horizon, best=max):
    states, choices, moves, reward = arrays(rows)
    values, later = {}, np.zeros(len(states))
    for step in range(horizon, 0, -1):
        worth = list(zip(choices, reward + discount * moves @ later, strict=True))
        later = np.array([best((w for c, w in worth if c[0] == state), default=0) for state in states])
        values |= {(step, state): value for state, value in zip(states, later, strict=True)}
    return values
