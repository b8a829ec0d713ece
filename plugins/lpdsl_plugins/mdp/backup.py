"""The Bellman backup, with temporary action elimination.

If the values have moved by between `low` and `high` since the last full backup, no choice has gained more
than γ·(high − low) on another. So one that was further behind the policy's choice need not be computed.
"""

from __future__ import annotations

import numpy as np

from lpdsl import Floats, Ints
from lpdsl_plugins.mdp.arrays import Moves, greatest, least
from lpdsl_plugins.mdp.process import Process

#: Picking out rows pays while they are fewer than this share of all.
_FEW_RIVALS = 0.08
#: With fewer probabilities for each state, a full backup is as quick as the search for rivals.
_LEAST_ENTRIES = 100


class Backup:
    def __init__(self, process: Process, moves: Moves, reward: Floats, discount: float) -> None:
        self._process, self._moves, self._reward, self._discount = process, moves, reward, discount
        #: The values at the last full backup, and what each choice was worth then.
        self._last: tuple[Floats, Floats] | None = None

    def __call__(self, values: Floats, policy: Ints, chosen: Moves) -> Floats:
        """What each choice is worth, or -inf for some that cannot beat `policy`, whose moves are `chosen`."""
        ahead, reward = self._discount * values, self._reward
        if (rivals := self._rivals(ahead, policy)) is None:
            worth: Floats = self._moves @ ahead
            worth += reward
            self._last = ahead, worth
            return worth
        worth = np.full(len(reward), -np.inf)
        worth[policy] = reward[policy] + chosen @ ahead
        worth[rivals] = reward[rivals] + self._moves[rivals] @ ahead
        return worth

    def _rivals(self, ahead: Floats, policy: Ints) -> Ints | None:
        if self._last is None or self._discount == 1 or self._moves.size < _LEAST_ENTRIES * len(policy):
            return None
        process, (before, worth) = self._process, self._last
        low, high = least(drift := ahead - before), greatest(drift)
        if not process.is_closed:  # A terminal state's value has not moved.
            low, high = min(low, 0), max(high, 0)
        is_rival = worth >= (worth[policy] - (high - low)).repeat(process.counts)
        is_rival[policy] = False
        return np.flatnonzero(is_rival) if np.count_nonzero(is_rival) <= _FEW_RIVALS * len(worth) else None
