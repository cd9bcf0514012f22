"""Faults in a part of a recording: they are mended there, or those frames stay as they came."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import load_image, make_rig, write_plain
from rigs import EXPOSURE, deblurred, scores

from evdeblur.data.events.arrays import Events

FRAMES = 14


@pytest.fixture(scope="module")
def rig():
    return make_rig(2, (64, 96), FRAMES, blur=(5, 8), swing=1)


@pytest.fixture(scope="module")
def sound(rig):
    return deblurred(rig)[0]


def from_frame(clip, index, change):
    later = clip.events.t > clip.exposures[index][0] - EXPOSURE // 8
    return clip._replace(events=Events.join([clip.events[~later], change(clip.events[later])]))


def dropped_frame(clip):
    blurry, sharp = ([*items[:9], *items[10:]] for items in (clip.blurry, clip.sharp))
    return clip._replace(blurry=blurry, sharp=sharp, exposures=clip.exposures[:-1])


def bumped_camera(clip):
    return from_frame(clip, 6, lambda e: replace(e, x=e.x - 3)[e.x >= 3])


def clock_jump(clip):
    return from_frame(clip, 8, lambda e: replace(e, t=e.t + 200_000))


def clock_drift(clip):
    t = clip.events.t
    return clip._replace(events=replace(clip.events, t=t + (t - t[0]) // 120))


@pytest.mark.parametrize("fault", [dropped_frame, bumped_camera, clock_jump, clock_drift])
def test_a_stretch_is_calibrated_anew(fault, rig, sound):
    found = deblurred(clip := fault(rig))[0]
    assert (found > scores(clip.blurry, clip) - 1).all()
    assert found.mean() > sound.mean() - 1.5


def test_a_stretch_never_gets_the_other_polarity(rig):
    clip = rig._replace(blurry=rig.blurry[:9], sharp=rig.sharp[:9], exposures=rig.exposures[:9])
    clip = from_frame(clip, 7, lambda e: replace(e, p=-e.p))
    found = deblurred(clip)[0]
    assert found[7:] == pytest.approx(scores(clip.blurry, clip)[7:], abs=0.01)


@pytest.mark.parametrize(("number", "count"), [(2, 3), (3, 3), (8, 1)])
def test_still_frames_are_not_given_the_events_of_the_motion_before_them(number, count):
    clip = make_rig(number, (64, 96), 4 + count, blur=(4, 8), swing=1)
    still = clip.sharp[3][-1]
    moving = clip.events.t <= clip.exposures[3][1]
    rng = np.random.default_rng(number)
    later = clip.events[~moving & (rng.random(len(clip.events)) < 0.01)]
    noise = replace(later, x=rng.permutation(later.x), y=rng.permutation(later.y))
    clip = clip._replace(
        blurry=[*clip.blurry[:4], *count * [still]],
        sharp=[*clip.sharp[:4], *count * [7 * [still]]],
        events=Events.join([clip.events[moving], noise]),
    )
    assert deblurred(clip)[0][4:].min() > 44


@pytest.mark.parametrize("method", [[], ["--method", "edi"], ["--checkpoint", "stednet-small"]])
def test_frames_with_another_scenes_events_are_kept_blurry(method, rig, cli):
    other = make_rig(3, (64, 96), 6, blur=(8, 12)).events
    clip = rig._replace(blurry=rig.blurry[:6], exposures=rig.exposures[:6])
    clip = from_frame(clip, 4, lambda e: other[other.t >= e.t[0]])
    said = cli("deblur", write_plain(Path("a"), clip), "-o", "out", *method)
    frames = json.loads(Path("out/deblur.json").read_text())["frames"]
    kept = [frame["kept_blurry"] for frame in frames]
    assert kept[:5] == [False] * 4 + [True] and f"{sum(kept)} frame(s) kept blurry" in said
    if "edi" in method:  # the critic does not know what that gains
        assert {frame["expected_gain"] for frame in frames} == {None}
    else:
        assert frames[1]["expected_gain"] > 1 > frames[5]["expected_gain"]
    written = [load_image(Path(f"out/{k:06d}.png")) for k in range(6)]
    assert (written[4] == clip.blurry[4]).all()
    clip = clip._replace(sharp=clip.sharp[:6])
    assert (scores(written, clip) >= scores(clip.blurry, clip)).all()


def test_a_run_that_is_stopped_at_random_goes_on_to_the_same_bytes(rig, cli, monkeypatch):
    from evdeblur.cli import main

    clip = rig._replace(blurry=rig.blurry[:9], exposures=rig.exposures[:9])
    command = ["deblur", str(write_plain(Path("a"), bumped_camera(clip))), "--video", "-o"]
    assert "Calibrated anew" in cli(*command, "whole")
    stops = list(np.random.default_rng(0).integers(5, 9, 4))

    def fsync(_):  # each file is flushed just before it gets its name
        stops[0] -= 1
        if not stops[0]:
            raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", fsync)
    while main([*command, "broken"]):
        stops.pop(0)
    assert len(stops) < 3
    whole, broken = (
        {p.name: p.read_bytes() for p in Path(f).iterdir()} for f in ("whole", "broken")
    )
    assert whole == broken
