"""Settings for reading the plate and the side inputs."""

from dataclasses import dataclass

from platelock.contract.settings.declare import setting


@dataclass(frozen=True)
class FootageSettings:
    frames: str = setting("", "The frames to solve, as A-B, both included. Empty means all.", flag="--frames")
    analysis_megapixels: float = setting(
        0.55, "Larger plates are analysed at this size.", limits=(0.05, 9.0), draft=0.31, final=2.1
    )
    colorspace: str = setting(
        "auto",
        "The plate's colour space, by its OpenColorIO name. auto reads the file's tags; log footage has none.",
        flag="--colorspace",
    )
    fps: float = setting(
        0.0, "Frames a second. 0 takes the file's rate, or 24 if it has none.", limits=(0, 1000), flag="--fps"
    )
    pixel_aspect: float = setting(
        0.0,
        "A pixel's width over its height, for anamorphic footage. 0 takes the file's.",
        limits=(0, 4),
        flag="--pixel-aspect",
    )


@dataclass(frozen=True)
class InputSettings:
    masks: str = setting("", "A folder of your own mattes of what moves.", is_path=True, flag="--masks")
    ignore: str = setting("", "A folder of masks of pixels never to track.", is_path=True, flag="--ignore")
    prior: str = setting("", "A folder of relative disparity from another tool.", is_path=True, flag="--prior")
    sparse_depth: str = setting(
        "", "A folder of measured depth: 16-bit millimetres or float metres.", is_path=True, flag="--sparse-depth"
    )
