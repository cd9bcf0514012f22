"""St-EDNet's spec. The network is the package `stednet`."""

from stednet import StEDNet, StEDNetConfig

from .spec import ModelSpec

SPEC = ModelSpec(
    settings=StEDNetConfig,
    network=StEDNet,
    toy=(
        "data.simulated.size=[32,48]", "data.simulated.disparity=[0,3]", "data.simulated.frames=2",
        "model.disp_width=4", "model.width=12", "model.groups=2", "model.stages=1",
        "model.rdb_layers=2", "model.rdb_growth=8", "model.up_width=8",
        "loss.perceptual=0", "test.lpips=false",
    ),
    switches=("dispnet", "dual_path", "bde", "aff", "matching", "subpixel", "deconvolve"),
    adaptable=("max_disparity",),
    follow_weights=("warp",),  # weights work only with the warp that they were trained with
    bundled=("stednet-small", "stednet"),
)  # fmt: skip
