"""PNG images as distributions over their pixels."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np

import lpdsl
from lpdsl_plugins.wasserstein.clouds import Cloud
from lpdsl_plugins.wasserstein.plans import Array, Floats

MAX_PIXELS = 1024 * 1024
_MEANINGS = {"light": "brightness", "dark": "darkness", "opaque": "opacity"}


def image_cloud(path: Path, argument: str, ink: str) -> Cloud:
    """Pixels are keyed by row and column, from 1 at the top left, and lie 1 apart."""
    light, alpha = _pixels(path, argument)
    notes: tuple[str, ...] = ()
    if ink == "auto":
        ink = "opaque" if _is_background(alpha < 0.1) else "dark" if _is_background(light > 0.9) else "light"
        notes = (f"The mass of {path.name} is its {_MEANINGS[ink]}.",)
    mass = (alpha * {"light": light, "dark": 1 - light, "opaque": np.ones(1)}[ink]).ravel()
    if not mass.any():
        hint = f"its mass is its {_MEANINGS[ink]}; `ink` chooses another"
        raise lpdsl.ModelError(f"the total mass of {path.name} in `{argument}` is zero", None, hint)
    height, width = light.shape
    keys = lpdsl.Index.range(1, height, "row").cross(lpdsl.Index.range(1, width, "column"))
    y, x = np.indices((height, width), np.float64).reshape(2, -1) + 1
    return Cloud(keys, mass / mass.sum(), {"x": x, "y": y}, (height, width), notes)


def _is_background(chosen: Array) -> bool:
    border = np.concatenate([chosen[0], chosen[-1], chosen[:, 0], chosen[:, -1]])
    return bool(border.mean() >= 0.75 and not chosen.all())


def _pixels(path: Path, argument: str) -> tuple[Floats, Floats]:
    """Brightness and opacity, from 0 to 1."""
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG"]) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.mode.startswith("I"):  # 16 bits of grey, which a conversion would clip.
                light = np.asarray(image) / 65535
                return light, np.ones_like(light)
            both = np.asarray(image.convert("RGBA").convert("LA")) / 255
            return both[..., 0], both[..., 1]
    except Image.DecompressionBombError:
        message = f"{path.name} in `{argument}` has more than the limit of {MAX_PIXELS:,} pixels"
        raise lpdsl.ModelError(message, None, "scale it down") from None
    except UnidentifiedImageError:
        hint = f'for a table of points, write read("{path.name}")'
        raise lpdsl.ModelError(f"{path.name} in `{argument}` is not a PNG image", None, hint) from None
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise lpdsl.ModelError(f"cannot read {path} for `{argument}`: {reason}") from None
