from pathlib import Path

import numpy as np
import pytest
from helpers import TOY, results_in

from evdeblur.data.degrading import Degrade
from evdeblur.data.events.encodings import Encoding
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.sampling.clips import Augmentation, ClipKey, Clips
from evdeblur.data.sampling.inputs import Inputs, polarity_sum


def degraded(plain, **settings):
    return Degrade(**settings).for_test([open_recording(plain)])[0]


def test_each_fault_has_the_size_that_was_asked_for(plain, clip):
    count, clean = len(clip.exposure_events(1)), polarity_sum(open_recording(plain), 1)
    noisy = degraded(plain, noise=2).exposure_events(1)
    assert len(noisy) - count == pytest.approx(2 * 40 * 56, rel=0.05)
    assert abs(noisy.p.sum() - clean.sum()) < 250
    assert len(degraded(plain, drop=0.7).exposure_events(1)) == pytest.approx(0.3 * count, rel=0.1)
    for hot in (5, 5 / (40 * 56)):
        places = [
            np.argwhere(polarity_sum(degraded(plain, hot_pixels=hot), k) > 150) for k in (0, 1)
        ]
        assert len(places[0]) == 5
        assert (places[0] == places[1]).all()
    np.testing.assert_allclose(
        polarity_sum(degraded(plain, shift=3), 1)[:, 3:], clean[:, :-3], atol=1e-4
    )
    (start, end), t = clip.exposures[1], clip.events.t + 12_000
    late = degraded(plain, delay=0.25).exposure_events(1)
    assert len(late) == ((t >= start) & (t <= end)).sum() != count


def test_it_is_seeded(plain):
    a, b, c = (polarity_sum(degraded(plain, noise=1, drop=0.2, seed=s), 2) for s in (1, 1, 2))
    assert (a == b).all()
    assert (a != c).any()


def test_a_range_augments_training_and_leaves_tests_clean(plain):
    recording, encoding = open_recording(plain), Encoding(bins=2)
    degrade = Degrade(
        noise=(0, 2), drop=(0, 0.5), hot_pixels=(0, 9), delay=(-0.2, 0.2), shift=(0, 2)
    )
    assert degrade.for_test([recording]) == [recording]
    clips = Clips([recording], encoding, (40, 56), Augmentation(), 1, degrade)
    a, b, c = (clips[ClipKey(0, epoch, 1, 1)]["events"][0].numpy() for epoch in (0, 0, 1))
    assert (a == b).all()
    assert (a != c).any()
    assert (a != Inputs(recording, encoding).events(1)).any()


def test_a_degraded_test_is_recorded_and_has_its_own_column(cli, refused):
    test = ["test", "--method", "edi", *TOY, "output=run"]
    cli(*test)
    clean = results_in("run")["metrics"]["psnr"]
    assert "degraded by noise 3" in cli(*test, "data.degrade.noise=3")
    assert results_in("run")["metrics"]["psnr"] < clean - 2
    Path("t.yaml").write_text("rows: [{label: EDI, results: run}]")
    assert "[2] simulated test, 9 frames, degraded by noise 3" in cli("table", "t.yaml")
    assert "a range is for training" in refused(*test, "data.degrade.noise=[0,3]")
    assert "from 0 to 1" in refused(*test, "data.degrade.drop=30")
