"""The whole job, as the CLI and the worker both run it."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from platelock.cache import Cache, Entry
from platelock.contract.errors import BadInput
from platelock.contract.progress import CameraReady, Progress
from platelock.contract.settings import Settings
from platelock.contract.shot import Shot
from platelock.formats.folders import writable_folder
from platelock.formats.plate import open_plate
from platelock.formats.proxy import Proxy
from platelock.pipeline.camera import early_shot, solve_camera
from platelock.pipeline.job import Job
from platelock.pipeline.light import adapt_to_light
from platelock.pipeline.plate import playable_plate
from platelock.pipeline.result import publish_result
from platelock.stages import footage as footage_stage

_CAMERA_SHARE = 0.15  # of the time of a job with depth


def solve(footage: Path, output: Path, settings: Settings, progress: Progress) -> Path:
    """Returns the published shot.json."""
    output, with_depth = output.resolve(), settings.until == "depth"
    first = progress.part(0, _CAMERA_SHARE if with_depth else 0.97)
    job = _start(footage, output, settings, first.part(0, 0.08, "Reading the footage"))
    job = adapt_to_light(job, first.part(0.08, 0.08, "Reading the footage"))
    camera = solve_camera(job, first.part(0.08, 1, "Tracking features"))
    job.cache.end_of("camera")
    shot = Shot.load(camera.folder / "shot.json")
    progress.note(f"{shot.kind}. {shot.verdict}")
    parts: list[Entry] = []
    if with_depth:
        from platelock.pipeline.depth import solve_depth

        progress.listener(CameraReady(str(early_shot(job, camera, first.part(1, 1, "Solving the camera")))))
        shot, parts = solve_depth(job, camera, progress.part(_CAMERA_SHARE, 0.97, "Depth"))
    shot = replace(shot, plate=job.plate.describe(output / "v001"))
    if rewritten := playable_plate(job, progress.part(0.97, 0.98, "Writing the plate")):
        shot, parts = (
            replace(shot, plate=json.loads((rewritten.folder / "plate.json").read_bytes())),
            [*parts, rewritten],
        )
    for note in shot.notes:
        progress.note(note)
    return publish_result(job, shot, camera, parts, output, progress.part(0.98, 1, "Publishing"))


def _start(footage: Path, output: Path, settings: Settings, progress: Progress) -> Job:
    plate = open_plate(footage, settings.footage)
    plate.select(settings.footage.frames)  # refuses bad input before anything is written
    for name, folder in vars(settings.inputs).items():
        if folder and not Path(folder).is_dir():
            raise BadInput(f"The --{name.replace('_', '-')} folder {folder} does not exist.", "Check its path.")
    writable_folder(output)

    def decode(folder: Path) -> None:
        footage_stage.run(plate, settings.footage, folder, progress)

    cache = Cache(output / "cache")
    entry = cache.stage("footage", [footage_stage.VERSION, plate.fingerprint, settings.footage], decode, progress)
    return Job(settings, cache, plate, Proxy.open(entry.folder), entry.key)
