"""First depth for a camera that travels: sweep each keyframe, keep what other keyframes confirm, and fill the rest."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from platelock.core.depth import pairs
from platelock.core.depth.arrays import Runner
from platelock.core.depth.fill import complete, fit_affine
from platelock.core.depth.fuse import Surface, support, with_borrowed
from platelock.core.depth.relative import without_movers
from platelock.core.depth.rig import Rig
from platelock.core.depth.sky import find_sky
from platelock.core.depth.sweep import sweep
from platelock.formats.layers import Layer, Surfaces
from platelock.formats.set_pictures import SetPictures

VERSION = 4
_SKY_WEIGHT = 0.5
_AGREED = 0.025  # of the disparity
_SHIFTS_PER_PLANE_PX = (0.6, 1.8)  # a short baseline to match by, and a long one to measure by


def sweep_keyframe(pictures: SetPictures, planes: int, run: Runner, key: int, folder: Path) -> None:
    """Leaves the layer "swept"."""
    rig = pictures.rig
    index = rig.keyframes[key]
    typical, nearest = rig.typical[index], rig.nearest(index)
    parallaxes = [shift * planes * typical / nearest / max(rig.size) for shift in _SHIFTS_PER_PLANE_PX]
    sources = [pictures[other] for other in pairs.choose_sources(index, rig.views, typical, parallaxes)]
    Layer(folder, "swept")[key] = np.stack(sweep(pictures[index], sources, nearest, planes, run))


def check_keyframe(rig: Rig, swept: Surfaces, run: Runner, key: int, folder: Path) -> None:
    """Leaves the layer "checked"."""
    own = swept[key]
    backing = run(support, own, [swept[other] for other in rig.neighbours(key, 3)], _AGREED)
    weight = own.weight * (0.02 + 1.5 * np.sqrt(backing)).clip(0, 1)
    Surfaces(Layer(folder, "checked"), rig.key_views)[key] = own.disparity, weight


def fill_keyframe(
    pictures: SetPictures, checked: Surfaces, prior: Layer, fuse: bool, run: Runner, key: int, folder: Path
) -> None:
    """Leaves the layer "start": disparity everywhere, with a weight from 0 to 1 for how sure the images make it."""
    rig, picture = pictures.rig, pictures.key(key)
    others = rig.neighbours(key, 3) if fuse else []
    borrowed = [(checked[other], pictures.key(other).grey) for other in others]
    disparity, weight, _ = run(with_borrowed, checked[key], picture.grey, picture.static, borrowed)
    weight = (weight / 1.5).clip(0, 1)
    _add_solved_points(rig, key, disparity, weight)
    shape = without_movers(prior[key], picture.static) if key in prior else None
    image = picture.painted_out()
    disparity = complete(disparity, weight, image, shape, rig.farthest)
    sky = find_sky(image, Surface(disparity, weight, picture.view))
    start = Surfaces(Layer(folder, "start"), rig.key_views)
    start[key] = np.where(sky, rig.farthest, disparity), np.where(sky, _SKY_WEIGHT, weight)


def scale_prior(rig: Rig, prior: Layer, key: int, folder: Path) -> None:
    """The paper's start: the prior alone, brought to the solved points' scale. With no prior, a flat wall."""
    wall = np.full(rig.size[::-1], rig.typical[rig.keyframes[key]], np.float32)
    disparity, weight = wall.copy(), np.zeros_like(wall)
    _add_solved_points(rig, key, disparity, weight)
    scale, shift = fit_affine(prior[key], disparity, weight) if key in prior and weight.any() else (0, 0)
    scaled = scale * prior[key] + shift if scale > 0 else wall
    Surfaces(Layer(folder, "start"), rig.key_views)[key] = scaled.clip(rig.farthest), weight


def _add_solved_points(rig: Rig, key: int, disparity: np.ndarray, weight: np.ndarray) -> None:
    pixels, solved = rig.solved_points(rig.keyframes[key])
    x, y = np.rint(pixels).astype(int).T
    disparity[y, x], weight[y, x] = solved, 1
