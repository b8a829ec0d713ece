"""Figures as images. Matplotlib is used without pyplot, so it needs no screen and keeps no state."""

from __future__ import annotations

import io
import logging
import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from lpdsl.core.block import Drawing

#: Widths in inches: across a page or in a file, beside a table, and on a phone.
WIDE, BESIDE, NARROW = 8.5, 4.4, 3.9
#: Marks in one artist, beyond which they are smaller as pixels than as shapes.
_MOST_SHAPES = 2000
#: Fonts of Linux, macOS and Windows, for the scripts that Matplotlib's own lacks.
_OTHER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Lohit Devanagari", "Noto Sans Thai"),
    *("Hiragino Sans", "Apple SD Gothic Neo", "Kohinoor Devanagari", "Thonburi"),
    *("Yu Gothic", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
)
# Matplotlib would print a line for each of those that has no bold face.
logging.getLogger("matplotlib.font_manager").addFilter(
    lambda record: not any(font in record.getMessage() for font in _OTHER_FONTS)
)


class Svg(NamedTuple):
    """An `<svg>` element whose text the browser draws, with its size in points."""

    markup: Markup
    width: float
    height: float


def _rendered(drawing: Drawing, kind: str, width: float, title: str = "", salt: str = "") -> bytes:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.font_manager import fontManager

    installed = set(fontManager.get_font_names())
    style: Any = {
        "font.family": ["DejaVu Sans", *(font for font in _OTHER_FONTS if font in installed), "sans-serif"],
        "svg.fonttype": "none",
        # Elements of one page must not share an id.
        "svg.hashsalt": f"{salt} {width}",
        "axes.titlesize": 11,
    }
    file = io.BytesIO()
    with matplotlib.rc_context(style), warnings.catch_warnings():
        # Without a font for a label, its width is only a guess, and a PNG file shows boxes for it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(width, min(5, 1.1 * width)), layout="constrained")
        drawing(figure)
        if title:
            figure.suptitle(title, x=0.01, ha="left", fontweight="bold", parse_math=False)
            figure.set_figheight(figure.get_figheight() + 0.3)
        for axes in figure.axes:
            for marks in (marks for marks in axes.collections if not marks.get_rasterized()):
                if max(len(marks.get_paths()), len(marks.get_offsets())) > _MOST_SHAPES:  # type: ignore[arg-type]
                    marks.set_rasterized(True)
            for line in axes.lines:
                if line.get_marker() not in ("", "None") and len(line.get_xydata()) > _MOST_SHAPES:  # type: ignore[arg-type]
                    line.set_rasterized(True)
        undated = dict.fromkeys(["Date", "Creator", "Format", "Type"]) if kind == "svg" else None
        figure.savefig(file, format=kind, dpi=140, metadata=undated)
    return file.getvalue()


def as_svg(drawing: Drawing, width: float, salt: str = "", title: str = "") -> Svg:
    """Matplotlib has escaped the text. `salt` must differ among the figures of a page."""
    document = _rendered(drawing, "svg", width, title, salt).decode()
    element = document[document.index("<svg") :]
    # Its numbered groups would repeat their ids, and its one style rule would reach the whole page.
    element = re.sub(r'<g id="[^"]*"', "<g", re.sub(r"<style[^>]*>[^<]*</style>", "", element, count=1))
    size = re.search(r'viewBox="0 0 (\S+) (\S+)"', element)
    assert size is not None
    element = element.replace("<svg", '<svg stroke-linejoin="round"', 1)
    return Svg(Markup(element), float(size[1]), float(size[2]))


def stacked(drawings: Sequence[tuple[str, Drawing]], kind: str) -> bytes:
    """The drawings one under another, each with its title, as the bytes of a "png" or "svg" file."""
    if kind == "svg":
        parts, top = [], 0.0
        images = [as_svg(drawing, WIDE, str(at), title) for at, (title, drawing) in enumerate(drawings)]
        for image in images:
            sized = re.sub(r'(width|height)="([\d.]+)pt"', r'\1="\2"', str(image.markup), count=2)
            parts.append(f'<g transform="translate(0 {top:g})">{sized}</g>')
            top += image.height
        right = max(image.width for image in images)
        size = f'width="{right:g}pt" height="{top:g}pt" viewBox="0 0 {right:g} {top:g}"'
        start = f'<?xml version="1.0" encoding="utf-8"?>\n<svg xmlns="http://www.w3.org/2000/svg" {size}>'
        return "\n".join([start, *parts, "</svg>\n"]).encode()
    from PIL import Image

    panels = [Image.open(io.BytesIO(_rendered(drawing, "png", WIDE, title))) for title, drawing in drawings]
    sheet = Image.new("RGB", (max(p.width for p in panels), sum(p.height for p in panels)), "white")
    for at, panel in enumerate(panels):
        sheet.paste(panel, (0, sum(above.height for above in panels[:at])))
    sheet.save(file := io.BytesIO(), "png")
    return file.getvalue()
