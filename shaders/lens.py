"""The solved lens as nodes, for the depth mesh and for the composite."""

from __future__ import annotations

from collections.abc import Generator, Iterator

import numpy as np

from platelock.contract.shot import Shot

from .graph import Graph, Wire

_NEWTON_STEPS = 4


def build(graph: Graph, shot: Shot) -> Iterator[None]:
    """From U and V on the plate (0 to 1, V up) to the ray through it (x right, y down, z of one).

    Also gives where a pinhole camera with the same focal length sees that ray.
    """
    solved = [frame for frame in shot.frames if frame.solved]
    frames = np.array([frame.frame for frame in solved])
    K = np.array([frame.K for frame in solved]) / [[shot.width], [shot.height], [1]]
    entries = {"fx": (0, 0), "fy": (1, 1), "cx": (0, 2), "cy": (1, 2)}
    fx, fy, cx, cy = (graph.keyed(name, frames, K[:, row, column]) for name, (row, column) in entries.items())
    distortion = np.array([frame.distortion for frame in solved])
    terms = {
        name: graph.keyed(name, frames, values)
        for name, values in zip(("k1", "k2", "p1", "p2", "k3"), distortion.T, strict=True)
        if values.any()
    }
    x, y = (graph.input("U") - cx) / fx, (1 - graph.input("V") - cy) / fy
    if terms:
        x, y = yield from _undistort(x, y, terms)
    graph.output("Ray X", x)
    graph.output("Ray Y", y)
    graph.output("Pinhole U", x * fx + cx)
    graph.output("Pinhole V", 1 - (y * fy + cy))


def _undistort(seen_x: Wire, seen_y: Wire, terms: dict[str, Wire]) -> Generator[None, None, tuple[Wire, Wire]]:
    """Newton's method on the radius, with nodes only for the terms that this lens has."""
    x, y = seen_x, seen_y
    radial = [(power, terms[f"k{power}"]) for power in (1, 2, 3) if f"k{power}" in terms]
    for _ in range(_NEWTON_STEPS):
        yield
        r2 = x * x + y * y
        stretch: Wire | float = 1.0
        slope: Wire | float = 1.0
        for power, k in radial:
            term = k * (r2 if power == 1 else r2.graph.math("POWER", r2, power))
            stretch, slope = term + stretch, term * (2 * power + 1) + slope
        miss_x, miss_y = seen_x - x * stretch, seen_y - y * stretch
        if "p1" in terms:
            miss_x, miss_y = miss_x - terms["p1"] * x * y * 2, miss_y - terms["p1"] * (r2 + y * y * 2)
        if "p2" in terms:
            miss_x, miss_y = miss_x - terms["p2"] * (r2 + x * x * 2), miss_y - terms["p2"] * x * y * 2
        slope = r2.graph.math("MAXIMUM", slope, 0.1)
        x, y = x + miss_x / slope, y + miss_y / slope
    return x, y
