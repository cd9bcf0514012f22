import cv2
import numpy as np
import pytest
from helpers import load_image, make_clip, psnr, results_in, save_image, snapshot

from evdeblur.data.formats.opener import open_recording
from evdeblur.data.io.images import to_grey
from evdeblur.data.sampling.inputs import polarity_sum
from evdeblur.data.simulation.blur import interpolate, mean_frame
from evdeblur.data.simulation.esim import HOT_RATE, EventCamera, Sensor
from evdeblur.data.simulation.photos import PHOTOS, photograph
from evdeblur.data.simulation.scenes import Scene
from evdeblur.data.simulation.settings import SceneSettings


def camera(size, **settings):
    return EventCamera(Sensor(**settings), size, np.random.default_rng(0))


def test_events_fire_where_log_brightness_crosses_each_threshold():
    levels = np.array([0, 0.5, 0.05]) - 2
    frames = (np.exp(levels) - 1e-3).reshape(3, 1, 1)
    events = camera((1, 1), threshold_sigma=0).watch(frames, np.array([0, 10, 20]))
    assert events.p.tolist() == [1, 1, -1]
    assert events.t == pytest.approx([4, 8, 10 + 10 * 0.3 / 0.45], abs=1e-4)


def test_thresholds_are_normal_and_pieces_join_up():
    assert camera((200, 200)).thresholds.mean() == pytest.approx(0.2, abs=1e-3)
    assert camera((200, 200)).thresholds.std() == pytest.approx(0.03, abs=1e-3)
    frames, times = np.random.default_rng(1).random((5, 6, 7)), np.arange(5)
    whole, pieces = camera((6, 7)).watch(frames, times), camera((6, 7))
    parts = [pieces.watch(frames[k : k + 2], times[k : k + 2]) for k in range(4)]
    assert np.concatenate([part.t for part in parts]).tolist() == whole.t.tolist()


def test_a_still_scene_fires_only_noise():
    frames, times = np.full((2, 100, 100), 0.5), np.arange(2)
    assert len(camera((100, 100)).watch(frames, times)) == 0
    assert len(camera((100, 100), noise=0.5).watch(frames, times)) == pytest.approx(5000, rel=0.05)
    hot = camera((100, 100), hot_pixels=0.01)
    events = hot.watch(frames, times)
    assert set(events.y.astype(int) * 100 + events.x) == set(hot.hot)
    assert len(events) == pytest.approx(HOT_RATE * len(hot.hot), rel=0.1)
    assert len(make_clip(still=1).events) == 0


@pytest.mark.parametrize("number", range(4))
def test_a_scenes_events_add_up_to_its_change(number):
    scene = Scene(SceneSettings(test_size=(32, 40), threshold_sigma=0), "test", number).recording()
    first, *_, last = (np.log(to_grey(frame) + 1e-3) for frame in scene.truth(2, 7))
    assert np.percentile(abs(last - first - 0.2 * polarity_sum(scene, 2)), 99) < 0.22


@pytest.mark.parametrize("number", range(3))
def test_true_disparity_takes_the_right_view_to_the_left(number):
    settings = SceneSettings(test_size=(48, 96), disparity=(2, 16), blur=(8, 12), threshold_sigma=0)
    scene = Scene(settings, "test", number).recording()
    first, *_, last = (np.log(to_grey(frame) + 1e-3) for frame in scene.truth(1, 7))
    truth, (rows, columns) = scene.true_disparity(1), np.indices((48, 96), np.float32)
    assert 2 <= truth.min() < truth.max() <= 16

    def mismatch(offset):
        seen = cv2.remap(polarity_sum(scene, 1), columns - truth - offset, rows, cv2.INTER_LINEAR)
        return abs(last - first - 0.2 * seen)[:, 20:].mean()

    assert min([-2, -1, 0, 1, 2], key=mismatch) == 0


