"""From a solved camera to depth, mattes and geometry. Each step is a cached stage."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from platelock.cache import Entry
from platelock.contract.errors import BadInput
from platelock.contract.progress import Note, Progress
from platelock.contract.shot import Frame, Shot, Tracks
from platelock.core.depth.rig import Rig, size_for
from platelock.formats.layers import Labels, Layer, Surfaces, read_facts
from platelock.formats.set_pictures import SetPictures
from platelock.formats.side_input import SideInput
from platelock.models import catalog
from platelock.models.segmenter import Segmenter
from platelock.pipeline.job import Job
from platelock.pipeline.train import train_depth
from platelock.stages import flow, frames, masks, measured, points, preview, prior, steady, stereo
from platelock.stages.masks.clicks import read_clicks
from platelock.stages.train.inputs import Inputs

Build = Callable[[Path, Progress], None]

# A farm's tasks between the camera and publishing, in order, and whether each splits into chunks.
TASKS = {
    "masks": True,
    "movers": False,
    "mattes": True,
    "prior": True,
    "stereo": True,
    "start": False,
    "flow": True,
    "training": False,
    "depth": True,
}

_NO_DEPTH = (
    "There is no depth: the camera does not travel, and there is no depth prior to stand in for parallax. "
    "Give one with --prior, or fetch Depth Anything with `platelock doctor`."
)


def mover_masks(job: Job, progress: Progress) -> Entry:
    """Masks that need no camera, as `Labels`: the user's own, or those of people, animals and vehicles."""
    progress = progress.part(0, 1, "Masking movers")
    if own := job.side_input("masks", progress):
        return _own_masks(job, own, progress)
    segmenter = Segmenter.choose(job.settings.masks, job.settings.device, progress)
    living = _living_masks(job, segmenter, progress.part(0, 0.8))
    build = partial(masks.add_vehicles, job.proxy, living.folder, segmenter)
    return _stage(job, "vehicles", [living.key], build, progress.part(0.8, 1))


def solve_depth(job: Job, camera: Entry, progress: Progress) -> tuple[Shot, list[Entry]]:
    """The shot with its depth, and the entries whose publish/ folders hold the files that it names."""
    steps = _Steps.after(camera, job, progress)
    rig, shot = steps.rig, steps.rig.shot
    movers = steps.movers(progress.part(0, 0.3, "Masking movers"))
    job.cache.end_of("movers")
    mattes = steps.mattes(movers, progress.part(0.3, 0.32, "Softening mattes"))
    job.cache.end_of("mattes")
    shapes, weights = steps.prior(progress.part(0.32, 0.37, "Reading the prior"))
    job.cache.end_of("prior")
    if not rig.has_parallax and 0 not in Layer(shapes.folder, "prior"):
        return _with_maps(replace(shot, notes=[*shot.notes, _NO_DEPTH, *steps.notes]), steps.models, []), [mattes]
    start = steps.start(movers, shapes, progress.part(0.37, 0.6, "Measuring depth"))
    job.cache.end_of("start")
    flows = steps.flow(movers, start, progress.part(0.6, 0.65, "Matching keyframes"))
    job.cache.end_of("flow")
    sparse = steps.measured(movers, start, progress.part(0.65, 0.66, "Preparing the training"))
    depth = steps.train(movers, shapes, weights, start, flows, sparse, progress.part(0.66, 0.8, "Training depth"))
    job.cache.end_of("training")
    scale = read_facts(sparse.folder).get("figures", {})
    unit = scale.get("scale_applied", 1.0)
    parts = steps.outputs(movers, mattes, shapes, depth, unit, progress.part(0.8, 1))
    shot = replace(
        shot.scaled(unit),
        scale_source="sparse depth" if scale else shot.scale_source,
        far_depth=unit / rig.farthest,
        files=shot.files | points.FILES | preview.FILES,
        notes=shot.notes + read_facts(start.folder).get("notes", []) + steps.notes,
        figures=shot.figures | read_facts(depth.folder)["figures"] | scale,
    )
    return _with_maps(shot, steps.models, frames.kinds_for(job.proxy.plate_size)), [mattes, *parts]


