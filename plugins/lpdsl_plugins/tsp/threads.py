"""Keeps NumPy's matrix products on one thread."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """Our products are small and many. Threads gain nothing on them, and stall if another core is busy."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit
