"""Proved tours, beside OR-Tools CP-SAT and a plain HiGHS subtour loop.

Run as `python benchmarks/tsp_exact.py [CAP]` for the TSPLIB instances of 50 to 320 cities. A peer gets CAP
seconds for each, or as long as the other peer took. Where both run out, the ratio is a lower bound.
`python benchmarks/tsp_exact.py large` proves the other instances of up to 666 cities, without peers.

lpdsl's time covers reading the file, solving and verifying. A peer's starts from the matrix of distances.
Neither includes imports.
"""

from __future__ import annotations

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import tsp_peers
from harness import geometric_mean, print_heading, print_row, timed
from tsplib_data import model_of, optima, path_of

#: Nineteen instances and two peers then take under three minutes.
CAP = 5.0


def proved(name: str, repeats: int) -> float:
    import lpdsl

    seconds, result = timed(lambda: lpdsl.solve(text=model_of(name), time_limit=600), repeats, budget=1.0)
    assert (result.status, result.objective) == ("optimal", optima()[name]), (name, result)
    return seconds


def beside_peers(instances: dict, cap: float) -> None:
    print_heading(["instance", "cities", "lpdsl, s", "CP-SAT, s", "HiGHS loop, s", "best peer / lpdsl"])
    ratios, capped = [], 0
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as first, ProcessPoolExecutor(1, context) as second:
        for name, instance in instances.items():
            ours, best, cells = proved(name, 3), cap, []
            for process, peer in ((first, tsp_peers.cp_sat), (second, tsp_peers.highs_loop)):
                found = process.submit(peer, instance.matrix, instance.fixed, best).result()
                assert found is None or found[0] == optima()[name], (name, peer, found)
                cells.append(f"> {best:.3g}" if found is None else found[1])
                best = best if found is None else min(best, found[1])
            capped += best == cap
            ratios.append(best / ours)
            print_row(name, instance.size, ours, *cells, f"{'> ' * (best == cap)}{ratios[-1]:.3g}")
    bound = (
        f"at least, since both peers ran out of time on {capped} of {len(ratios)}" if capped else "exactly"
    )
    print(f"\nGeometric mean: {geometric_mean(ratios):.3g}× ({bound}).")


def main(argument: str) -> None:
    # Imported here, since the peers' processes import this file too.
    from lpdsl_plugins.tsp.tsplib import read_tsplib

    instances = sorted(
        ((name, read_tsplib(path_of(name))) for name in optima()), key=lambda pair: pair[1].size
    )
    proved("a280", 1)
    if argument != "large":
        beside_peers({name: it for name, it in instances if 50 <= it.size <= 320}, float(argument))
        return
    print_heading(["instance", "cities", "lpdsl, s"])
    for name, instance in instances:
        if instance.size < 50 or 320 < instance.size <= 666:
            print_row(name, instance.size, proved(name, 1))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else str(CAP))
