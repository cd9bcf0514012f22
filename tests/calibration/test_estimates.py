"""Calibration on simulated rigs whose true clock and view are known."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from helpers import EPOCH, make_clip, make_rig, psnr

import evdeblur
from evdeblur.calibration.findings import examine
from evdeblur.data import Events, Flips, from_arrays

SIZE = (96, 128)
EXPOSURE = 48_000
SENSOR = {"threshold": (0.15, 0.35), "noise": 0.2, "frame_noise": 0.01, "imperfect": 0.5}


def random_rig(seed):
    """The recording as it is saved, and the corrections that make it right."""
    rng = np.random.default_rng(seed)
    scale = rng.choice([1, 1, 0.75, 1.5, 2])
    sensor, flips = (
        tuple(round(side / scale) for side in SIZE),
        Flips(*rng.random(3) < [0.4, 0.3, 0.2]),
    )
    matrix = np.diag([scale, scale, 1.0])
    matrix[:2, 2] = (scale - 1) / 2
    if kind := rng.integers(3):
        matrix[:2, 2] += rng.uniform(-6, 6, 2)
    if kind == 2:
        angle, (x, y) = rng.uniform(-0.06, 0.06), np.array(SIZE[::-1]) / 2
        turn = rng.uniform(0.93, 1.07) * np.array([[1, -angle], [angle, 1]])
        change = np.block([[turn, np.zeros((2, 1))], [rng.uniform(-2e-4, 2e-4, (1, 2)), 1]])
        centre = np.array([[1, 0, x], [0, 1, y], [0, 0, 1]])
        matrix = centre @ change @ np.linalg.inv(centre) @ matrix
    matrix = matrix @ np.linalg.inv(flips.matrix(sensor))
    clip = make_rig(seed, SIZE, 5, flips.size(sensor), matrix, grey=seed % 2, **SENSOR)
    late = round(rng.uniform(-0.6, 0.6) * EXPOSURE) + rng.choice([0, 0, -EPOCH, 10**9])
    unit, flipped = rng.choice([1, 1, 1e6]), bool(rng.random() < 0.3)
    e = clip.events
    events = Events.of((e.t + late) / unit, e.x, e.y, -e.p if flipped else e.p)
    truth = {
        "homography": matrix,
        "flip_polarity": flipped,
        "time_scale": unit,
        "time_offset": -int(late),
    }
    return clip._replace(events=events), truth


def score(frames, clip):
    pairs = zip(frames, clip.sharp, strict=True)
    return np.mean(
        [psnr(f.squeeze()[10:-10, 10:-10], s[3].squeeze()[10:-10, 10:-10]) for f, s in pairs]
    )


def deblurred(clip, **options):
    with warnings.catch_warnings(action="ignore"):
        frames = evdeblur.deblur(
            clip.blurry, events=clip.events, exposures=clip.exposures, **options
        )
        return score(list(frames), clip)


def outcome(seed):
    """The scores of the input, of being told the truth, and of calibrating; None if refused."""
    clip, truth = random_rig(seed)
    told = deblurred(clip, calibrate=False, allow_misfit=True, **truth)
    try:
        return score(clip.blurry, clip), told, deblurred(clip)
    except evdeblur.UserError:
        return score(clip.blurry, clip), told, None


@pytest.mark.parametrize("first", [0, 10])
def test_random_rigs_end_near_being_told_the_truth_and_never_worse_than_they_came(first):
    outcomes = [outcome(seed) for seed in range(first, first + 10)]
    assert all(found is None or found > blurry for blurry, _, found in outcomes)
    assert sum(found is not None and found > told - 1 for _, told, found in outcomes) >= 9


@pytest.fixture(scope="module")
def rig():
    return make_rig(2, SIZE, 5, threshold=(0.3, 0.3))


def opened(clip, events=None, exposures=None, **options):
    events = clip.events if events is None else events
    return evdeblur.open_recording(
        clip.blurry, events=events, exposures=exposures or clip.exposures, **options
    )


@pytest.mark.parametrize("number", range(8))
def test_an_aligned_recording_is_left_as_it_is(number):
    """With and without events between the exposures; one frame and several."""
    make, frames = (make_rig, 5) if number < 4 else (make_clip, 1 + 2 * (number % 2))
    finding = examine(opened(make(number=number, size=SIZE, frames=frames, blur=(6, 14), **SENSOR)))
    assert (finding.state, finding.faults) == ("fits", [])
    assert finding.calibration.changes().keys() <= {"threshold"}


@pytest.mark.parametrize("share", [-0.03, 0.035])
def test_a_delay_of_a_few_hundredths_is_mended_and_the_view_is_left(share):
    clip = make_rig(0, (80, 112), 8, threshold=(0.15, 0.5), noise=0.3, blur=(3, 14))
    late = replace(clip.events, t=clip.events.t + round(share * EXPOSURE))
    found = examine(opened(clip, late)).calibration
    assert found.time_offset / EXPOSURE == pytest.approx(-share, abs=0.01)
    assert found.homography is None


def test_a_slightly_other_delay_gets_a_slightly_other_correction():
    """With a cut-off, rounding a recording's times could switch its correction on or off."""
    clip = make_rig(36, SIZE, 6, **SENSOR)
    mended = [
        -examine(opened(clip, replace(clip.events, t=clip.events.t + late))).calibration.time_offset
        for late in range(680, 1160, 40)
    ]
    assert mended[0] == 0 and mended[-1] == pytest.approx(1120, abs=0.005 * EXPOSURE)
    assert np.abs(np.diff(mended)).max() < 0.01 * EXPOSURE


@pytest.mark.parametrize(("number", "frames"), [(48, 6), (65, 8)])
def test_a_delay_that_the_frames_disagree_on_is_not_applied(number, frames):
    assert examine(opened(make_rig(number, SIZE, frames, **SENSOR))).calibration.time_offset == 0


