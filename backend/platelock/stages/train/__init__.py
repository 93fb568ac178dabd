"""From the first depth to the keyframes' final one: train on this shot, obey measured depth, and fuse."""

from __future__ import annotations

from pathlib import Path

from platelock.contract.progress import Progress
from platelock.contract.settings.training import TrainingSettings
from platelock.core.depth.finish import agree, obey_measurements
from platelock.core.depth.measures import measure
from platelock.core.parallel import for_each
from platelock.formats.layers import Layer, Surfaces, write_facts
from platelock.stages.train.inputs import Inputs

VERSION = 1
_REACH = 3  # keyframes on each side that have a say


def run(inputs: Inputs, settings: TrainingSettings, fuse: bool, device: str, folder: Path, progress: Progress) -> None:
    """Leaves the layer "depth", and the measures before and after."""
    pictures, rig = inputs.pictures, inputs.pictures.rig
    keys = range(len(rig.keyframes))
    trained, final = inputs.start, Surfaces(Layer(folder, "depth"), rig.key_views)
    scratch = Surfaces(Layer(folder, "trained"), rig.key_views)
    if settings.epochs and inputs.flow.pairs():
        from platelock.models.runtime import choose_device
        from platelock.stages.train.network import refine

        refine(inputs, settings, choose_device(device), scratch, progress.part(0, 0.85))
        trained = scratch

    def finish(key: int) -> None:
        others = rig.neighbours(key, _REACH) if fuse else []
        surface = agree(trained[key], [trained[other] for other in others])
        nearby = range(rig.keyframes[max(key - 2 * _REACH, 0)], rig.keyframes[min(key + 2 * _REACH, keys[-1])] + 1)
        points = [inputs.measured[index] for index in nearby if index in inputs.measured]
        final[key] = obey_measurements(surface, points) if points else surface

    for_each(finish, keys, progress.part(0.85, 1))
    scratch.layer.discard()
    figures = {
        f"{name}_{when}": value
        for when, surfaces in (("before", inputs.start), ("after", final))
        for name, value in measure(rig, ((surfaces[key].disparity, pictures.key(key)) for key in keys)).items()
    }
    write_facts(folder, figures=figures)
