"""Settings for dark and thermal footage."""

from dataclasses import dataclass

from platelock.contract.settings.declare import setting

_WEIGHT = (0, 1000)


@dataclass(frozen=True)
class NightSettings:
    """What the analysis sees of a dark shot. The plate itself is never changed."""

    mode: str = setting(
        "auto",
        "Whether to treat the shot as dark, or as thermal; auto looks at its frames.",
        choices=("auto", "on", "off"),
        flag="--night",
    )
    deflicker: bool = setting(True, "Take out flicker and changes of exposure.")
    tone_curve: bool = setting(True, "Spread the shadows' levels with one curve for all frames.")
    denoise: int = setting(
        4, "The most frames on each side that are averaged in; a cleaner shot uses fewer.", limits=(0, 12), draft=2
    )
    mask_glare: bool = setting(True, "Keep the tracker off blown lights, their glare, and areas of pure noise.")
    thermal: str = setting(
        "", "Thermal or infrared footage that lines up with the plate, frame by frame.", is_path=True, flag="--thermal"
    )
    day_reference: str = setting(
        "",
        "Footage of the location by day, from a camera that travels, for the methods that learn from it.",
        is_path=True,
        flag="--day-reference",
    )


@dataclass(frozen=True)
class NightTrainingSettings:
    """What training adds on a dark or thermal shot. A weight of zero leaves that loss out."""

    pair_tone_curve: bool = setting(False, "Compare each pair of frames through one tone curve of its own.")
    statistics_mask: float = setting(
        0.0, "The share of pixels, those that change least, that the photometric loss leaves out.", limits=(0, 0.9)
    )
    blank_smoothness: float = setting(0.0, "Smoothness where the picture says nothing.", limits=_WEIGHT)
    glare_structure: float = setting(0.0, "The change in deep features when glare is added.", limits=_WEIGHT)
    depth_discriminator: float = setting(0.0, "Depth must pass for the day reference's.", limits=_WEIGHT)
    feature_adaptation: float = setting(0.0, "Each layer's features must pass for the day's.", limits=_WEIGHT)
    domain_separation: float = setting(0.0, "Split what day and night share from what they do not.", limits=_WEIGHT)
    translation: float = setting(0.0, "A day frame and its darkened copy must give equal depth.", limits=_WEIGHT)
    chroma: float = setting(0.1, "With --thermal: predict the plate's colour from heat.", limits=_WEIGHT)

    @property
    def need_day(self) -> list[str]:
        """The methods that are on, of those that learn from a day reference."""
        names = ("depth_discriminator", "feature_adaptation", "domain_separation", "translation")
        return [name for name in names if getattr(self, name)]
