"""A job and its batches as bytes for a worker, functions of the user's script or notebook included."""

from __future__ import annotations

import pickle
from typing import Any

import cloudpickle

import lpdsl
from lpdsl.core.errors import ModelError
from lpdsl.plugin import registry
from lpdsl.sweeps.job import Job


def packed(things: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(things))
    except Exception as fault:
        raise ModelError(f"cannot send the sweep to a worker: {fault}", None, "use one job") from fault


def unpacked(parcel: bytes) -> Any:
    return pickle.loads(parcel)


def parcel_of(job: Job) -> bytes:
    return packed((lpdsl.__version__, packed((job, registry.registered()))))


def job_of(parcel: bytes) -> Job:
    """Also gives this process the plugins that were registered where the sweep began."""
    version, inner = unpacked(parcel)
    if version != lpdsl.__version__:
        raise ModelError(f"a worker has lpdsl {lpdsl.__version__}, and this sweep needs {version}")
    contents: tuple[Job, list[registry.Offer]] = unpacked(inner)
    registry.adopt(contents[1])
    return contents[0]
