import hashlib
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from platelock import pipeline
from platelock.contract.exports import FORMATS
from platelock.contract.progress import Progress
from platelock.contract.settings import resolve
from platelock.contract.shot import Shot
from platelock.export import export
from support.forms import FORMS, ODD_NAME, SCENE, encode

QUICK = {"until": "camera", "camera.features": 120, "camera.use_masks": "off"}


@pytest.fixture(scope="module")
def camera_of(footage_in, plate_in, tmp_path_factory):
    """Forms that decode to the very same pixels are solved once, which is all that the solver sees of them."""
    solved = {}

    def camera_of(name):
        plate = plate_in(name)
        key = hashlib.sha256(np.array(list(plate.frames()))).digest(), plate.pixel_aspect
        if key not in solved:
            settings = resolve(QUICK | {"footage.colorspace": FORMS[name].colorspace})
            solved[key] = Shot.load(
                pipeline.solve(footage_in(name), tmp_path_factory.mktemp("out"), settings, Progress())
            )
        return solved[key]

    return camera_of


def motion(shot):
    """Rotations and positions as the first camera sees them, with the whole move a unit long."""
    T = np.linalg.inv(shot.frames[0].T_world_camera) @ [frame.T_world_camera for frame in shot.frames]
    return Rotation.from_matrix(T[:, :3, :3]), T[:, :3, 3] / np.linalg.norm(T[-1, :3, 3])


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_files_camera(name, camera_of):
    shot, clean = camera_of(name), camera_of("png unpadded")
    (turns, path), (clean_turns, clean_path) = motion(shot), motion(clean)
    slack = 2 if "interlaced" in name else 1  # half of its lines are filled in
    assert np.degrees((turns.inv() * clean_turns).magnitude()).max() < 0.35 * slack
    assert np.abs(path - clean_path).max() < 0.015 * slack
    (fx, fy, _), clean_focal = np.diag(shot.frames[0].K), clean.frames[0].K[0, 0]
    assert fx * SCENE.size[0] / shot.width == pytest.approx(clean_focal, rel=0.025 * slack)
    assert fy / fx == pytest.approx(FORMS[name].pixel_aspect)


def test_an_oddly_named_phone_clip_goes_from_solve_to_export(tmp_path):
    footage = encode(tmp_path / f"{ODD_NAME}.mov", [np.rot90(image) for image in SCENE.images], rotation=-90)
    shot_json = pipeline.solve(footage, tmp_path / f"{ODD_NAME}?", resolve(QUICK), Progress())
    shot = Shot.load(shot_json)
    assert (shot.width, shot.height) == SCENE.size and (shot_json.parent / shot.plate["path"]).name == "plate.0001.png"
    text, parser = [], HTMLParser()
    parser.handle_data = text.append
    parser.feed((shot_json.parent / shot.files["report"]).read_text("utf-8"))
    assert sum(ODD_NAME in part for part in text) >= 2  # the title and the heading
    for name, format in FORMATS.items():
        if not format.needs_depth:
            assert all(path.exists() for path in export(shot_json, name, tmp_path / "export", Progress()))
