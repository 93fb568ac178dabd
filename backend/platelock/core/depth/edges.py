"""Put edges where the plate has them: hard ones in depth, soft ones in mattes."""

from __future__ import annotations

import cv2
import numpy as np

from platelock.core.depth.arrays import (
    Array,
    box_mean,
    floats,
    largest,
    least,
    masked_colour,
    namespace,
    positions,
    resize,
)
from platelock.core.movers.detection import around, box_of

_LEAST_JUMP = 1.1


def to_plate_size(disparity: Array, image: Array, radius: int, size: tuple[int, int]) -> Array:
    return enlarge(sharpen(disparity, image, radius), size)


def sharpen(disparity: Array, image: Array, radius: int) -> Array:
    """Turn each step that is blurred over `radius` pixels into a hard one, placed with the help of the image."""
    xp = namespace(disparity)
    near, far = _extremes(disparity, radius)
    wide_near, wide_far = _extremes(disparity, 2 * radius + 1)
    # A floor near the horizon is steep too, but it goes on climbing, where a step has levelled off.
    step = (near > _LEAST_JUMP * far) & (near - far > 0.6 * (wide_near - wide_far))
    at = positions(step)
    own, near, far = disparity[at], near[at], far[at]
    share = (own - far) / (near - far)
    by_colour, trust = _coverage(image, disparity > (wide_near + wide_far) / 2, radius, at)
    in_front = share - 0.5 + 1.5 * trust * (by_colour.clip(0, 1) - 0.5) > 0
    sharp = xp.asarray(disparity, copy=True)
    # A pixel that is already on a plateau, and stays on it, keeps its own value and with it the surface's slant.
    sharp[at] = xp.where(in_front, xp.where(share > 0.9, own, near), xp.where(share < 0.1, own, far))
    return sharp


def enlarge(disparity: Array, size: tuple[int, int]) -> Array:
    """Interpolate, but leave no value in the air between the two sides of a step."""
    if disparity.shape[::-1] == size:
        return disparity
    xp, smooth, (near, far) = namespace(disparity), resize(disparity, size), _extremes(disparity, 1)
    rows, columns = positions(resize((near > _LEAST_JUMP * far).view(xp.uint8), size, nearest=True).view(xp.bool))
    source = (2 * rows + 1) * len(near) // (2 * size[1]), (2 * columns + 1) * near.shape[1] // (2 * size[0])
    near, far = near[source], far[source]
    smooth[rows, columns] = xp.where(2 * smooth[rows, columns] > near + far, near, far)
    return smooth


def soft_edge(mask: np.ndarray, image: np.ndarray) -> np.ndarray:
    """A uint8 matte at the image's size, from a hard mask of any size."""
    matte = cv2.resize(mask.view(np.uint8) * np.uint8(255), image.shape[1::-1])
    if not mask.any():
        return matte
    radius = round(max(image.shape[:2]) / 640) + 1
    region = around(box_of(matte), 4 * radius, matte.shape)
    blurred = cv2.GaussianBlur(matte[region], (0, 0), 0.6 * radius)
    at = positions((blurred > 10) & (blurred < 245))
    by_colour, trust = _coverage(image[region], matte[region] > 127, radius, at)
    mixed = 0.5 + (2 - trust) * (blurred[at] / 255 - 0.5) + 1.2 * trust * (by_colour.clip(0, 1) - 0.5)
    matte[region] = cv2.threshold(blurred, 127, 255, cv2.THRESH_BINARY)[1]
    matte[region][at] = np.rint(255 * mixed.clip(0, 1))
    return matte


def _extremes(values: Array, radius: int) -> tuple[Array, Array]:
    return largest(values, radius), least(values, radius)


def _coverage(image: Array, inside: Array, radius: int, at: tuple[Array, ...]) -> tuple[Array, Array]:
    """At these pixels: where the colour lies from the local outside's (0) to the inside's (1), and how surely."""
    step, colours = max(radius // 2, 1), []  # the local colours are smooth, so a sample of the pixels gives them
    outside_or_edge, core = _extremes(inside.view(namespace(inside).uint8), step)
    for region in (core[::step, ::step], 1 - outside_or_edge[::step, ::step]):
        means = box_mean(masked_colour(image[::step, ::step], region), 4 * (radius // step) + 1)
        means = means[at[0] // step, at[1] // step]
        colours.append((255 * means[:, :3] / (means[:, 3:] + 1e-6), means[:, 3] > 0))
    (front, has_front), (back, has_back) = colours
    contrast, offset = front - back, floats(image[at]) - back
    strength = (contrast**2).sum(1) + 1e-6
    coverage = (offset * contrast).sum(1) / strength
    stray = ((offset - coverage.clip(0, 1)[:, None] * contrast) ** 2).sum(1)
    return coverage, (has_front & has_back) * strength / (strength + 300 + 4 * stray)