@dataclass(frozen=True)
class _Steps:
    job: Job
    rig: Rig
    camera_key: str
    sides: dict[str, SideInput]  # by the name of their setting
    models: dict[str, str] = field(default_factory=dict)  # by role, filled in as they are chosen
    notes: list[str] = field(default_factory=list)  # for the result

    @classmethod
    def after(cls, camera: Entry, job: Job, progress: Progress) -> _Steps:
        settings, (width, height) = job.settings.depth, job.proxy.size
        shot, tracks = Shot.load(camera.folder / "shot.json"), Tracks.load(camera.folder / "tracks.npz")
        size = size_for(job.proxy.size, min(settings.megapixels * 1e6, width * height), 8)
        sides = {name: side for name in vars(job.settings.inputs) if (side := job.side_input(name, progress))}
        return cls(job, Rig(shot, tracks, size, settings.keyframe_gap), camera.key, sides)

    def movers(self, progress: Progress) -> Entry:
        settings, own = self.job.settings.masks, self.sides.get("masks")
        if own:
            self.models["masks"] = "your own"
            self.notes.extend(["The clicks were not used, since you gave your own masks."] if settings.clicks else [])
            return _own_masks(self.job, own, progress)
        clicks = read_clicks(settings.clicks, self.job.proxy, self.notes.append)
        segmenter = Segmenter.choose(settings, self.job.settings.device, self._kept_notes())
        self.models["masks"] = segmenter.name
        first = _living_masks(self.job, segmenter, progress.part(0, 0.5))
        build = partial(masks.add_moving, self._pictures(first), segmenter, clicks)
        depends_on = [first.key, replace(settings, detectron2_weights=""), segmenter.identity, self._digest("ignore")]
        return self._stage("movers", depends_on, build, progress.part(0.5, 1))

    def mattes(self, movers: Entry, progress: Progress) -> Entry:
        own = self.sides.get("masks")
        build = partial(frames.write_mattes, self.job.plate, self.job.proxy, Labels(movers.folder), own)
        return _stage(self.job, "mattes", [frames.VERSION, movers.key], _published(build), progress)

    def prior(self, progress: Progress) -> tuple[Entry, Path | None]:
        """The entry, and the weights of the model that made it."""
        settings, rig = self.job.settings.depth, self.rig
        if files := self.sides.get("prior"):
            self.models["prior"] = "your own"
            build = partial(prior.from_files, rig, files)
            return self._stage("prior", [prior.VERSION, files.fingerprint], build, progress), None
        chosen = catalog.choose_prior(settings.prior, self._kept_notes())
        if not chosen or not (catalog.gives_depth(chosen[1]) or rig.has_parallax):
            self.models["prior"] = "none"
            return self._stage("prior", [], _nothing, progress), None
        name, weights = chosen
        self.models["prior"] = Path(name).name if Path(name).is_dir() else name
        progress.note(f"The depth prior is {self.models['prior']}.")
        build = partial(
            prior.from_model, rig, self.job.proxy, weights, self.job.settings.device, settings.prior_megapixels
        )
        depends_on = [prior.VERSION, catalog.identity(weights), settings.prior_megapixels]
        return self._stage("prior", depends_on, build, progress), weights

    def start(self, movers: Entry, shapes: Entry, progress: Progress) -> Entry:
        settings, pictures, layer = self.job.settings.depth, self._pictures(movers), Layer(shapes.folder, "prior")
        if not self.rig.has_parallax:
            build = partial(steady.run, pictures, layer, settings.near_far_ratio)
        elif settings.start == "stereo":
            build = partial(stereo.run, pictures, layer, settings)
        elif 0 not in layer and not self.job.settings.training.epochs:
            raise BadInput(
                "depth.start is prior, but there is no depth prior and no training, so nothing would measure depth.",
                "Set depth.start to stereo, or give --prior.",
            )
        else:
            build = partial(stereo.scale_prior, self.rig, layer)
        depends_on = [steady.VERSION, stereo.VERSION, movers.key, shapes.key, replace(settings, prior="")]
        return self._stage("start", [depends_on, self._digest("ignore")], build, progress)

    def flow(self, movers: Entry, start: Entry, progress: Progress) -> Entry:
        settings = self.job.settings.flow
        if not self.job.settings.training.epochs:
            return self._stage("flow", [start.key], _nothing, progress)
        self.models["flow"] = settings.model.upper()
        build = partial(flow.run, self._pictures(movers), self._surfaces(start), settings, self.job.settings.device)
        depends_on = [
            flow.VERSION,
            start.key,
            replace(settings, raft_weights=catalog.own_weights(settings.raft_weights)),
        ]
        return self._stage("flow", depends_on, build, progress)

    def measured(self, movers: Entry, start: Entry, progress: Progress) -> Entry:
        if not (files := self.sides.get("sparse_depth")):
            return self._stage("measured", [], _nothing, progress)
        build = partial(measured.run, self._pictures(movers), self._surfaces(start), files)
        return self._stage("measured", [measured.VERSION, start.key, files.fingerprint], build, progress)

    def train(
        self,
        movers: Entry,
        shapes: Entry,
        weights: Path | None,
        start: Entry,
        flows: Entry,
        sparse: Entry,
        progress: Progress,
    ) -> Entry:
        inputs = Inputs(
            pictures=self._pictures(movers),
            start=self._surfaces(sparse if 0 in Layer(sparse.folder, "start") else start),
            flow=Layer(flows.folder, "flow"),
            prior=Layer(shapes.folder, "prior"),
            features=Layer(shapes.folder, "features"),
            measured=Layer(sparse.folder, "measured"),
            prior_weights=weights,
            prior_megapixels=self.job.settings.depth.prior_megapixels,
        )
        return train_depth(self.job, inputs, [flows.key, sparse.key], progress)

    def outputs(
        self, movers: Entry, mattes: Entry, shapes: Entry, depth: Entry, unit: float, progress: Progress
    ) -> list[Entry]:
        pictures, surfaces, shot = self._pictures(movers), self._surfaces(depth, "depth"), self.rig.shot
        build = _published(
            partial(frames.run, pictures, surfaces, Layer(shapes.folder, "prior"), mattes.folder / "publish", unit)
        )
        maps = self._stage(
            "frames", [frames.VERSION, depth.key, mattes.key], build, progress.part(0, 0.65, "Writing depth")
        )
        build = _published(partial(points.run, pictures, surfaces, unit))
        geometry = self._stage("points", [points.VERSION, depth.key], build, progress.part(0.65, 0.8, "Fusing the set"))
        folder = maps.folder / "publish"
        paths = [folder / frames.path_of("depth", frame.frame) if frame.solved else None for frame in shot.frames]
        build = _published(partial(preview.run, self.job.proxy, paths, shot.fps))
        movie = self._stage("preview", [preview.VERSION, maps.key], build, progress.part(0.8, 1, "Writing the preview"))
        return [maps, geometry, movie]

    def _stage(self, name: str, depends_on: list[Any], build: Build, progress: Progress) -> Entry:
        return _stage(
            self.job, name, [self.camera_key, self.rig.size, self.rig.keyframe_gap, depends_on], build, progress
        )

    def _kept_notes(self) -> Progress:
        """For choosing a model: that one did not load belongs in the result, and not only in the log."""
        return Progress(lambda event: self.notes.append(event.text) if isinstance(event, Note) else None)

    def _digest(self, side: str) -> Any:
        return self.sides[side].fingerprint if side in self.sides else None

    def _pictures(self, movers: Entry) -> SetPictures:
        return SetPictures(self.rig, self.job.proxy, Labels(movers.folder), self.sides.get("ignore"))

    def _surfaces(self, entry: Entry, name: str = "start") -> Surfaces:
        return Surfaces(Layer(entry.folder, name), self.rig.key_views)


