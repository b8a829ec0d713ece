"""An lpdsl plugin: cutting stock by column generation, and a transform that scales rows."""

from collections.abc import Callable

import lpdsl
from lpdsl_template.cutting import cutting_stock
from lpdsl_template.scaling import rescale


@lpdsl.hookimpl
def lpdsl_builders() -> dict[str, Callable[..., lpdsl.Block]]:
    return {"cutting_stock": cutting_stock}


@lpdsl.hookimpl
def lpdsl_transforms() -> dict[str, Callable[..., lpdsl.Reduction]]:
    return {"rescale": rescale}
