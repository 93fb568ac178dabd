"""The set on any frame."""

from __future__ import annotations

from bisect import bisect_left

import numpy as np

from platelock.core.depth.arrays import Runner
from platelock.core.depth.fill import spread
from platelock.core.depth.fuse import blend
from platelock.core.depth.rig import Rig
from platelock.formats.layers import Surfaces


def set_at(rig: Rig, depth: Surfaces, index: int, run: Runner) -> tuple[np.ndarray, np.ndarray]:
    """Disparity and weight, blended from the keyframes on either side so that nothing pops at one."""
    after = bisect_left(rig.keyframes, index)
    if rig.keyframes[after] == index:
        return depth[after][:2]
    late = (index - rig.keyframes[after - 1]) / (rig.keyframes[after] - rig.keyframes[after - 1])
    disparity, weight, _ = run(blend, depth[after - 1], depth[after], late, rig.views[index])
    return spread(disparity).clip(rig.farthest), weight
