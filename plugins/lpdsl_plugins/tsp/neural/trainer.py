"""Trains a network on a dynamic program's own equation, and reads solutions off it.

After Yang, Jin, Liu, Sun and Zhang (ACML 2018): episodes are ε-greedy, a pool keeps them, and the better
ones are replayed more often. The loss is the squared residual of f(s) = min over m of cost(s, m) + f(after).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from lpdsl import Array, Stopped
from lpdsl_plugins.tsp.neural.network import Network, SigmoidNetwork, ValueNetwork
from lpdsl_plugins.tsp.neural.program import Program
from lpdsl_plugins.tsp.threads import one_thread

#: The width of a hidden layer: in the ReLU network, and for each step in the paper's.
_HIDDEN, _PAPER_WIDTH = 64, 4
_RATE = 5e-3
_POOL = 1_000
#: A round plays so many new episodes, replays so many old ones, and takes so many steps on fixed targets.
_FRESH, _REPLAYED, _ROUND = 64, 32, 16
#: How much of a target comes from the next one along the episode, and not from the network.
_TRACE = 0.95
#: ε ends at this many exploring moves an episode, and starts at four times that.
_EXPLORING_MOVES = 3.0
#: How often in all the network is read with the full beam.
_DECODES = 10
#: States times moves between two looks at the clock.
_ENTRIES_AT_ONCE = 2_000_000


class Episode(NamedTuple):
    moves: Array
    cost: float


class Learned(NamedTuple):
    """The best episode that the network chose with no exploration, and how training went."""

    best: Episode
    iterations: int
    #: A row for each round: the iteration, the loss, the cost of following the network, and the best cost.
    curve: Array


def decode(
    program: Program, network: Network, beam: int, hurry: Callable[[], bool] = lambda: False
) -> Episode:
    """Follows the network, keeping at each step the `beam` distinct states that it rates best.

    Once told to `hurry`, it keeps only one.
    """
    states, spent, trail = program.start()[None], np.zeros(1), []
    fingerprint = np.random.default_rng(0).random(states.shape[1])
    for step in range(program.steps):
        beam = 1 if hurry() else beam
        costs = program.costs(states) + spent[:, None]
        scores = (
            costs + network(program.features(states), costs) if step < program.steps - 1 else costs
        ).ravel()
        count = min(2 * beam, int(np.isfinite(scores).sum()))
        chosen = np.argpartition(scores, count - 1)[:count]
        chosen = chosen[np.argsort(costs.ravel()[chosen], kind="stable")]
        parents, moves = np.divmod(chosen, program.moves)
        states = program.after(states[parents], moves)
        # Of two ways to one state, only the cheaper matters.
        kept = np.unique(np.einsum("ij,j->i", states, fingerprint), return_index=True)[1]
        kept = kept[np.argsort(scores[chosen[kept]], kind="stable")[:beam]]
        states, spent = states[kept], costs.ravel()[chosen[kept]]
        trail.append((parents[kept], moves[kept]))
    place, path = 0, []
    for parents, moves in reversed(trail):
        path.append(moves[place])
        place = parents[place]
    return Episode(np.array(path[::-1], np.int64), float(spent[0]))


def _explore(
    program: Program,
    network: Network,
    epsilon: float,
    random: np.random.Generator,
    raise_if_stopped: Callable[[], None],
) -> tuple[Array, Array]:
    """The moves and costs of fresh episodes. The first does not explore."""
    states = np.tile(program.start(), (_FRESH, 1))
    rows = np.arange(_FRESH)
    moves, spent = np.zeros((_FRESH, program.steps), np.int64), np.zeros(_FRESH)
    explorations = (random.random((program.steps, _FRESH)) < epsilon) & (rows > 0)
    for step, exploring in enumerate(explorations):
        if step % 64 == 63 or network.slowness > 1:
            raise_if_stopped()
        costs = program.costs(states)
        scores = costs + network(program.features(states), costs) * (step < program.steps - 1)
        if count := int(exploring.sum()):
            # Exploring takes another move than the best, and favours those rated nearly as well.
            others = scores[exploring]
            others[np.arange(count), others.argmin(axis=1)] += 1e3
            scores[exploring] = others - random.gumbel(size=others.shape)
        moves[:, step] = chosen = scores.argmin(axis=1)
        spent += costs[rows, chosen]
        states = program.after(states, chosen)
    return moves, spent


def _training_targets(
    program: Program, network: Network, moves: Array, raise_if_stopped: Callable[[], None]
) -> tuple[Array, Array]:
    """For each step of these episodes, the features of its state and a target for the cost after its move.

    The target is the right side of the equation at the next state. Worked from the last step back, the
    branch that the episode took can use its own new target, so a change reaches the first step at once.
    """
    count = len(moves)
    visited = [np.tile(program.start(), (count, 1))]
    for step in range(program.steps - 1):
        visited.append(program.after(visited[-1], moves[:, step]))
    features = np.empty((program.steps * count, program.features(visited[0]).shape[1]), np.float32)
    paid, expected, otherwise = np.empty((3, program.steps, count), np.float32)
    stride = max(1, _ENTRIES_AT_ONCE // (count * program.moves * network.slowness))
    for first in range(0, program.steps, stride):
        raise_if_stopped()
        part = slice(first, first + stride)
        states = np.concatenate(visited[part])
        seen = features[first * count :][: len(states)] = program.features(states)
        costs = program.costs(states)
        estimates = network(seen, costs)
        if part.stop >= program.steps:
            estimates[-count:] = 0
        taken = np.arange(len(states)), moves.T[part].ravel()
        paid[part], expected[part] = costs[taken].reshape(-1, count), estimates[taken].reshape(-1, count)
        scores = costs + estimates
        scores[taken] = np.inf
        otherwise[part] = scores.min(axis=1).reshape(-1, count)
    direct = paid + (1 - _TRACE) * expected
    targets = np.zeros((program.steps, count), np.float32)
    for step in range(program.steps - 1, 0, -1):
        targets[step - 1] = np.minimum(direct[step] + _TRACE * targets[step], otherwise[step])
    return features, targets.ravel()


class _ReplayBuffer:
    """Distinct episodes, the best first. The worst make room."""

    def __init__(self, steps: int) -> None:
        self.moves, self.costs = np.zeros((0, steps), np.int64), np.zeros(0)
        self._fingerprint = np.random.default_rng(0).integers(1 << 62, size=steps)

    def add(self, moves: Array, costs: Array) -> None:
        moves, costs = np.concatenate([self.moves, moves]), np.concatenate([self.costs, costs])
        distinct = np.unique(moves @ self._fingerprint, return_index=True)[1]
        kept = distinct[np.argsort(costs[distinct], kind="stable")[:_POOL]]
        self.moves, self.costs = moves[kept], costs[kept]

    def sample(self, count: int, random: np.random.Generator) -> Array:
        return np.asarray(self.moves[(len(self.costs) * random.random(count) ** 3).astype(np.int64)])


@one_thread()
def train(
    program: Program,
    iterations: int,
    beam: int = 1,
    seed: int = 0,
    watch: Callable[[int, float], bool] = lambda iteration, cost: False,
    network: Literal["relu", "paper"] = "relu",
) -> Learned:
    """Takes `iterations` gradient steps. `watch` is told how far it is, and stops it by returning true."""
    random, inputs = np.random.default_rng(seed), program.features(program.start()[None]).shape[1]
    made: Network = (
        ValueNetwork(inputs, _HIDDEN, program.moves, random)
        if network == "relu"
        else SigmoidNetwork(inputs, _PAPER_WIDTH * program.steps, program.moves, random)
    )
    pool = _ReplayBuffer(program.steps)
    best, done, decodes = decode(program, made, 1), 0, 0
    curve = [(0.0, np.nan, best.cost, best.cost)]

    def stop() -> bool:
        return watch(done, best.cost)

    def raise_if_stopped() -> None:
        if stop():
            raise Stopped

    if not iterations:
        best = min(best, decode(program, made, beam, stop), key=lambda episode: episode.cost)
    while done < iterations and not stop():
        share = done / iterations
        epsilon = min(0.5, _EXPLORING_MOVES / program.steps * (1 + 3 * max(0.0, 1 - 4 * share)))
        try:
            fresh, costs = _explore(program, made, epsilon, random, raise_if_stopped)
            pool.add(fresh, costs)
            chosen = [best, Episode(fresh[0], float(costs[0]))]
            replayed = np.concatenate([fresh, pool.sample(_REPLAYED, random)])
            features, targets = _training_targets(program, made, replayed, raise_if_stopped)
        except Stopped:
            break
        moves, losses = replayed.T.ravel(), []
        for batch in np.array_split(random.permutation(len(moves)), _ROUND)[: iterations - done]:
            loss, gradient = made.gradient(features[batch], moves[batch], targets[batch])
            made.descend(gradient, _RATE * min(1.0, 2.1 - 2 * share))
            losses.append(loss)
            if stop():
                break
        done += len(losses)
        if done * _DECODES // iterations > decodes:
            decodes = done * _DECODES // iterations
            chosen.append(decode(program, made, beam, stop))
            pool.add(chosen[-1].moves[None], np.array([chosen[-1].cost]))
        best = min(chosen, key=lambda episode: episode.cost)
        curve.append((done, float(np.mean(losses)), float(costs[0]), best.cost))
    return Learned(best, done, np.array(curve))
