"""An ellipsoid, and the smallest one that holds its part between two parallel planes."""

from __future__ import annotations

import math

import numpy as np

from lpdsl import Floats

#: A thinner slice, as a share of the ellipsoid's width, would lose its digits to cancellation.
_THINNEST = 1e-3


class Ellipsoid:
    """The points `centre + axes @ u` with |u| ≤ 1.

    The usual matrix, `axes @ axes.T`, squares the condition number, and soon turns indefinite.
    """

    def __init__(self, dimension: int, radius: float) -> None:
        self.centre: Floats = np.zeros(dimension)
        self.axes: Floats = radius * np.eye(dimension)
        #: The logarithm of the radius of a ball with the same volume.
        self.log_radius = math.log(radius)

    def reach(self, normal: Floats) -> float:
        """How far `normal @ x` can lie from its value at the centre."""
        image = normal @ self.axes
        return math.sqrt(image @ image)

    def cut(self, normal: Floats, low: float, high: float) -> bool:
        """Keeps the part with `low <= normal @ (x - centre) <= high`. Says whether there is any."""
        image = normal @ self.axes
        reach = math.sqrt(image @ image)
        if low >= reach or high <= -reach or low > high:
            return False
        n, a, b = len(image), max(low / reach, -1.0), min(high / reach, 1.0)
        if b - a < _THINNEST:
            a, b = max(a - _THINNEST / 2, -1.0), min(b + _THINNEST / 2, 1.0)
        if a * b <= -1 / n:
            return True
        if n == 1:
            shift, across, along = (a + b) / 2, 1.0, (b - a) / 2
        else:
            root = math.sqrt((1 - a * a) * (1 - b * b) + (n * (b * b - a * a) / 2) ** 2)
            flattening = (n + 2 * (1 - (n * (b - a) / 2) ** 2) / (1 + a * b + root)) / (n + 1)
            across = n * math.sqrt((1 - (a * a + b * b) / 2 + root / n) / (n * n - 1))
            shift, along = flattening * (a + b) / 2, math.sqrt(1 - flattening)
        image /= reach
        axis = self.axes @ image
        self.centre = self.centre + shift * axis
        self.axes -= ((1 - along) * axis)[:, None] * image
        self.axes *= across
        self.log_radius += math.log(across) + math.log(along) / n
        return True

    def confine(self, half_side: float) -> bool:
        """Cuts with the side of a cube that is furthest overrun. Says whether anything is left.

        Every cut lengthens the other axes, and one that no row ever shortens would swamp the rest.
        """
        reaches = np.linalg.norm(self.axes, axis=1)
        side = int(np.argmax(reaches / len(reaches) + np.abs(self.centre)))
        normal = np.zeros(len(reaches))
        normal[side] = 1
        return self.cut(normal, -half_side - self.centre[side], half_side - self.centre[side])
