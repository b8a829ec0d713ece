"""Damaged files must be read, or refused with a `ModelError`: never a traceback, a hang or a flood of memory.

Each reader gets a few hundred seeded mutations. `LPDSL_FUZZ_SECONDS=600` keeps each going for that long.
"""

import itertools
import os
import random
import re
import time
import warnings
from pathlib import Path

import pytest

import lpdsl

ROOT = Path(__file__).parents[2]
SECONDS = float(os.environ.get("LPDSL_FUZZ_SECONDS", 0))
SLOWEST = 30
PIECES = (
    b'( ) [ ] { } , : ; . .. " "" | # \\ - + * / % ^ = == <= >= != < => 0 -1 1 2 0.5 007 1e308 1e-320 1e12 nan inf'
    b' 99999999999999999999 true null "2027-02-30" "9999-12-31" if then else for in not and or by cross union'
    b" sum( max( abs( count( default( prev( has( len( first( sort( any( lazy integer binary \xff \x00 \xe2\x80\xae"
).split() + [b"\n", b"\r", b"\t", b"", b"[]", b"{}"]  # fmt: skip


def mutated(rng, sample):
    tokens = re.findall(rb"[\w.]+|\s+|.", sample, re.DOTALL)
    words = [token for token in tokens if not token.isspace()]
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        at = rng.randrange(len(tokens))
        like = [word for word in words if word[:1].isalpha() == tokens[at][:1].isalpha()] or words
        span = slice(at, at + rng.choice([1, 1, 2, 5, 20]))
        source = rng.randrange(len(tokens))
        match rng.randrange(8):
            case 0 | 1 | 2:
                tokens[at] = rng.choice(like)
            case 3 | 4:
                tokens[at] = rng.choice(PIECES)
            case 5:
                tokens.insert(at, b" " + rng.choice(PIECES) + b" ")
            case 6:
                tokens[span] = [b""]
            case 7:
                tokens[at:at] = tokens[source : source + rng.randrange(1, 20)]
    damaged = b"".join(tokens)
    return damaged[: rng.randrange(len(damaged) + 1)] if rng.random() < 0.03 else damaged


def models(folder):
    for path in (ROOT / "models").glob("*-*.csv"):
        (folder / path.name).write_bytes(path.read_bytes())
    texts = [path.read_bytes() for path in sorted((ROOT / "models").glob("*.lpm"))]

    def read(path):
        problem = lpdsl.compile(path)
        problem.whole()
        problem._repr_html_()

    return [(".lpm", text) for text in texts if b"\nuse " not in text], read


def tables(folder):
    import polars as pl

    frame = pl.read_csv(ROOT / "models" / "network-lanes.csv", infer_schema=False)
    texts = [
        (".csv", frame.write_csv()),
        (".csv", frame.write_csv(separator=";")),
        (".json", frame.write_json()),
    ]
    samples = [(ending, text.encode()) for ending, text in texts]
    for ending, write in ((".xlsx", frame.write_excel), (".parquet", frame.write_parquet)):
        write(folder / f"sample{ending}")
        samples.append((ending, (folder / f"sample{ending}").read_bytes()))
    model = """
        table lanes[origin, destination]
        var x[l in lanes] >= default(lanes.fee[l], 0), <= lanes.capacity[l] * lanes.unit_cost[l]
    """
    return samples, lambda path: lpdsl.compile(text=model, data={"lanes": path})


def solver_files(folder):
    from lpdsl.files import write_problem

    for ending in (".mps", ".lp"):
        write_problem(lpdsl.compile(ROOT / "models" / "lot_sizing.lpm"), folder / f"sample{ending}")
    return [(path.suffix, path.read_bytes()) for path in sorted(folder.glob("sample.*"))], lpdsl.compile


@pytest.mark.parametrize("reader", [models, tables, solver_files], ids=lambda reader: reader.__name__)
def test_a_damaged_file_gets_a_clear_error(reader, tmp_path):
    samples, read = reader(tmp_path)
    deadline, refused = time.monotonic() + SECONDS, 0
    for seed in itertools.takewhile(
        lambda seed: seed < 300 or time.monotonic() < deadline, itertools.count()
    ):
        rng = random.Random(seed)
        ending, sample = rng.choice(samples)
        (path := tmp_path / f"damaged{ending}").write_bytes(mutated(rng, sample))
        started = time.process_time()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", lpdsl.ModelWarning)
                read(path)
        except lpdsl.ModelError as error:
            assert str(error).strip()
            refused += 1
        except BaseException as error:
            error.add_note(f"seed {seed}, {path}")
            raise
        assert time.process_time() - started < SLOWEST, f"seed {seed}"
    print(f"{seed + 1:,} files, {refused:,} refused")
    assert 0 < refused <= seed
