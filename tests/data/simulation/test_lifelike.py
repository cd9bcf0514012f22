"""The sensor's faults and the scenes' variety, all of which are off by default."""

import numpy as np
import pytest
from helpers import TINY_CMTA, psnr, save_image

from evdeblur.data.io.images import to_grey
from evdeblur.data.sampling.inputs import polarity_sum
from evdeblur.data.simulation.esim import EventCamera, Sensor
from evdeblur.data.simulation.leaves import dead_leaves
from evdeblur.data.simulation.optics import expose
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings


def watch(frames, times, **settings):
    sensor = Sensor(threshold_sigma=0, dark_level=1e-9, **settings)
    return EventCamera(sensor, frames.shape[1:], np.random.default_rng(0)).watch(frames, times)


def scene(number=0, split="test", **settings):
    settings = SceneSettings(**{"test_size": (32, 40), "size": (32, 40), **settings})
    return Scene(settings, split, number).recording()


@pytest.mark.parametrize(("light", "constant"), [(1.0, 0.01), (0.1, 0.055)])
def test_a_slow_pixel_follows_a_step_exponentially_and_more_slowly_in_the_dark(light, constant):
    times = np.array([0, 1e-9, *np.linspace(0.001, 1, 2000)])
    frames = np.full((len(times), 1, 1), light)
    frames[0] /= np.exp(0.7)
    expected = -constant * np.log(1 - np.array([0.2, 0.4, 0.6]) / 0.7)
    assert watch(frames, times, latency=0.01).t == pytest.approx(expected, rel=0.01)


def test_a_blind_pixel_loses_what_changed_meanwhile():
    times = np.linspace(0, 1, 4)
    frames = np.exp(2 * times - 2).reshape(-1, 1, 1)  # a threshold in each tenth
    events = watch(frames, times, refractory=0.07)
    assert events.t == pytest.approx(0.1 + 0.17 * np.arange(6), abs=1e-6)


def test_a_leak_fires_brighter_events_at_its_rate_and_out_of_step():
    events = watch(np.full((2, 100, 100), 0.5), np.arange(2), leak=0.3)
    assert (events.p == 1).all()
    assert np.histogram(events.t, 3, (0, 1))[0] == pytest.approx([1000] * 3, rel=0.1)


def test_a_faulty_sensors_pieces_join_up():
    frames, times = np.random.default_rng(1).random((6, 5, 7)), np.arange(6) / 5
    faults = Sensor(latency=0.03, refractory=0.05, leak=0.5)
    whole, pieces = (EventCamera(faults, (5, 7), np.random.default_rng(0)) for _ in range(2))
    parts = [pieces.watch(frames[k : k + 2], times[k : k + 2]).t for k in range(5)]
    assert np.concatenate(parts) == pytest.approx(whole.watch(frames, times).t)


def test_runs_of_the_first_release_keep_their_data():
    """The figures are from the code that those runs had."""
    settings = SceneSettings(
        size=(56, 56), blur=(1, 28), threshold=(0.1, 0.42), brightness=(0.2, 1.15), noise=0.8,
        hot_pixels=0.002, frame_noise=0.03, grey=0.25, still=0.04, imperfect=0.55,
    )  # fmt: skip
    scenes = [Scene(settings, "train", number).recording() for number in range(8)]
    assert [len(s.exposure_events(1)) for s in scenes] == pytest.approx(
        [4817, 8485, 8509, 11238, 7226, 230, 21743, 21498], rel=2e-3
    )
    assert [s.frame(1).mean() for s in scenes] == pytest.approx(
        [107.54, 162.41, 24.98, 38.46, 36.82, 193.8, 113.36, 126.74], abs=0.01
    )


@pytest.mark.parametrize("number", range(3))
def test_a_swing_changes_its_speed_and_stays_near_a_point(number):
    settings = SceneSettings(blur=(8, 8), swing=1)
    background = Scene(settings, "test", number).setup.layers[0]
    path = background.pose(np.linspace(0, 20, 201))[:, :2]
    lengths = np.hypot(*np.diff(path, axis=0).T).reshape(20, 10).sum(1)  # of each exposure
    assert lengths.max() > 1.5 * lengths.min()
    assert np.hypot(*path.T).max() < 2 * 8 < lengths.sum() / 6


def test_objects_fly_past_a_background_that_stays():
    recording = scene(objects=1, blur=(8, 8), frame_noise=0.05, test_size=(64, 64))
    same = (recording.frame(1) == recording.truth(1)[0]).all(2)
    assert 0.5 < same.mean() < 0.99
    assert abs(polarity_sum(recording, 1))[same].mean() < 0.01 < len(recording.exposure_events(1))


def test_a_highlight_is_clipped_after_the_blur_and_leaves_a_brighter_streak():
    def excess(**settings):
        """Of the blurry frame over the mean of the sharp ones, which are clipped one by one."""
        recording = scene(1, layers=0, blur=(3, 3), **settings)
        frames = np.array(recording.truth(0, 7), float)
        return recording.frame(0) - (frames[1:] + frames[:-1]).mean(0) / 2

    assert excess(highlights=1).max() > 3 * excess().max()