def test_sharp_frames_with_only_timestamps_are_not_taken_for_blurred_ones(rig):
    stamps = [(a + b) // 2 for a, b in rig.exposures]
    sharp = rig._replace(blurry=[truths[3] for truths in rig.sharp])
    assert examine(opened(sharp, rig.events, stamps)).calibration.exposure < EXPOSURE / 8


def test_the_threshold_the_exposure_and_hot_pixels_are_found(rig):
    rng, e = np.random.default_rng(0), rig.events
    hot = np.array([(3, 4), (4, 4), (100, 60)])
    x, y = hot.repeat(3000, 0).T
    noisy = Events.join([e, Events.of(rng.integers(e.t[0], e.t[-1], 9000), x, y, x % 2)])
    found = examine(opened(rig, noisy, [(a + b) // 2 for a, b in rig.exposures])).calibration
    assert found.threshold == pytest.approx(0.3, rel=0.25)
    assert found.exposure == pytest.approx(EXPOSURE, rel=0.12)
    assert found.hot_pixels == tuple(map(tuple, hot))


@pytest.mark.parametrize("stamps_only", [False, True])
def test_events_that_were_cut_to_their_exposures_give_the_clock_exactly(stamps_only):
    clip = make_clip(SIZE, 4, 2)
    e, middles = clip.events, [(a + b) // 2 for a, b in clip.exposures]
    late = Events(e.t + 17_000, 127 - e.x, e.y, e.p)
    found = examine(opened(clip, late, middles if stamps_only else None)).calibration
    assert found.time_offset == pytest.approx(-17_000, abs=0.01 * EXPOSURE)
    assert found.exposure == (pytest.approx(EXPOSURE, rel=0.02) if stamps_only else None)
    assert found.homography == ((-1, 0, 127), (0, 1, 0), (0, 0, 1))


def test_a_few_frames_are_placed_in_a_long_stream_on_another_clock():
    """Before and after them, the sensor sees other scenes."""
    clip, other = (
        make_rig(3, (48, 64), 12, blur=(5, 7)),
        make_rig(0, (48, 64), 12, blur=(5, 7)).events,
    )
    length = int(other.t[-1] - other.t[0])
    parts = [replace(other, t=other.t + k * length) for k in (-3, -2, -1, 1)]
    e = Events.join([*parts, clip.events]).sorted()
    found = examine(opened(clip, replace(e, t=e.t - e.t[0]))).calibration
    assert found.time_offset == pytest.approx(int(e.t[0]), abs=0.05 * EXPOSURE)


@pytest.mark.parametrize("number", [1, 2, 3, 6])
def test_a_stereo_pair_is_recognised_and_gets_the_stereo_model(number):
    clip = make_clip((128, 192), 2, number, blur=(6, 16), disparity=(4, 30))
    assert examine(opened(clip)).calibration.changes().keys() - {"threshold"} == {"stereo"}
    assert deblurred(clip) == deblurred(clip, checkpoint="stednet-small") > score(clip.blurry, clip)
    with pytest.raises(
        evdeblur.UserError, match=r"stereo pair .* but cmta-small handles no disparity"
    ):
        deblurred(clip, checkpoint="cmta-small")


@pytest.mark.parametrize("frames", [1, 5])
def test_another_scenes_events_are_refused_with_what_was_tried(rig, frames):
    clip = rig._replace(blurry=rig.blurry[:frames], exposures=rig.exposures[:frames])
    with pytest.raises(evdeblur.UserError, match=r"Tried: the clock as given.*mirrored"):
        deblurred(clip._replace(events=make_rig(3, SIZE, 5).events))


def test_lively_events_over_still_frames_are_refused_but_noise_is_not(rig):
    still = make_clip(SIZE, 5, still=1, noise=0)._replace(exposures=rig.exposures)
    with pytest.raises(evdeblur.UserError, match="do not fit"):
        deblurred(still._replace(events=rig.events))
    rng, e = np.random.default_rng(0), rig.events[::20]
    noise = Events.of(e.t, *(rng.integers(n, size=len(e)) for n in (128, 96, 2)))
    with pytest.warns(UserWarning, match="cannot be told, since nothing moves"):
        evdeblur.deblur(still.blurry, events=noise, exposures=still.exposures)


def test_a_clock_that_jumps_is_refused():
    clip = make_rig(2, SIZE, 10)
    jumped = [
        (a + 30_000 * (k > 5), b + 30_000 * (k > 5)) for k, (a, b) in enumerate(clip.exposures)
    ]
    assert "a clock drifts" in examine(opened(clip, exposures=jumped)).reason


def test_cut_events_that_are_a_whole_frame_off_are_not_taken_for_a_shift():
    clip = make_clip(SIZE, 5, blur=(10, 14), **SENSOR)
    shifted = from_arrays(clip.blurry[1:], clip.events, clip.exposures[:-1])
    found = examine(shifted).calibration
    assert found.time_offset == pytest.approx(clip.exposures[0][0] - clip.exposures[1][0], rel=0.01)
    assert found.homography is None


@pytest.mark.parametrize("share", [0.001, 0.1])
def test_an_exposure_in_the_wrong_unit_is_refused(share):
    clip = make_clip(SIZE, 5, blur=(10, 14), **SENSOR)
    brief = [((a + b) // 2, (a + b) // 2 + round(share * EXPOSURE)) for a, b in clip.exposures]
    finding = examine(from_arrays(clip.blurry, clip.events, brief))
    assert finding.state == "no fit"
    assert float(finding.reason.rpartition("about ")[2]) == pytest.approx(EXPOSURE, rel=0.3)
