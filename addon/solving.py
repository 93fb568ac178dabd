"""A solve from start to end: the worker's job, the early camera, and the finished scene as one undo step."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Any

import bpy

from platelock.contract.errors import BadInput, PlatelockError
from platelock.contract.messages import Solve
from platelock.contract.progress import CameraReady, Note, Status
from platelock.contract.settings import resolve

from . import client, installer, settings, tasks, viewport
from . import result as results
from .scene import mask, parts, shots


def solve(entry: Any) -> tasks.Steps:
    """On any failure the scene is as it was."""
    if not entry.footage:
        raise BadInput("No footage is chosen.", "Choose a video, or one frame of a sequence.")
    parts.require_unshared(entry)
    backend, given, uid = installer.backend(), settings.given(entry.settings), entry.uid
    resolve(given)
    # Kept from the first try on, so that a cancelled solve resumes though the .blend file was saved since.
    entry.output = entry.output or str(default_output(entry.path("footage")))
    output = entry.path("output")
    if entry.ignore_mask and entry.result:
        drawn = output / "cache" / "blender-mask"
        given["inputs.ignore"] = str(drawn)
        yield from mask.write(entry.ignore_mask.name, results.of(entry), drawn)
    # An earlier solve stays in the scene until the new one is whole.
    wants_preview = not _entry(uid).result and not tasks.state.blocks and given.get("until") != "camera"
    restore_settings = shots.remember_settings(_entry(uid).id_data)
    job = Solve(str(_entry(uid).path("footage")), str(output), given)
    try:
        path = yield from _run(backend, job, lambda path: _load(uid, path, True) if wants_preview else iter(()))
        yield Status("Building the scene", 1.0, None)
        yield from _load(uid, path, False)
    except PlatelockError:
        if (entry := _find(uid)) and entry.is_preview:
            shots.clear(entry)
            restore_settings(entry.id_data)
            shots.show_active(entry.id_data)
        raise
    _entry(uid).output = str(output)  # again, since an undo may have cleared it
    if not tasks.state.blocks:
        bpy.ops.ed.undo_push(message="Platelock Solve")


def default_output(footage: Path, blend: Path | None = None) -> Path:
    """Beside the .blend file, or while there is none, beside the footage."""
    beside = blend or (Path(bpy.data.filepath) if bpy.data.filepath else footage)
    return beside.parent / "platelock" / shots.name_for(footage)


def _run(backend: Path, job: Solve, preview: Callable[[Path], Any]) -> Generator[Status | None, None, Path]:
    environment = {} if bpy.app.online_access else {"HF_HUB_OFFLINE": "1"}
    with closing(client.solve(backend, job, environment)) as events:
        failure = None
        while True:
            try:
                event = events.throw(failure) if failure else next(events)
            except StopIteration as end:
                return end.value
            failure = None
            try:
                if isinstance(event, Note):
                    print(event.text, file=sys.stderr)
                elif isinstance(event, CameraReady):
                    yield from preview(Path(event.path))
                else:
                    yield event
            except PlatelockError as error:  # a cancel, which the client must pass on to its worker
                failure = error


def _load(uid: str, path: Path, is_preview: bool) -> Generator[None, None, None]:
    yield from results.preload(path)
    entry = _entry(uid)
    is_first = not entry.result
    yield from tasks.edit(shots.load(entry, results.load(path), is_preview))
    if is_first and not tasks.state.blocks:
        viewport.show_shot(bpy.context)


def _find(uid: str) -> Any:
    """Looked up afresh after each wait, since an undo frees every reference."""
    return next((entry for scene in bpy.data.scenes for entry in scene.platelock.shots if entry.uid == uid), None)


def _entry(uid: str) -> Any:
    if entry := _find(uid):
        return entry
    raise PlatelockError("The shot was removed while it was being solved.", "Add it again: its work is kept.")