def test_vivid_scenes_have_stronger_colours():
    def colourfulness(**settings):
        return np.mean([scene(k, procedural=1, **settings).frame(0).std(2) for k in range(4)])

    assert colourfulness(vivid=1) > 1.5 * colourfulness()


def test_soft_colour_leaves_the_brightness():
    crisp, soft = (scene(procedural=1, colour_blur=s).truth(0, 1)[0].astype("f4") for s in (0, 8))
    assert abs(to_grey(soft) - to_grey(crisp)).mean() < 0.5
    steps = [abs(np.diff(x[..., 0] - x[..., 2])).mean() for x in (crisp, soft)]
    assert steps[1] < 0.6 * steps[0]


def test_linear_light():
    black_then_white = np.array([0, 1], np.float32).reshape(2, 1, 1, 1)
    assert expose(black_then_white, linear=True).item() == pytest.approx(0.73, abs=0.005)
    change = scene(linear=1, blur=(9, 9)).frame(0).astype(int) - scene(blur=(9, 9)).frame(0)
    assert change.min() == 0 < change.max()


def test_softness_takes_detail_from_the_truth_or_from_the_events_alone():
    def detail(image):
        return abs(np.diff(image.astype(float), axis=1)).mean()

    sharp, soft, soft_events = (
        [scene(k, imperfect=1, **settings) for k in range(8)]
        for settings in ({}, {"defocus": 3}, {"event_blur": 3})
    )
    truths, events = (
        [sum(detail(look(s)) for s in scenes) for scenes in (sharp, soft, soft_events)]
        for look in (lambda s: s.truth(0)[0], lambda s: polarity_sum(s, 0))
    )
    assert truths[1] < 0.8 * truths[0] == 0.8 * truths[2]
    assert events[2] < 0.8 * events[0]


@pytest.mark.parametrize("fault", [{"coarse": 1}, {"latency": 0.01}, {"mismatch": 0.1}])
def test_faulty_events_still_tell_the_change(fault):
    changed = 0
    for number in range(5):  # each draws its own strength, which may be none
        plain, faulty = (
            scene(number, imperfect=1, blur=(8, 8), test_size=(33, 41), **f) for f in ({}, fault)
        )
        first, *_, last = (np.log(to_grey(frame) + 1e-3) for frame in faulty.truth(1, 7))
        total = polarity_sum(faulty, 1)
        assert np.corrcoef(total.ravel(), (last - first).ravel())[0, 1] > 0.7
        assert (total[:-1:2, :-1:2] == total[1::2, 1::2]).all() == ("coarse" in fault)
        changed += (total != polarity_sum(plain, 1)).any()
    assert changed


def test_gaps_differ_between_scenes_and_events_keep_to_their_exposures():
    scenes = [scene(k, gap=(0.05, 2), frames=3) for k in range(30)]
    gaps = [s.exposures[1][0] - s.exposures[0][1] for s in scenes]
    assert 0.05 <= min(gaps) < max(gaps) - 0.2 < 2
    widest = scenes[np.argmax(gaps)]
    each = sum(len(widest.exposure_events(k)) for k in range(3))
    assert len(widest.events.between(*widest.events.span())) == each > 0


def test_dead_leaves_have_a_photographs_spectrum_and_differ_between_splits():
    power = np.mean(
        [abs(np.fft.rfft(dead_leaves("val", k).mean(2))) ** 2 for k in range(4)], (0, 1)
    )
    slope = np.polyfit(np.log(np.arange(8, 64)), np.log(power[8:64]), 1)[0]
    assert -2.5 < slope < -1
    assert psnr(255 * dead_leaves("val", 0), 255 * dead_leaves("test", 0)) < 20
    assert (scene(procedural=1).frame(0) != scene().frame(0)).mean() > 0.9


def test_a_users_photographs_make_the_training_scenes_only(cli, refused, tmp_path):
    save_image(tmp_path / "mine" / "wall.png", np.full((900, 40), 128, "u1"))
    own = {"photos": str(tmp_path / "mine"), "layers": 0}
    assert np.ptp(scene(split="train", **own).frame(0), axis=(0, 1)).max() == 0
    assert (scene(**own).frame(0) == scene(layers=0).frame(0)).all()

    train = ["train", *TINY_CMTA, "output=run", f"data.simulated.photos={tmp_path / 'mine'}"]
    cli(*train, "train.steps=1")
    assert "is not a folder" in refused(*train, "data.simulated.photos=nowhere")
    save_image(tmp_path / "tiny" / "dot.png", np.zeros((4, 4), "u1"))
    assert "dot.png is 4x4" in refused(*train, "data.simulated.photos=tiny")
    save_image(tmp_path / "mine" / "door.png", np.zeros((40, 40), "u1"))
    assert "is not what it was" in refused(*train, "train.steps=2")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"leak": 0.1}, "set imperfect above 0"),
        ({"swing": 0.6, "objects": 0.6}, "together at most 1"),
        ({"gap": (0, 1)}, "between 0.01 and 100"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        SceneSettings(**settings)
