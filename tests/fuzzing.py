"""Seeded damage to sample files, and the check that a reader takes it well."""

import itertools
import json
import os
import random
import re
import time
import warnings

import lpdsl

SECONDS = float(os.environ.get("LPDSL_FUZZ_SECONDS", 0))
SLOWEST = 30
MEMORY = 3 << 30
WORDS = b"""
    ( ) [ ] { } , : ; . .. " "" | # \\ - + * / % ^ = == <= >= != < => 0 -1 1 2 0.5 007 1e308 1e-320 1e12 nan
    inf 99999999999999999999 true null "2027-02-30" "9999-12-31" if then else for in not and or by cross union
    sum( max( abs( count( default( prev( has( len( first( sort( any( lazy integer binary \xff \x00 [] {}
"""
PIECES = [*WORDS.split(), b"\n", b"\r", b"\t", b""]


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


def damaging(samples):
    def damage(rng):
        ending, sample = rng.choice(samples)
        return ending, mutated(rng, sample)

    return damage


VALUES = [None, True, 0, -1, 1, 2, 0.5, 1e-300, 1e30, 1e99, 2**53, 10**30, "", "a", "\ud800", [], [[]], {}]


def texts(samples):
    return damaging([(".json", sample) for sample in samples])


def values(samples):
    """Sound JSON with some values replaced, which gets further than damaged text does."""

    def places(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    def damage(rng):
        document = json.loads(rng.choice(samples))
        for node, key in rng.sample(list(places(document)), rng.choice([1, 1, 2])):
            node[key] = rng.choice(VALUES)
        return ".json", json.dumps(document).encode()

    return damage


def check_reader(reader, folder):
    """`reader(folder)` gives a maker of files from a random generator, and a function that reads one."""
    make, read = reader(folder)
    if SECONDS:
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    deadline, refused = time.process_time() + SECONDS, 0
    for seed in itertools.takewhile(
        lambda seed: seed < 300 or time.process_time() < deadline, itertools.count()
    ):
        ending, content = make(random.Random(seed))
        (path := folder / f"damaged{ending}").write_bytes(content)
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
