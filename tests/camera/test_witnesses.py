"""A recording is corrected only where both witnesses agree, and refused only on evidence."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import make_clip, make_rig
from rigs import EXPOSURE, SENSOR, deblurred, delayed, scores

import evdeblur
from evdeblur.camera.adapted import adaptation_of
from evdeblur.camera.calibration.adaptation import adapted
from evdeblur.camera.calibration.fitting import FitMeter, is_clearly_better
from evdeblur.camera.calibration.frames import Frames
from evdeblur.camera.calibration.gains import GainEstimator
from evdeblur.camera.calibration.selection import choose
from evdeblur.camera.critic.expectation import Critic
from evdeblur.data.calibration import Calibration
from evdeblur.data.corrections import applied_to, correct
from evdeblur.data.io.images import quantise

SIZE = (64, 96)


def opened(clip):
    return evdeblur.open_recording(clip.blurry, events=clip.events, exposures=clip.exposures)


def under(recording, **keys):
    return correct(recording, Calibration(**keys))


def shifted(x, y):
    return {"homography": [[1, 0, x], [0, 1, y], [0, 0, 1]]}


def meter(recording, stereo=False):
    return FitMeter(Frames(recording), range(len(recording)), recording.size, stereo)


class Biased(GainEstimator):
    """A critic that is blind, and so expects much of whatever it `likes`."""

    def __init__(self, recording, likes, margins=8):
        super().__init__(recording, Critic(torch.device("cpu")))
        self.likes = likes
        self.lead = margins * self.margin

    def gain(self, candidate):
        return self.lead if self.likes(candidate) else 0.0


def is_changed(candidate):
    return bool(applied_to(candidate).calibration.changes())


WRONG = [
    shifted(3, 0),
    {"stereo": True},
    {"flip_polarity": True},
    {"exposure_scale": 0.5},
    {"time_offset": EXPOSURE // 3},
]


@pytest.mark.parametrize("kind", ["swing", "patterns", "overexposed", "smooth", "solids"])
def test_the_critic_alone_changes_nothing(kind):
    given = opened(make_clip(SIZE, 3, 1, continuous=True, **{kind: 1}))
    gains = Biased(given, is_changed)
    wrong = [under(given, **keys) for keys in WRONG]
    assert choose(given, wrong, meter(given), gains) is given


def test_a_slight_delay_needs_only_to_fit_better():
    clip = make_rig(2, SIZE, 3, swing=1)
    given = opened(delayed(clip, EXPOSURE // 20))
    right = under(given, time_offset=-EXPOSURE // 20)
    wrong = under(given, time_offset=EXPOSURE // 20)
    fit = meter(given)
    assert not is_clearly_better(fit.agreement(right), fit.agreement(given))
    assert choose(given, [wrong, right], fit, Biased(given, is_changed)) is right


@pytest.mark.parametrize(("percent", "is_taken"), [(3, True), (10, False)])
def test_a_larger_delay_needs_a_larger_lead(percent, is_taken):
    late = EXPOSURE * percent // 100
    given = opened(delayed(make_rig(2, SIZE, 3, swing=1), late))
    right = under(given, time_offset=-late)
    fit = meter(given)
    assert fit.agreement(right) > fit.agreement(given)
    chosen = choose(given, [right], fit, Biased(given, is_changed, margins=0.4))
    assert (chosen is right) == is_taken


def test_a_tiny_delay_is_taken_along_with_another_correction_but_not_alone():
    late = EXPOSURE // 50
    clip = delayed(make_rig(2, SIZE, 3, swing=1), late)
    flipped = clip._replace(events=replace(clip.events, p=-clip.events.p))

    def chosen(given, **keys):
        gains = Biased(given, is_changed)
        timed = under(given, time_offset=-late, **keys)
        gains.gain = lambda c: 8 * bool(keys and is_changed(c)) + 0.18 * gains.margin * (c is timed)
        best = choose(given, [under(given, **keys), timed], meter(given), gains)
        return applied_to(best).calibration.time_offset

    assert chosen(opened(flipped), flip_polarity=True) == -late
    assert chosen(opened(clip)) == 0


def test_the_fit_alone_changes_nothing_and_with_the_critic_it_finds_the_fault():
    clip = make_rig(2, SIZE, 3, matrix=np.array(shifted(0, 4)["homography"], float))
    given = opened(clip)
    right = under(given, **shifted(0, 4))
    candidates = [under(given, **shifted(0, -4)), under(given, **shifted(5, 0)), right]
    assert choose(given, candidates, meter(given), Biased(given, lambda _: False)) is given
    assert choose(given, candidates, meter(given), Biased(given, is_changed)) is right


def test_parallax_makes_a_stereo_pair_credible_but_a_plain_shift_does_not():
    pair = opened(make_clip((96, 128), 2, 3, disparity=(2, 20), continuous=True))
    assert meter(pair).agreement(under(pair, stereo=True)) > meter(pair).agreement(pair) + 0.2
    aside = opened(make_rig(2, SIZE, 2, matrix=np.array(shifted(6, 0)["homography"], float)))
    assert meter(aside).agreement(under(aside, stereo=True)) == 0


def test_clipped_pixels_are_left_out_of_the_fit():
    clip = make_rig(2, SIZE, 3)
    white = [frame.copy() for frame in clip.blurry]
    for frame in white:
        frame[:, 40:] = 255
    sound, clipped = opened(clip), opened(clip._replace(blurry=white))
    assert meter(clipped).agreement(clipped) > meter(sound).agreement(sound) - 0.1


@pytest.mark.parametrize("number", range(6))
def test_a_lone_frame_shows_the_polarity(number):
    given = opened(make_rig(number, SIZE, 1, **SENSOR))
    assert meter(given).agreement(given) > 0
    assert meter(given).agreement(under(given, flip_polarity=True)) == 0


@pytest.mark.parametrize(
    ("frames", "before", "keys", "is_taken"),
    [
        (1, 0.6, {"time_offset": EXPOSURE} | shifted(3, 0), False),
        (1, 0.6, {"time_offset": EXPOSURE}, True),
        (1, 0.6, shifted(3, 0), True),
        (1, 0.1, {"time_offset": EXPOSURE} | shifted(3, 0), True),
        (2, 0.6, {"time_offset": EXPOSURE} | shifted(3, 0), True),
    ],
)
def test_a_lone_frame_that_fits_is_not_moved_to_another_moment(frames, before, keys, is_taken):
    given = opened(make_rig(2, SIZE, frames))
    candidate = under(given, **keys)
    fit = meter(given)
    fit.agreement = lambda recording: 0.9 if recording is candidate else before
    assert (choose(given, [candidate], fit, Biased(given, is_changed)) is candidate) == is_taken


@pytest.mark.parametrize("threshold", [0.04, 0.08, 0.2, 0.5])
def test_the_threshold_is_measured_in_the_events(threshold):
    given = opened(make_rig(2, SIZE, 3, threshold=(threshold, threshold), threshold_sigma=0.004))
    assert meter(given).threshold(given) == pytest.approx(threshold, rel=0.25)


@pytest.mark.parametrize(
    ("scene", "weight", "flicker"),
    [({}, 1, False), ({"threshold": (0.05, 0.05)}, 0.5, False), ({"flicker": 1}, 1, True)],
    ids=["usual", "low threshold", "flicker"],
)
def test_the_critic_alone_does_not_adapt_the_events(scene, weight, flicker):
    given = opened(make_clip(SIZE, 3, 1, continuous=True, threshold_sigma=0.004, **scene))
    gains = Biased(
        given,
        lambda candidate: (
            adaptation_of(candidate).flicker or adaptation_of(candidate).event_weight < 1
        ),
    )
    found = adapted(given, meter(given), gains)
    assert adaptation_of(found).event_weight == pytest.approx(weight, abs=0.2)
    assert adaptation_of(found).flicker == flicker


@pytest.mark.parametrize(("threshold", "is_low"), [(0.04, True), (0.3, False)])
def test_a_lone_frames_events_must_show_a_low_threshold_too(threshold, is_low):
    given = opened(make_clip(SIZE, 1, 1, threshold=(threshold, threshold), threshold_sigma=0.004))
    gains = Biased(given, lambda candidate: adaptation_of(candidate).event_weight < 1)
    gains.threshold = lambda _: 0.04
    assert (adaptation_of(adapted(given, meter(given), gains)).event_weight < 1) == is_low


def faint(number):
    """Its frames move, but only a few pixels reach the threshold."""
    clip = make_clip(SIZE, 3, number, threshold=(0.3, 0.3), continuous=True)

    def faded(frame):
        return quantise(frame / 255 * 0.25 + 0.5)

    return clip._replace(
        blurry=[faded(frame) for frame in clip.blurry],
        sharp=[[faded(frame) for frame in truths] for truths in clip.sharp],
        events=clip.events[:: len(clip.events) // 12],
    )


def panel(number):
    return make_clip(SIZE, 1 + number % 3, number, panels=1, continuous=True, **SENSOR)


@pytest.mark.parametrize("scene", [faint, panel])
@pytest.mark.parametrize("number", range(3))
def test_a_scene_that_gives_no_evidence_is_not_refused_and_not_harmed(scene, number):
    clip = scene(number)
    found, said = deblurred(clip)
    assert (found > scores(clip.blurry, clip) - 1).all()
    assert "Calibrated" not in said


def test_frames_that_change_strongly_without_any_events_are_refused():
    clip = make_rig(3, SIZE, 3, blur=(12, 16))
    few = clip.events[:: len(clip.events) // 8]
    with pytest.raises(evdeblur.UserError, match="do not fit"):
        deblurred(clip._replace(events=replace(few, x=few.x // 2)))
