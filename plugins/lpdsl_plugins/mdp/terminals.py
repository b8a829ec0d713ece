"""A state that appears only as `next` is terminal, so a typo there would give a wrong answer."""

from __future__ import annotations

import re
from collections import defaultdict

import lpdsl

#: Meant as terminal, even beside a state such as "hold" or "worn".
_USUAL = r"bust|dead|died|done|end|exit|fail|gone|goal|home|los[est]+|out|over|quit|sink|sold|stop|win|won"
#: Larger processes are written by programs.
_MOST_STATES = 20_000


def check_terminals(states: lpdsl.Index, acting: int, declared: lpdsl.Index | None) -> None:
    """The first `acting` states have actions, and the others are terminal."""
    labels = states.labels()[0].tolist()
    if declared is not None:
        if (strays := declared.locate(states)[acting:] < 0).any():
            name = states.key_text(acting + int(strays.argmax()))
            raise lpdsl.ModelError(f"the next state {name} has no actions, and is not in `terminal`")
        return
    named, ends = ([s for s in part if isinstance(s, str)] for part in (labels[:acting], labels[acting:]))
    by_case = {label.casefold(): label for label in named} if ends else {}
    spellings = defaultdict(list)
    for label in named if ends and len(labels) <= _MOST_STATES else ():
        for variant in _variants(label):
            spellings[variant].append(label)

    def near(label: str) -> list[str]:
        return [other for key in _variants(label) for other in spellings.get(key, ()) if other != label]

    for end in ends:
        if meant := by_case.get(end.casefold()):
            raise _typo_error(end, "differs only in case from", meant)
        # Where states are a letter apart on purpose, as "cell a" and "cell b" are, one more is no typo.
        if spellings and not re.fullmatch(_USUAL, end.casefold()):
            for meant in near(end):
                if not near(meant):
                    raise _typo_error(end, "looks like a misspelling of", meant)


def _variants(label: str) -> list[tuple[str, ...]]:
    """Two labels share a variant if they have the same numbers, and but for one typo the same letters."""
    letters, numbers = re.sub(r"[\W\d_]", "", label.casefold())[:40], re.findall(r"\d+", label)
    shorter = [letters[:n] + letters[n + 1 :] for n in range(len(letters))]
    return [(word, *numbers) for word in dict.fromkeys([letters, *shorter]) if len(letters) >= 3]


def _typo_error(end: str, how: str, state: str) -> lpdsl.ModelError:
    return lpdsl.ModelError(
        f'in `transitions`, the next state "{end}" {how} the state "{state}"',
        None,
        f'write them alike; or, if it is a terminal state, say so with `terminal = {{"{end}"}}`',
    )
