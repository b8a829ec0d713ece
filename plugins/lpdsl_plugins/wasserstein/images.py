"""Images as distributions over their pixels."""

from __future__ import annotations

import warnings
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import lpdsl
from lpdsl import Array, Floats
from lpdsl_plugins.wasserstein.clouds import Cloud

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PIXELS = 1024 * 1024
#: To read these, Pillow may run their PostScript in Ghostscript.
_PROGRAMS = ("EPS", "IPTC")
_MEANINGS = {"light": "brightness", "dark": "darkness", "opaque": "opacity"}


def image_cloud(path: Path, argument: str, ink: str) -> Cloud:
    """Pixels are keyed by row and column, from 1 at the top left, and lie 1 apart."""
    mass, notes = image_masses(path, argument, ink)
    (height, width), total = mass.shape, float(mass.sum())
    keys = lpdsl.Index.range(1, height, "row").cross(lpdsl.Index.range(1, width, "column"))
    y, x = np.indices((height, width), np.float64).reshape(2, -1) + 1
    return Cloud(keys, mass.ravel() / total, {"x": x, "y": y}, (height, width), notes, total=total)


def image_masses(source: Path | Image, argument: str, ink: str) -> tuple[Floats, tuple[str, ...]]:
    """The mass of each pixel, from 0 to 1, and a note if `ink` had to be chosen."""
    if ink not in ("auto", *_MEANINGS):
        raise lpdsl.ModelError(f'`ink` must be "auto", "dark", "light" or "opaque", not {ink!r}')
    name = source.name if isinstance(source, Path) else "an image"
    light, alpha = _pixels(source, name, argument)
    notes: tuple[str, ...] = ()
    if ink == "auto":
        ink = "opaque" if _is_background(alpha < 0.1) else "dark" if _is_background(light > 0.9) else "light"
        notes = (f"The mass of {name} is its {_MEANINGS[ink]}.",)
    mass = alpha * {"light": light, "dark": 1 - light, "opaque": np.ones(1)}[ink]
    if not mass.any():
        hint = f"its mass is its {_MEANINGS[ink]}; `ink` chooses another"
        raise lpdsl.ModelError(f"the total mass of {name} in `{argument}` is zero", None, hint)
    return mass, notes


def _is_background(chosen: Array) -> bool:
    border = np.concatenate([chosen[0], chosen[-1], chosen[:, 0], chosen[:, -1]])
    return bool(border.mean() >= 0.75 and not chosen.all())


def _pixels(source: Path | Image, name: str, argument: str) -> tuple[Floats, Floats]:
    """Brightness and opacity, from 0 to 1, the way up that a viewer shows them."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(source) if isinstance(source, Path) else nullcontext(source) as stored,
        ):
            if stored.format in _PROGRAMS:
                raise UnidentifiedImageError
            if stored.width * stored.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(stored)
            if image.mode.startswith(("I", "F")):  # Deep greys, which a conversion would clip.
                light = np.asarray(image, np.float64)
                if not (light.min() >= 0 and light.max() < np.inf):
                    raise ValueError("a pixel is negative, or is not a finite number")
                return light / max(light.max(), 1 if image.mode == "F" else 65535), np.ones_like(light)
            both = np.asarray(image.convert("RGBA").convert("LA")) / 255
            return both[..., 0], both[..., 1]
    except Image.DecompressionBombError:
        message = f"{name} in `{argument}` has more than the limit of {MAX_PIXELS:,} pixels"
        raise lpdsl.ModelError(message, None, "scale it down") from None
    except UnidentifiedImageError:
        hint = f'for a table of points, write read("{name}")'
        raise lpdsl.ModelError(f"{name} in `{argument}` is not an image of pixels", None, hint) from None
    except (OSError, SyntaxError, ValueError, TypeError, NotImplementedError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise lpdsl.ModelError(
            f"cannot read {source if isinstance(source, Path) else name} for `{argument}`: {reason}"
        ) from None