def _own_masks(job: Job, own: SideInput, progress: Progress) -> Entry:
    depends_on = [masks.VERSION, job.proxy_key, own.fingerprint]
    return _stage(job, "masks", depends_on, partial(masks.take_own, job.proxy, own), progress)


def _living_masks(job: Job, segmenter: Segmenter, progress: Progress) -> Entry:
    settings = replace(job.settings.masks, clicks="", by_motion=True, detectron2_weights="")  # none of them counts yet
    depends_on = [masks.VERSION, job.proxy_key, settings, segmenter.identity]
    return _stage(job, "masks", depends_on, partial(masks.find_living, job.proxy, segmenter), progress)


def _stage(job: Job, name: str, depends_on: list[Any], build: Build, progress: Progress) -> Entry:
    return job.cache.stage(name, depends_on, lambda folder: build(folder, progress), progress)


def _published(build: Build) -> Build:
    def into_publish(folder: Path, progress: Progress) -> None:
        (folder / "publish").mkdir(exist_ok=True)
        build(folder / "publish", progress)

    return into_publish


def _nothing(folder: Path, progress: Progress) -> None:
    """A step that this job does not need leaves an empty entry, which later steps read like any other."""


def _with_maps(shot: Shot, models: dict[str, str], kinds: list[str]) -> Shot:
    """Every frame has a matte; only a solved one has the other kinds of map."""

    def paths(frame: Frame) -> dict[str, Any]:
        return {kind: frames.path_of(kind, frame.frame) for kind in ["matte", *(kinds if frame.solved else [])]}

    return replace(shot, frames=[replace(frame, **paths(frame)) for frame in shot.frames], models=shot.models | models)
