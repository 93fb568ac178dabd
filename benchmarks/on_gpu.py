"""Time the torch stages on a GPU, and check them against the CPU: python benchmarks/on_gpu.py DIR --models FOLDER

DIR is the output of `platelock solve` with default settings, copied from any machine: its cache holds the camera and
the flow. FOLDER holds a folder of weights for each model, named as on the Hub (detr-resnet-50, sam2.1-hiera-tiny,
dinov2-small, Depth-Anything-V2-Small-hf); one that is absent is left out. This needs no network, pycolmap, av or pyzmq.
Exits with 1 if the two devices disagree.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from platelock.contract.progress import Progress
from platelock.contract.settings import Settings
from platelock.contract.shot import Shot, Tracks
from platelock.core.depth.rig import Rig
from platelock.formats.layers import Labels, Layer, Surfaces
from platelock.formats.proxy import Proxy
from platelock.formats.set_pictures import SetPictures
from platelock.models import catalog
from platelock.models.runtime import choose_device, imagenet_batch
from platelock.stages.train import samples
from platelock.stages.train.inputs import Inputs
from platelock.stages.train.network import Training

Check = Callable[[str], np.ndarray]  # a device's name, to an output that should not depend on it
SETTINGS = Settings()


def read_inputs(output: Path) -> Inputs:
    def newest(stage: str) -> Path:
        found = sorted(output.glob(f"cache/{stage}-*/complete.json"), key=os.path.getmtime)
        if not found:
            raise SystemExit(f"{output} holds no finished {stage} stage. Run `platelock solve` into it first.")
        return found[-1].parent

    camera, prior, start = newest("camera"), newest("prior"), Layer(newest("start"), "start")
    shot, tracks = Shot.load(camera / "shot.json"), Tracks.load(camera / "tracks.npz")
    rig = Rig(shot, tracks, start[0].shape[:0:-1], SETTINGS.depth.keyframe_gap)
    pictures = SetPictures(rig, Proxy.open(newest("footage")), Labels(newest("movers")))
    layers = Layer(newest("flow"), "flow"), Layer(prior, "prior"), Layer(prior, "features"), Layer(prior, "measured")
    return Inputs(pictures, Surfaces(start, rig.key_views), *layers, None, 0)


def checks(inputs: Inputs, models: Path) -> dict[str, Check]:
    from platelock.models.detr import Detr
    from platelock.models.prior import Prior
    from platelock.models.sam import Sam

    image, size = inputs.pictures.proxy[0], inputs.pictures.proxy.size
    folders = {model: models / Path(model.name).name for model in catalog.MODELS}

    def detect(device: str) -> np.ndarray:
        found = Detr(folders[catalog.DETR], device, SETTINGS.masks.megapixels)(image)
        return np.array([1 + max((each.score for each in found), default=0)])

    def cut(device: str) -> np.ndarray:
        box = np.array([[0.3, 0.2, 0.7, 0.9]]) * (size * 2)
        return Sam(folders[catalog.SAM], device, SETTINGS.masks.megapixels)(image, box)

    def prior(folder: Path) -> Check:
        def run(device: str) -> np.ndarray:
            model = Prior(folder, torch.device(device), SETTINGS.depth.prior_megapixels)
            disparity, features = model(imagenet_batch(image, model.input_size(size), torch.device(device)))
            return (features if disparity is None else disparity).cpu().numpy()

        return run

    def train(device: str) -> np.ndarray:
        with TemporaryDirectory() as scratch:
            for key in range(len(inputs.start.views)):
                samples.write(inputs, SETTINGS.training.megapixels, None, key, Path(scratch))
            training = Training(inputs, SETTINGS.training, device, Path(scratch))
            training.learn(Path(scratch), Progress())
            training.apply(0, Path(scratch))
            return Layer(Path(scratch), "trained")[0][0]

    each = {catalog.DETR: detect, catalog.SAM: cut}
    present = {model.name: each.get(model) or prior(folder) for model, folder in folders.items() if folder.is_dir()}
    return present | {"training": train}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--device", default="cuda", choices=("cuda", "mps", "cpu"))
    arguments = parser.parse_args()
    device, worst = choose_device(arguments.device).type, 0.0
    print(f"| Stage, with loading | cpu s | {device} s | Difference |\n| --- | --- | --- | --- |")
    for name, check in checks(read_inputs(arguments.output), arguments.models).items():
        outputs, seconds = [], []
        for each in ("cpu", device):
            started = time.perf_counter()
            outputs.append(check(each))
            seconds.append(time.perf_counter() - started)
        difference = np.nan_to_num(np.abs(outputs[1] - outputs[0]).mean() / np.abs(outputs[0]).mean(), nan=1)
        worst = max(worst, difference)
        print(f"| {name} | {seconds[0]:.1f} | {seconds[1]:.1f} | {difference:.1%} |", flush=True)
    return int(worst > 0.08)  # bfloat16 differs from float32 by a few per cent


if __name__ == "__main__":
    raise SystemExit(main())
