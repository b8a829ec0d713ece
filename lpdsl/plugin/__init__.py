"""The plugin host: finds builders, transforms, methods and commands, and runs a problem through them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lpdsl.core.block import Block
    from lpdsl.core.problem import Call


def build_block(call: Call) -> Block:
    """The block of a `use` statement."""
    # A model that names no plugin must not pay for importing the registry.
    from lpdsl.plugin.ready import build
    from lpdsl.plugin.registry import find

    offer = find("builder", call.name, call.span)
    return build(offer.function, call, offer.origin)