def test_scenes_are_seeded_and_splits_share_no_photograph():
    a, b = make_clip(noise=1), make_clip(noise=1, seed=1)
    for number in range(1, 6):  # pushes the first out of the cache
        make_clip((8, 8), number=number)
    assert a.events.t.tolist() == make_clip(noise=1).events.t.tolist()
    assert (a.blurry[0] != b.blurry[0]).any()
    names = [name for split in PHOTOS.values() for name in split]
    assert len(set(names)) == len(names)
    assert all(photograph(name, False).shape[2] == 3 for name in names)


def panning(count, step=1):
    photo = (photograph("astronaut.png", False) * 255).round().astype("u1")
    return [photo[100:180, 150 + k * step : 250 + k * step] for k in range(count)]


def test_the_mean_is_rounded_exactly():
    frames = np.random.default_rng(0).integers(256, size=(49, 20, 20, 3), dtype="u1")
    assert (mean_frame(list(frames)) == np.rint(frames.mean(0))).all()


def test_interpolation_follows_the_motion():
    frames = panning(9)
    between = interpolate(frames[0], frames[8], 7)
    scores = [psnr(a[:, 8:-8], b[:, 8:-8]) for a, b in zip(between, frames[1:8], strict=True)]
    assert min(scores) > 32  # cross-fading gives under 20


def test_simulate_from_frames(cli, refused, tmp_path):
    frames = panning(16)
    for k, frame in enumerate(frames):
        save_image(tmp_path / "footage" / "test" / "pan" / f"{k + 1}.png", frame)
    command = [
        "simulate",
        "footage",
        "--average",
        7,
        "--skip",
        1,
        "--fps",
        100,
        "--sharp-frames",
        7,
    ]
    cli(*command, "-o", "made")
    recording = open_recording(tmp_path / "made" / "test" / "pan")
    assert list(recording.exposures) == [(0, 60_000), (80_000, 140_000)]
    assert (recording.frame(1) == np.rint(np.mean(frames[8:15], axis=0))).all()
    assert (np.array(recording.truth(1, 7)) == frames[8:15]).all()
    assert (load_image(tmp_path / "made/test/pan/sharp/000000.png") == frames[3]).all()
    for method in ("blurry", "edi"):
        cli(
            "test",
            "--config",
            "demo",
            "--method",
            method,
            "data.name=recording",
            "data.root=made",
            f"output={method}",
        )
    assert results_in("edi")["metrics"]["psnr"] > results_in("blurry")["metrics"]["psnr"] + 2

    before = snapshot(tmp_path / "made")
    assert "seed was 0" in refused(*command, "-o", "made", "--seed", 1)
    assert snapshot(tmp_path / "made") == before
    cli(*command, "-o", "again")
    again = open_recording(tmp_path / "again" / "test" / "pan")
    assert (polarity_sum(again, 1) == polarity_sum(recording, 1)).all()
    assert "lies in the input" in refused("simulate", "footage", "-o", "footage/out")
    assert "one blur needs 17" in refused("simulate", "footage", "-o", "long", "--average", 17)
    assert not (tmp_path / "long" / "test" / "pan").exists()


def test_simulate_from_a_stereo_pair_of_videos(cli, tmp_path):
    frames = panning(13)
    for name, part in (("left.avi", frames[:7]), ("right.avi", frames[6:])):
        video = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"MJPG"), 50, (100, 80))
        for frame in part:
            video.write(np.ascontiguousarray(frame[..., ::-1]))
        video.release()
    cli("simulate", "left.avi", "--right", "right.avi", "--average", 7, "-o", "stereo")
    cli("simulate", "left.avi", "--average", 7, "-o", "mono")
    stereo, mono = open_recording(tmp_path / "stereo"), open_recording(tmp_path / "mono")
    assert stereo.stereo
    assert list(stereo.exposures) == [(0, 120_000)]
    assert psnr(stereo.truth(0)[0], frames[3]) > 28
    shifted = polarity_sum(stereo, 0)[:, :-6].ravel(), polarity_sum(mono, 0)[:, 6:].ravel()
    assert np.corrcoef(*shifted)[0, 1] > 0.7
