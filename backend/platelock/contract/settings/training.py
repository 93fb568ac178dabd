"""Settings for the training."""

from dataclasses import dataclass

from platelock.contract.settings.declare import setting

_WEIGHT = (0, 1000)


@dataclass(frozen=True)
class TrainingSettings:
    """The network and the weights of its losses. A weight of zero leaves that loss out."""

    epochs: int = setting(
        6, "Passes over the pairs of keyframes; 0 skips training.", limits=(0, 1000), draft=0, final=20
    )
    patience: int = setting(
        2, "Stop after this many checks on which held-out pairs gain nothing; 0 never does.", limits=(0, 100), final=0
    )
    seed: int = setting(0, "Where the network's first weights and the order of pairs come from.", limits=(0, 10**9))
    pairs_per_batch: int = setting(2, "Pairs of keyframes in one step.", limits=(1, 64), final=4)
    megapixels: float = setting(0.03, "The size at which the network trains.", limits=(0.002, 1.0), final=0.085)
    learning_rate: float = setting(4e-3, "Adam's rate for the refiner.", limits=(0, 1))
    tune_prior: bool = setting(False, "Also tune the prior's own weights.", final=True)
    prior_learning_rate: float = setting(1e-5, "Adam's rate for the prior.", limits=(0, 1))
    spatial: float = setting(1.0, "The distance in pixels between reprojection and flow.", limits=_WEIGHT)
    disparity: float = setting(0.1, "The difference in disparity between the two ends of the flow.", limits=_WEIGHT)
    evidence: float = setting(3.0, "The difference from depth that stereo is sure of.", limits=_WEIGHT)
    evidence_norm: str = setting("berhu", "How that difference is counted.", choices=("l1", "berhu"))
    reprojected_distance: float = setting(0.0, "The solved points' error, seen from another frame.", limits=_WEIGHT)
    photometric: float = setting(10.0, "SSIM and L1 between a frame and its warped partner.", limits=_WEIGHT)
    ranking: float = setting(3.0, "The prior's order of pairs of points.", limits=_WEIGHT)
    gradient: float = setting(0.0, "The change in depth's gradients, at four scales.", limits=_WEIGHT)
    sparse_input: bool = setting(False, "Show the network a random sample of the measured depth.")
    up_projection: bool = setting(True, "Up-projection blocks in the decoder.")
    packing: bool = setting(False, "3D packing and unpacking, in place of strides and interpolation.")
    pixel_adaptive: bool = setting(False, "A convolution that follows the frozen prior's features.")
    subpixel: bool = setting(True, "Sub-pixel convolution for the output, in place of interpolation.")
    flip_fusion: bool = setting(False, "Fuse the prediction with that of the mirrored frame.")
    below_ground_pass: bool = setting(False, "Drop the samples that fall below the floor, and train again.")
