"""Each paper's narrow model learns step for step as it did in release 0.3.0."""

import pytest
from helpers import TINY_CMTA, TINY_STEDNET
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

# Ten steps of two samples pass the end of an epoch, which has nine.
RUN = ["train.steps=10", "train.log_every=1", "train.watch_frames=0", "data.simulated.val_scenes=0"]
FORMER_FLIPS = ["train.augment.vflip=true"]  # which stednet/dsec had in that release

CMTA_LOSSES = [
    0.031551, 0.055542, 0.025937, 0.024992, 0.016146,
    0.038332, 0.021248, 0.026922, 0.019685, 0.013190,
]  # fmt: skip
STEDNET_LOSSES = [
    0.148024, 0.122671, 0.089117, 0.093498, 0.091365,
    0.105488, 0.080146, 0.090722, 0.085156, 0.070827,
]  # fmt: skip


@pytest.mark.parametrize(
    ("settings", "expected"),
    [(TINY_CMTA, CMTA_LOSSES), ([*TINY_STEDNET, *FORMER_FLIPS], STEDNET_LOSSES)],
    ids=["cmta", "stednet"],
)
def test_the_loss_curve_is_the_pinned_one(cli, settings, expected):
    """Another CPU rounds differently. A tenth more of the rate moves a loss by 2% or more."""
    cli("train", *settings, *RUN, "output=run")
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("train/total")
    assert [event.value for event in logged] == pytest.approx(expected, rel=3e-3)
