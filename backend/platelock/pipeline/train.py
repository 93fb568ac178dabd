"""The training's part of a job."""

from __future__ import annotations

from pathlib import Path

from platelock.cache import Entry
from platelock.contract.progress import Progress
from platelock.pipeline.job import Job
from platelock.stages import train
from platelock.stages.train.inputs import Inputs


def train_depth(job: Job, inputs: Inputs, input_keys: list[str], progress: Progress) -> Entry:
    settings = job.settings

    def build(folder: Path) -> None:
        train.run(inputs, settings.training, settings.depth.fuse, settings.device, folder, progress)

    return job.cache.stage("training", [train.VERSION, input_keys, settings.training], build, progress)
